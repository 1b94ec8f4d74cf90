"""`python -m benchmarks.accuracy`, from the top of the repository."""

import argparse
import json
import os
from tempfile import TemporaryDirectory
from typing import Any

from .patterns import PATTERNS
from .score import FIRST_SEEDS, Outcome, cases, evaluate, figures


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the audit on generated teams.")
    parser.add_argument("--set", choices=FIRST_SEEDS, default="development")
    parser.add_argument("--seeds", type=int, default=20, help="runs of each fault")
    parser.add_argument("--patterns", nargs="+", choices=PATTERNS, default=list(PATTERNS))
    parser.add_argument("--only", default="", help="cases whose name starts so: debate/no-vote/3")
    parser.add_argument("--misses", action="store_true", help="list each case that is not exact")
    parser.add_argument("--store", help="keep the runs in this folder, for `agtrace show`")
    parser.add_argument("--json", action="store_true")
    asked = parser.parse_args()
    if asked.misses and asked.set == "held_out":
        parser.error("the held-out set gives figures only: whoever studies its misses tunes on it")

    chosen = cases(asked.set, asked.seeds, asked.patterns)
    with TemporaryDirectory() as scratch:
        os.environ["AGTRACE_DIR"] = asked.store or scratch
        outcomes = evaluate(pair for pair in chosen if pair[1].name.startswith(asked.only))
    for outcome in outcomes:
        if asked.misses and not outcome.is_exact:
            _print_miss(outcome)
    if asked.json:
        print(json.dumps(figures(outcomes)))
    else:
        _print_table(figures(outcomes))


def _print_miss(outcome: Outcome) -> None:
    planted = outcome.planted
    wanted = f"{planted.severity}[{planted.kind}] {planted.agents}" if planted else "nothing"
    print(f"{outcome.case.name} ({outcome.case.run}): expected {wanted}")
    for finding in outcome.findings:
        print(f"    {finding.severity}[{finding.kind}] {finding.agents}: {finding.message}")


def _print_table(totals: dict[str, Any]) -> None:
    columns = ["planted fault", *totals["planted"]["all"]]
    rows = [[kind, *row.values()] for kind, row in totals["planted"].items()]
    for row in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print("\nHealthy teams:", ", ".join(f"{n} {what}" for what, n in totals["healthy"].items()))


main()
