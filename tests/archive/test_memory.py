"""`check --from` takes the same memory for an archive of any size."""

import json
import sys

import pytest

from agtrace.store.archive.reader import Archive
from agtrace.store.archive.writer import archive
from agtrace.store.parcels import PARCEL_EVENTS, weight
from support import listed
from support.listed import EVENTS_A_PART, list_parts

# Finds something new in each run, leaves it in a cycle, and notes how many are still held.
COUNTING = """
    import gc, itertools
    from agtrace.audit.finding import Finding
    from agtrace.audit.verdict import Verdict

    calls = itertools.count(1)

    def novel(history):
        if next(calls) == 200:
            held = sum(isinstance(each, Finding | Verdict) for each in gc.get_objects())
            print(held, file=open("held", "w"))
        cycle = [Finding(
            kind="novel", severity="error", agents=(), subject=history.recording.info.id,
            message="Never seen before.", witness=(),
        )]
        cycle.append(cycle)
        yield cycle[0]
"""
IN_SMALL_PARCELS = """
    from agtrace.cli import main
    from agtrace.store.archive import plan

    plan.PARCEL_EVENTS, plan._EVENTS_A_BATCH = 200, 0
    main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak from /proc")
@pytest.mark.parametrize(("hours", "runs_an_hour"), [(1, 50_000), (20, 2500)])
def test_the_list_of_runs_takes_no_more_memory_for_twenty_times_the_runs(host, hours, runs_an_hour):
    analyst = host("analyst")

    def peak(*shape):
        folder = list_parts(analyst.path / str(shape), *shape)
        done = analyst.execute(analyst.python, listed.__file__, folder)
        runs, _, kilobytes = map(float, done.stdout.split())
        assert runs == shape[0] * shape[1]
        return kilobytes

    # That is 60 bytes for each further part: less than its id alone would take.
    assert peak(hours, runs_an_hour) - peak(1, 2500) < 5500


def test_parcels_do_not_grow_with_the_hours_of_a_quiet_fleet(folder):
    parcels = Archive(list_parts(folder, 100, 10)).consignment(None, False).parcels
    largest = max(len(parcel.runs) for parcel in parcels)
    assert (largest - 1) * 2 * weight(EVENTS_A_PART) < PARCEL_EVENTS


def test_findings_do_not_pile_up_on_their_way_to_json(host, folder):
    shop = host("shop")
    shop.serve("whole", 0, 200)
    archive(shop.store, str(folder))
    shop.write('[tool.agtrace]\ndetectors.novel = "checks:novel"', "pyproject.toml")
    shop.write(COUNTING, "checks.py")
    command = ("check", "--from", folder, "--json", "--jobs", 1)

    done = shop.execute(shop.python, shop.write(IN_SMALL_PARCELS), *command, status=1)

    assert sum(each["kind"] == "novel" for each in json.loads(done.stdout)["findings"]) == 200
    assert int((shop.path / "held").read_text()) < 40
