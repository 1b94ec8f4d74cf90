"""How long the viewer takes to open a long run and a large store, beside the demo.

Each time runs from asking Chromium for the address, in a new profile, until the page is drawn.
"First" is a new server's first page, and "later" the same page again once all is audited.

Usage: python benchmarks/viewer.py [--events 100000] [--runs 10000] [--repeats 3]
"""

import argparse
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.project import Project
from support.viewer import browsing, serving

# Each round is 21 events. The last agent of each run overwrites what the first wrote.
TEAM = """
    import sys
    import agtrace

    @agtrace.tool
    def look_up(item):
        return {"item": item, "stock": len(item)}

    def work(state, mine, theirs, number):
        found = look_up(f"part {number}")
        state[mine] = {"after": state[theirs]["stock"], "for": state["goal"], **found}

    @agtrace.agent
    def legal(state):
        state["risks"] = ["a lawsuit"]

    @agtrace.agent
    def finance(state):
        state["risks"] = ["a short runway"]

    names = ["buyer", "packer", "shipper"]
    team = [agtrace.agent(name=name)(work) for name in names]
    for _ in range(int(sys.argv[1])):
        with agtrace.trace("warehouse"):
            state = agtrace.shared({"goal": "Restock", **{name: {"stock": 0} for name in names}})
            legal(state)
            for number in range(int(sys.argv[2])):
                for at, agent in enumerate(team):
                    agent(state, names[at], names[at - 1], number)
            finance(state)
"""
LIST = ("", "table.runs .chip", ".ag:has(table.runs):not(:has(.working))")
RUN = ("?run=last", "svg.marks .mark-symbol path", ".exhibit")


def opening(browser, url: str, page: tuple[str, str, str]) -> tuple[float, float]:
    """Return the seconds until a page is drawn, and until it has all its findings."""
    query, drawn, audited = page
    with browser.new_context() as context:
        tab = context.new_page()
        start = time.perf_counter()
        tab.goto(url + query, wait_until="commit")
        times = []
        for selector in (drawn, audited):
            tab.wait_for_function("s => document.querySelector(s)", arg=selector, timeout=900_000)
            times.append(time.perf_counter() - start)
    return times[0], times[1]


def measure(browser, project: Project, page: tuple[str, str, str]) -> tuple[float, float, float]:
    with serving(project) as url:
        first, audited = opening(browser, url, page)
        return first, opening(browser, url, page)[0], audited


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")

    with TemporaryDirectory() as folder, browsing(chromium) as browser:
        demo, long, many = (Project(Path(folder) / name) for name in ("demo", "long", "many"))
        for project, sizes in ((long, (1, -(-options.events // 21))), (many, (options.runs, 1))):
            project.execute(sys.executable, project.write(TEAM), *sizes)
        demo.path.mkdir()
        demo.agtrace("demo")
        events, runs = long.json("ls")[0]["events"], len(many.json("ls"))

        print(f"{'':24}{'first':>16}{'later':>16}{'all audited':>14}")
        for name, project, page in (
            (f"{events:,} events", long, RUN),
            (f"{runs:,} runs", many, LIST),
        ):
            # The two take turns, so that a change in the machine's load falls on both.
            rounds = [
                [measure(browser, p, page) for p in (demo, project)] for _ in range(options.repeats)
            ]
            base, large = (
                [median(t) for t in zip(*side, strict=True)] for side in zip(*rounds, strict=True)
            )
            for label, times in ((f"demo {'run' if page is RUN else 'list'}", base), (name, large)):
                cells = "".join(
                    f"{times[at]:7.2f} s ({times[at] / base[at]:3.1f}x)" for at in (0, 1)
                )
                print(f"{label:24}{cells}{times[2]:12.2f} s", flush=True)


if __name__ == "__main__":
    main()
