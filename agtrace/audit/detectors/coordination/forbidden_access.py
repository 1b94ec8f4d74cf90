"""`forbidden-access`: a read or a write outside an agent's `reads` or `writes`."""

from collections.abc import Iterator

from agtrace.audit.detectors.coordination.ledger import Ledger, copies_through, inferred_read
from agtrace.audit.detectors.coordination.wording import INFERRED, one_per_cause, reading, who
from agtrace.audit.finding import Exhibit, Finding
from agtrace.audit.history import History
from agtrace.audit.trees import part_at
from agtrace.events import Access, Agent, Contract, Propose, Read, Write


def forbidden_accesses(history: History) -> list[Finding]:
    """Find the keys touched against a contract. An agent may read what it may write."""
    return one_per_cause(
        ((finding.agents, finding.subject), finding)
        for act in history.of(Agent)
        if (contract := history.contract_of(act)).reads is not None or contract.writes is not None
        for finding in _breaches(history, act, contract)
    )


def _breaches(history: History, act: Agent, contract: Contract) -> Iterator[Finding]:
    ledger = history.derived(Ledger)
    readable = {*(contract.reads or ()), *(contract.writes or ()), *contract.requires}
    arguments = _governed_arguments(act, readable)
    plain_states = {act.states[name] for name in arguments}
    routing = False
    for event in history.events_of(act):
        if not isinstance(event, (Read, Write, Propose)) or getattr(event, "message", None):
            continue
        if not ledger.is_watched(event.state) and event.state not in plain_states:
            continue
        if event.external and not _covers_a_server(history, event, readable):
            continue
        if isinstance(event, Read):
            if contract.reads is not None and not routing and _shows_more(history, event, readable):
                yield _explain(event, contract.reads)
        elif isinstance(event, Write) and event.proposal:
            continue  # it was judged when it was proposed
        elif contract.writes is not None and _top_key(event) not in contract.writes:
            yield _explain(event, contract.writes)
        # Once a node has returned, the reads are those of the graph's routers.
        routing = routing or (isinstance(event, Propose) and not event.in_place)
    for load in act.loads if contract.reads is not None else ():
        given = part_at(act.arguments, (load.argument,))
        keys = given.keys() if load.argument in arguments and isinstance(given, dict) else ()
        if load.path and load.path[0] in keys and load.path[0] not in readable:
            read = inferred_read(act, load, act.states[load.argument])
            yield _explain(read, contract.reads or (), inferred=True)


def _covers_a_server(history: History, access: Access, named: set[str]) -> bool:
    """Say whether a contract is about a server's keys. It never covers a tool's, or a lock."""
    is_plain = access.call is None and getattr(access, "via", "set") == "set"
    may_be_a_lock = access.value is None or (access.external and access.external.partial)
    return (
        is_plain and not may_be_a_lock and not named.isdisjoint(history.derived(_keys_on_servers))
    )


def _keys_on_servers(history: History) -> set[str]:
    return {
        _top_key(access) for access in (*history.of(Read), *history.of(Write)) if access.external
    }


def _governed_arguments(act: Agent, named: set[str]) -> list[str]:
    """Return the plain arguments that a contract is about, as against options or `self`."""
    given = {name: part_at(act.arguments, (name,)) for name in act.states}
    records = {name: value for name, value in given.items() if isinstance(value, dict)}
    matching = [name for name, value in records.items() if named & value.keys()]
    return matching or [name for name in given if name not in ("self", "cls")][:1]


def _top_key(access: Access) -> str:
    return access.path[0] if access.path and isinstance(access.path[0], str) else access.state


def _shows_more(history: History, read: Read, readable: set[str]) -> bool:
    ledger = history.derived(Ledger)
    first = ledger.states.get(read.state)
    if read.path or not first or not isinstance(first.value, dict):
        return _top_key(read) not in readable
    if read.seq in history.derived(copies_through):
        return False
    since = history.derived(_first_written)
    keys = (key for key, write in since.get(read.state, {}).items() if ledger.saw(read, write))
    return any(key not in readable for found in (first.value, keys) for key in found)


def _first_written(history: History) -> dict[str, dict[str, Write]]:
    found: dict[str, dict[str, Write]] = {}
    for write in history.of(Write):
        found.setdefault(write.state, {}).setdefault(_top_key(write), write)
    return found


def _explain(
    access: Read | Write | Propose, allowed: tuple[str, ...], inferred: bool = False
) -> Finding:
    key, agent = _top_key(access), who(access)
    if isinstance(access, Read):
        verb, clause, exhibit = "read", "reads", reading("used", access, inferred)
    else:
        verb, clause = "wrote", "writes"
        exhibit = Exhibit("kept", access, f"{agent} wrote {access.key} =", access.value)
    doubtful = inferred or getattr(access, "via", None) == "guess"
    touched = access.key if access.path else f"all of {key}"
    declared = ", ".join(allowed) or "nothing"
    return Finding(
        kind="forbidden-access",
        severity="warning" if doubtful else "error",
        agents=(agent,),
        subject=key,
        message=f"{agent} {verb} {touched}, but its contract says that it {clause} {declared}. "
        f"{INFERRED * inferred}".strip(),
        witness=(exhibit,),
        location=access.location,
        why="Other agents are written on the promise that this one keeps to its own keys.",
        fix=f"Leave {key} to the agent that owns it, or add it to `{clause}`."
        if access.path
        else "Look up the keys that the agent needs, one by one.",
    )
