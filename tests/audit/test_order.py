import cProfile
import pstats
import random
import tracemalloc

import pytest

from agtrace.audit.order import Order
from agtrace.events import Draw
from support.judged import recording_of


def event(seq, strand, *after):
    return Draw(seq=seq, name="clock", strand=str(strand), after=after)


@pytest.mark.parametrize("strands", [1, 3, 16, 17, 40, 600])
def test_order_is_exactly_reachability_through_strands_and_joins(strands):
    chance = random.Random(strands)
    events, joins, causes, last = [], {}, {}, {}
    for seq in range(1, 700):
        if causes and chance.random() < 0.2:
            joins[-seq] = tuple(chance.choices(list(causes), k=3))
            causes[-seq] = set().union(*(causes[part] | {part} for part in joins[-seq]))
        strand = chance.randrange(strands)
        after = chance.choices(list(causes), k=chance.choice([0, 0, 1, 2])) if causes else []
        events.append(event(seq, strand, *after, 9999))  # the last was lost
        direct = after + last.get(strand, [])
        causes[seq], last[strand] = set().union(*(causes[one] | {one} for one in direct)), [seq]
    order = Order(recording_of(events, joins))
    for second in chance.sample(events, 80):
        found = {first.seq for first in events if order.before(first, second)}
        assert found == {seq for seq in causes[second.seq] if seq > 0}


def test_a_join_that_names_itself_does_no_harm():
    first, second = event(1, "a"), event(2, "b", -1)
    assert Order(recording_of([first, second], {-1: (-2,), -2: (-1, 1)})).before(first, second)


def test_memory_grows_in_step_with_the_tasks_that_queue_for_one_lock():
    def peak(tasks):
        started = [event(n + 1, n) for n in range(tasks)]
        in_turn = [event(tasks + n + 1, n, tasks + n) for n in range(tasks)]
        recording = recording_of(started + in_turn)
        tracemalloc.start()
        order = Order(recording)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert order.before(started[0], in_turn[-1])
        return most

    assert peak(3000) < 30 * peak(300)  # a whole clock for each task would take 100 times


def test_waiting_for_the_tasks_that_queued_for_one_lock_takes_work_in_step_with_them():
    def calls(tasks):
        locked = [event(n + 1, n, n) for n in range(tasks)]
        ended = [event(tasks + n + 1, n) for n in range(tasks)]
        waiter = event(2 * tasks + 1, "main", *(end.seq for end in ended))
        with cProfile.Profile() as profile:
            order = Order(recording_of([*locked, *ended, waiter]))
        assert all(order.before(end, waiter) for end in ended)
        return pstats.Stats(profile).total_calls

    assert calls(3000) < 15 * calls(300)


@pytest.mark.parametrize("seed", range(8))
def test_order_is_exact_where_tasks_are_started_and_joined_round_after_round(seed):
    chance = random.Random(seed)
    events, causes, last, running = [], {}, {}, [0]

    def add(strand, *after):
        seq = len(events) + 1
        events.append(event(seq, strand, *after))
        direct = [*after, *last.get(strand, [])]
        causes[seq], last[strand] = set().union(*(causes[one] | {one} for one in direct)), [seq]

    add(0)
    for strand in range(1, 400):
        own, other = chance.choices(running, k=2)
        if len(running) < chance.randrange(2, 8):
            add(strand, chance.choice([e.seq for e in events if e.strand == str(own)][-3:]))
            running.append(strand)
        elif other != own and chance.random() < 0.7:
            running.remove(other)
            add(own, *last[other] * (chance.random() < 0.9))  # else nobody waits for it
        else:
            add(own)
    order = Order(recording_of(events))
    for second in events:
        assert {first.seq for first in events if order.before(first, second)} == causes[second.seq]
