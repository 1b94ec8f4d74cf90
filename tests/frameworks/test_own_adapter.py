"""An adapter that a user writes, as docs/adapters.md shows."""

import asyncio
import re
from pathlib import Path

import pytest

import agtrace
from agtrace.adapters import call_tool_async, turn
from agtrace.events import Tool, Write
from support.scenarios import Scenario

PAGE = Path(__file__).parents[2] / "docs" / "adapters.md"


def test_the_documented_adapter_finds_the_fault_and_replays(project):
    for name, source in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        project.write(source, name)

    untraced = project.execute(project.python, "app.py")
    assert not (project.path / ".agtrace").exists()
    assert project.record("app.py").stdout == untraced.stdout

    (finding,) = project.findings()
    assert (finding["kind"], finding["severity"], finding["subject"]) == (
        "overwrite",
        "error",
        "todo",
    )
    assert set(finding["agents"]) == {"buyer", "approver"}
    assert [(event["agent"], event["to"]) for event in project.events("handoff")] == [
        ("buyer", "approver")
    ]
    assert [event["location"].rpartition("/")[2][:6] for event in project.events("agent")] == [
        "app.py"
    ] * 2
    assert "asking the supplier" not in project.assert_replays()


def recorded(work):
    with agtrace.trace() as run:
        work()
    return Scenario(agtrace.load(run).recording)


@pytest.mark.usefixtures("in_process")
def test_a_sender_makes_a_transfer_and_a_tools_change_to_a_dict_is_its_own():
    notes = {"seen": []}

    async def look():
        notes["seen"].append("rust")

    async def work():
        async with turn("scout", "Inspect the hull.", context={"notes": notes}) as scout:
            await call_tool_async("look", {}, look, context={"notes": notes})
        async with turn("welder", "Patch it.", sender=scout):
            pass

    run = recorded(lambda: asyncio.run(work()))

    (tool,), (write,) = run.of(Tool), run.of(Write)
    assert run.handoffs == [("scout", "transfer", "welder")]
    assert (write.agent, write.call, write.key) == ("scout", tool.seq, "seen")


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("answer", "given", "via"),
    [
        ("The hull has three cracks.", "Fix this. The hull has three cracks. Today.", ["result"]),
        ("Done.", [{"role": "assistant", "content": "Done."}, {"role": "user"}], ["transfer"]),
        ("Done.", "Done. Or is it?", []),
        ("The hull has three cracks.", "Paint the deck.", []),
    ],
)
def test_an_input_is_a_handoff_only_if_it_quotes_or_continues_an_answer(answer, given, via):
    def work():
        with turn("scout", "Inspect the hull.") as scout:
            scout.result = answer
        with turn("welder", given):
            pass

    assert recorded(work).handoffs == [("scout", way, "welder") for way in via]
