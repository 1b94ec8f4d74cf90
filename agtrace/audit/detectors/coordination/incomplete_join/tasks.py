"""Joins over tasks that were sent with `handoff()`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from agtrace.audit.detectors.coordination.acts import actions, carried, ending
from agtrace.audit.detectors.coordination.incomplete_join.merge import (
    admits_gap,
    failure,
    merged_without,
)
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.values import fingerprint
from agtrace.audit.detectors.coordination.wording import who
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.markers import is_progress_marker
from agtrace.events import Agent, Event, Handoff, Tool, Write


class _Arrival(NamedTuple):
    """An answer reaches the act that merges."""

    event: Event
    merger: Agent


@dataclass
class _Task:
    sent: Handoff
    worker: Agent | None
    answers: list[Handoff] = field(default_factory=list)
    collected: _Arrival | None = None


def open_tasks(history: History) -> list[Finding]:
    return list(_open_tasks(history))


def _open_tasks(history: History) -> Iterator[Finding]:
    tasks = _tasks(history)
    batches: dict[int | None, list[_Task]] = defaultdict(list)
    for task in tasks:
        batches[task.sent.act].append(task)
    settled = {name: task.sent for task in tasks if task.collected for name in _names(task.sent)}
    answering = {task.sent.to for task in tasks if task.answers}
    answerers = {task.worker.location for task in tasks if task.collected and task.worker}
    returners = {t.worker.location for t in tasks if t.collected and t.worker and not t.answers}
    position = history.order.position
    for batch in batches.values():
        arrivals = [task.collected for task in batch if task.collected]
        if len(arrivals) in (0, len(batch)):
            continue
        first = min(position[arrival.event.seq] for arrival in arrivals)
        fan = [task for task in batch if position[task.sent.seq] < first]
        left = _left_open(history, batch, fan, settled)
        if not left:
            continue
        last, merger = max(arrivals, key=lambda arrival: position[arrival.event.seq])
        deeds = actions(history, merger, last) if merger.outcome in ("ok", None) else []
        deeds = [deed for deed in deeds if not _is_dispatch(deed)]
        ids = Counter(task.sent.task_id for task in batch)
        for task in left if deeds else ():
            sent = task.sent
            since = sent if sent.act == merger.seq else merger
            if position[sent.seq] > position[deeds[0].seq]:
                break
            if not admits_gap(history, merger, since, task.worker):
                # A notice needs no answer. It has no id of its own, and its receiver gives none.
                is_question = sent.to in answering or bool(sent.task_id and ids[sent.task_id] == 1)
                is_next = position[sent.seq] > position[last.seq]
                is_excused = _is_errand(history, task.worker, is_next, answerers)
                is_excused = is_excused or _found_nothing(history, task, returners)
                yield from _judge(history, task, deeds[0], is_question, is_excused)


def _is_dispatch(event: Event) -> bool:
    return isinstance(event, Handoff) and event.type == "task" and event.task_id is not None


def _tasks(history: History) -> list[_Task]:
    """Return the tasks, each with its answers: those of its id, else those sent in its handling."""
    mail = history.derived(Mail)
    by_message: dict[str | None, _Task] = {}
    by_id: dict[tuple[str | None, str | None], _Task] = {}
    for sent in mail.messages:
        handling = (by_message.get(delivery.id) for delivery in mail.in_hand.get(sent.seq, ())[-1:])
        asked = by_id.get((sent.task_id, sent.agent)) or next(handling, None)
        if asked is None and sent.type != "task":
            asked = by_id.get((sent.task_id, None))
        deliveries = mail.deliveries(sent)
        if asked and asked.sent.agent != sent.agent:
            asked.answers.append(sent)
            taken = (_Arrival(got, act) for got in deliveries if (act := history.act_of(got)))
            asked.collected = asked.collected or next(taken, None)
            if sent.type != "task" or sent.to == asked.sent.agent:
                continue
        if sent.type == "task" and sent.agent and sent.to != "user" and ":" not in sent.to:
            worker = history.act_of(deliveries[-1]) if deliveries else None
            task = by_message[sent.id] = _Task(sent, worker)
            if sent.task_id:
                by_id[sent.task_id, sent.to] = by_id[sent.task_id, None] = task
    for task in by_message.values():
        task.collected = task.collected or _returned(history, task)
    return list(by_message.values())


def _returned(history: History, task: _Task) -> _Arrival | None:
    """Return the end of a worker that the sender called and waited for, if it gave an answer."""
    worker, sender = task.worker, history.act_of(task.sent)
    if not worker or not sender or worker.parent != sender.seq or task.answers:
        return None
    end, last = ending(history, worker), history.events_of(sender)[-1]
    answered = worker.outcome == "ok" and worker.result is not None
    return _Arrival(end, sender) if end and answered and history.order.before(end, last) else None


def _names(sent: Handoff) -> list[object]:
    return [(sent.agent, sent.task_id, sent.to), (sent.agent, fingerprint(carried(sent)))]


def _left_open(
    history: History, batch: list[_Task], fan: list[_Task], settled: dict[object, Handoff]
) -> list[_Task]:
    """Return the tasks of which neither an answer nor that of a retry was taken.

    One without an id counts as retried by any other to its receiver, unless it went out with
    several that have the same instructions, before the first answer came.
    """
    orders = {task.sent.seq: (task.sent.to, fingerprint(task.sent.instructions)) for task in fan}
    answered: Counter[object] = Counter(orders[task.sent.seq] for task in fan if task.collected)
    left = []
    for task in batch:
        sent = task.sent
        is_apart = not sent.task_id and sent.instructions and answered[orders.get(sent.seq)] > 1
        others = (settled[name] for name in _names(sent)[bool(is_apart) :] if name in settled)
        if not task.collected and all(_is_beside(history, task, other) for other in others):
            left.append(task)
    return left


def _is_beside(history: History, task: _Task, other: Handoff) -> bool:
    """Say whether an equal payload went to another agent as a task of its own, and as no retry."""
    sent, position = task.sent, history.order.position
    is_distinct = sent.task_id and other.task_id not in (None, sent.task_id) and other.to != sent.to
    return bool(is_distinct) and position[other.seq] < position[(task.worker or sent).seq]


def _judge(
    history: History, task: _Task, merge: Event, is_question: bool, is_excused: bool
) -> Iterator[Finding]:
    sent, worker = task.sent, task.worker
    end = worker and ending(history, worker)
    if worker and end and worker.outcome == "error":
        yield merged_without(merge, sent, "had failed unnoticed", "error", failure(worker, end))
    elif task.answers:
        answer = task.answers[0]
        if answer.to != "user":
            late = Exhibit("lost", answer, f"{who(answer)} answered, unread:", carried(answer))
            yield merged_without(merge, sent, "had an answer that it never took", "error", late)
    elif worker and worker.outcome == "cancelled" and not worker.error:
        return
    elif is_question:
        # A worker that ended well and wrote to the state may have put its answer there.
        wrote = worker and worker.outcome == "ok" and worker.seq in history.derived(_writers)
        sure = not (wrote or is_excused)
        yield merged_without(merge, sent, "was never answered", "error" if sure else "warning")


def _is_errand(
    history: History, worker: Agent | None, is_next: bool, answerers: set[str | None]
) -> bool:
    """Say whether an act, unlike those that answered, only used tools or came after them all."""
    if worker is None or worker.outcome != "ok" or worker.location in answerers:
        return False
    outcomes = _outcomes(history, worker)
    return outcomes == {"ok"} or (is_next and not outcomes)


def _found_nothing(history: History, task: _Task, returners: set[str | None]) -> bool:
    """Say whether code that answers by returning gave `None`, with no failure behind it."""
    worker = task.worker
    if not worker or worker.outcome != "ok" or worker.parent != task.sent.act:
        return False
    return worker.location in returners and _outcomes(history, worker) <= {"ok"}


def _outcomes(history: History, act: Agent) -> set[str | None]:
    return {call.outcome for call in history.events_of(act) if isinstance(call, Tool)}


def _writers(history: History) -> set[int | None]:
    return {write.act for write in history.of(Write) if not is_progress_marker(history, write.key)}
