"""The kinds of finding."""

from collections.abc import Collection
from difflib import get_close_matches

from agtrace.errors import AgtraceError

KINDS = {
    "overwrite": "One agent's write replaced another's, which it had not seen.",
    "stale-read": "An agent acted on a value that was out of date.",
    "dropped-context": "Something known before a handoff did not reach the agent that needed it.",
    "unresolved-conflict": "Agents disagree at the end of the run, and nothing settled it.",
    "discarded-write": "An agent made a write that the framework never kept.",
    "forbidden-access": "An agent read or wrote a key outside its contract.",
    "schema": "A value broke its declared model, or a key changed type between agents.",
    "leak": "Data reached a run or an agent that it was not meant for.",
    "duplicate": "The same work was done, or the same content sent, twice.",
    "dead-letter": "A handoff was never delivered.",
    "incomplete-join": "An agent merged results while one of its tasks was open or had failed.",
    "loop": "Agents went round without making progress.",
    "deadlock": "Agents waited on each other until the run ended.",
    "bloat": "A handoff or the state grew very large.",
    "unsafe-resolution": "A close or critical conflict was settled without a human.",
}


def require_kind(kind: str, known: Collection[str] = KINDS) -> str:
    """Return a kind that a user named, or say which one they may have meant."""
    if kind in known:
        return kind
    near = get_close_matches(kind, known, n=1)
    advice = f"Did you mean {near[0]}?" if near else f"The kinds are {', '.join(known)}."
    raise AgtraceError(f"There is no kind of finding {kind!r}. {advice}")
