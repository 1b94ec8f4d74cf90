"""A lost update is found however the code gets to the key, and the same code in turn is clean."""

import asyncio
import collections
import dataclasses
import types

import pytest

import agtrace
from agtrace.audit.audit import audit
from agtrace.audit.settings import Settings

pytestmark = pytest.mark.usefixtures("in_process")


@dataclasses.dataclass
class Row:
    n: int = 0


def run_twice(read, write, together, share=agtrace.shared):
    names = {"asyncio": asyncio, "dataclasses": dataclasses}
    source = f"async def act(s, more):\n {read}\n await asyncio.sleep(0)\n {write}"
    exec(compile(source, __file__, "exec"), names)
    first, second = (agtrace.agent(names["act"], name=name) for name in ("first", "second"))

    async def main(state):
        if together:
            await asyncio.gather(first(state, 1), second(state, 5))
        else:
            await first(state, 1)
            await second(state, 5)

    start = {
        "rows": [{"id": "a", "n": 0}], "records": [Row()], "grid": [[0, 0]], "one": Row(),
        "votes": collections.Counter(), "space": types.SimpleNamespace(n=0),
    }  # fmt: skip
    with agtrace.trace() as run:
        asyncio.run(main(share(start)))
    return run.id


@pytest.mark.parametrize(
    ("read", "write", "key"),
    [
        ("x = s['rows'][0]['n']", "s['rows'][0]['n'] = x + more", "rows[0].n"),
        ("x = s['rows'][-1].get('n')", "s['rows'][-1].update(n=x + more)", "rows[0].n"),
        ("x = s['rows'][0].get('m', 0)", "s.get('rows')[0]['m'] = x + more", "rows[0].m"),
        ("pass", "s['rows'][0]['n'] += await asyncio.sleep(0, more)", "rows[0].n"),
        ("x = s['records'][0].n", "s['records'][0].n = x + more", "records[0].n"),
        ("x = s['grid'][0][1]", "s['grid'][0][1] = x + more", "grid[0][1]"),
        ("x = s['votes']['yes']", "s['votes']['yes'] = x + more", "votes.yes"),
        ("x = s['space'].n", "s['space'].n = x + more", "space.n"),
        ("x = dataclasses.replace(s['one'], n=s['one'].n + more)", "s['one'] = x", "one"),
        ("x = list(s['grid'])", "s['grid'][:] = [*x, more]", "grid"),
    ],
)
def test_a_lost_update_is_found(read, write, key):
    findings = agtrace.load(run_twice(read, write, together=True)).findings
    assert [(f.kind, f.severity, f.subject) for f in findings] == [("overwrite", "error", key)]
    assert agtrace.load(run_twice(read, write, together=False)).findings == []


@pytest.mark.parametrize(
    ("read", "write", "key"),
    [
        ("x = s[0]", "s[0] = x + more", "[0]"),
        ("x = s[-1].n", "s[-1].n = x + more", "[1].n"),
        ("x = list(s)", "s[:] = [*x, more]", "state"),
    ],
)
def test_a_lost_update_is_found_in_a_list_that_is_the_whole_state(read, write, key):
    for together, found in [(True, [("overwrite", "error", key)]), (False, [])]:
        run = run_twice(read, write, together, share=lambda _: agtrace.shared([0, Row()]))
        assert [(f.kind, f.severity, f.subject) for f in agtrace.load(run).findings] == found


@pytest.mark.parametrize("write", ["row['n'] += more", "s['rows'][0]['n'] = row['n'] + more"])
def test_reads_of_an_item_that_was_taken_out_are_said_to_be_unknown(write):
    loaded = agtrace.load(run_twice("row = s['rows'][0]", write, together=True))
    assert loaded.findings == []
    assert "rows[0].n" in " ".join(audit(loaded.recording, Settings()).coverage)


@pytest.mark.parametrize(
    ("write", "found"),
    [
        ("s['one'].n += await asyncio.sleep(0, more * 3)", ["warning"]),
        ("s['one'].n = await asyncio.sleep(0, more * 3) + s['one'].n", []),
        ("s['rows'][-1]['n'] += more", []),
    ],
)
def test_one_line_on_a_plain_argument_races_only_if_it_waits_after_its_read(write, found):
    for together, severities in [(True, found), (False, [])]:
        findings = agtrace.load(run_twice("pass", write, together, share=dict)).findings
        assert [finding.severity for finding in findings] == severities
