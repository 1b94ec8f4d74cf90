"""`leak`: data reaches a run or an agent that it was not meant for."""

import re
from collections.abc import Iterator
from itertools import chain

from agtrace.audit.detectors.coordination.acts import content
from agtrace.audit.detectors.coordination.mail import Mail
from agtrace.audit.detectors.coordination.values import fingerprint, is_empty, parts
from agtrace.audit.detectors.coordination.wording import (
    any_index,
    both,
    one_per_cause,
    quote,
    reading,
    who,
    writing,
)
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.trees import part_at
from agtrace.events import (
    Agent,
    Handoff,
    Http,
    Model,
    Path,
    Read,
    Receive,
    Return,
    State,
    Write,
    spell,
)
from agtrace.values.tags import MASK

_CREDENTIALS = "any credential"


def leaks(history: History) -> list[Finding]:
    found = chain(_between_runs(history), _idle_secrets(history))
    return one_per_cause((finding.id, finding) for finding in found)


def _between_runs(history: History) -> Iterator[Finding]:
    common = history.settings.common_states
    left = {
        (state.state, key): state
        for state in history.of(State)
        for key in state.inherited
        if key not in common and re.sub(r"\W+\d+$", "", state.state) not in common
        if not is_empty(_inherited_value(state, key))
    }
    for event in history.events if left else ():
        if not isinstance(event, (Read, Write)) or not event.agent:
            continue
        keys = [spell(event.path[:1])] if event.path else [key for _, key in left]
        for key in keys:
            state = left.get((event.state, key))
            if state is None or (isinstance(event, Read) and (event.missing or event.message)):
                continue
            if isinstance(event, Write) and event.via not in ("append", "diff"):
                if len(event.path) <= 1:  # it starts afresh
                    del left[event.state, key]
            elif _reaches_the_old(history, state, event):
                del left[event.state, key]
                yield _explain_run(state, key, event)


def _inherited_value(state: State, key: str) -> object:
    return part_at(state.value, (key,)) if key else state.value


def _reaches_the_old(history: History, state: State, access: Read | Write) -> bool:
    """Say whether an access touches what was there before, and not just this run's own part."""
    before = part_at(state.value, access.path)
    if isinstance(access, Write):
        return isinstance(before, list) and bool(before) and not is_empty(access.value)
    version = history.by_seq.get(access.version or 0)
    replaced = isinstance(version, Write) and len(version.path) <= len(access.path)
    return not is_empty(before) and not replaced


def _explain_run(state: State, key: str, access: Read | Write) -> Finding:
    name, value = key or state.state, _inherited_value(state, key)
    used = reading("used", access) if isinstance(access, Read) else writing("used", access)
    return Finding(
        kind="leak",
        severity="warning",
        agents=both(access),
        subject=name,
        message=f"{who(access)} {'read' if isinstance(access, Read) else 'added to'} {name}, which "
        f"still held {quote(value)} from run {state.inherited[key]}.",
        witness=(Exhibit("lost", state, f"the run began with {name} =", value), used),
        location=access.location,
        why="Two runs share one object, so one user's data can turn up in another's answer.",
        fix="Build the state anew for each run, or with copy.deepcopy. If runs share it on "
        "purpose, list it under common-states in [tool.agtrace].",
    )


def _idle_secrets(history: History) -> Iterator[Finding]:
    for sent in history.of(Handoff):
        secrets = [
            (path, mask)
            for path, part in parts(sent.payload)
            if isinstance(part, str) and "[masked:" in part
            for mask in MASK.finditer(part)
        ]
        for delivery in history.derived(Mail).deliveries(sent) if secrets else ():
            for path, mask in secrets:
                if delivery.agent and not _is_used(history, delivery, path, mask):
                    yield _explain_secret(sent, delivery, path, mask)


def _is_used(history: History, delivery: Receive | Agent, path: Path, mask: re.Match[str]) -> bool:
    used = history.derived(_secrets_used).get(delivery.agent, set())
    # A credential goes out in a header, which is not recorded.
    if mask[0] in used or (_CREDENTIALS in used and mask[1] != "card"):
        return True
    if isinstance(delivery, Receive):
        # Look-ups are seen in a dict, but not what is done with a text.
        return not isinstance(delivery.payload, dict) and mask[0] == delivery.payload
    if path[:1] in (("self",), ("cls",)):
        return True
    if len(path) < 2 or path[0] not in delivery.states:
        return mask[0] == mask.string and not delivery.step  # the argument is there for the secret
    loaded = ((load.argument, *load.path) for load in delivery.loads)
    return any(path[: len(whole)] == whole for whole in loaded)


def _secrets_used(history: History) -> dict[str | None, set[str]]:
    """Return the secrets that each agent looked up or sent out."""
    used: dict[str | None, set[str]] = {}
    for event in history.events:
        if not isinstance(event, (Agent, Receive, State)):
            values = content(event)
            if isinstance(event, Return) and isinstance(history.by_seq.get(event.of), Model):
                values = [event.result, event.error]  # its `response` may not have been loaded
            found = {mask[0] for mask in MASK.finditer(fingerprint(values))}
            found |= {_CREDENTIALS} if isinstance(event, (Http, Model)) else set()
            if isinstance(event, Read) and event.message and not event.path:
                found |= {mask[0] for mask in MASK.finditer(_payload(history, event.message))}
            used.setdefault(event.agent, set()).update(found)
    return used


def _payload(history: History, message: str) -> str:
    sent = history.derived(Mail).by_id.get(message)
    return fingerprint(sent.payload) if sent else ""


def _explain_secret(
    sent: Handoff, delivery: Receive | Agent, path: Path, mask: re.Match[str]
) -> Finding:
    what = "a card number" if mask[1] == "card" else "a secret"
    field = spell(path) or "payload"
    return Finding(
        kind="leak",
        severity="warning",
        agents=both(sent, delivery),
        subject=field,
        stable_subject=any_index(field),
        message=f"{who(sent)} handed {what} in {field} to {who(delivery)}, which never used it.",
        witness=(
            Exhibit("sent", sent, f"{who(sent)} sent {field} =", mask[0]),
            Exhibit("got", delivery, f"{who(delivery)} received it"),
        ),
        location=sent.location,
        why="Each agent that holds a secret can put it in a prompt, a log or an answer.",
        fix=f"Leave {field} out of the handoff.",
    )
