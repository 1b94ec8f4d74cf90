"""The one vocabulary: what adapters translate into, and all that readers ever see.

A journal, an export and the `data` column of the log hold these records as JSON, one a line.
"""

import re
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, TypeAlias
from zlib import crc32

from msgspec import Struct

FORMAT = 3

Value: TypeAlias = Any
"""A value of the program, in the form that `agtrace.values` describes."""

Path: TypeAlias = tuple[str | int, ...]
Outcome: TypeAlias = Literal["ok", "error", "cancelled", "partial"]
Via: TypeAlias = Literal[
    "set", "append", "clear", "diff", "guess", "commit", "reducer", "atomic", "create", "opaque"
]
Unaware: TypeAlias = Literal["update", "blind"] | None
Status: TypeAlias = Literal["running", "ok", "error", "crashed"]


class Record(Struct, tag_field="kind", tag=str.lower, omit_defaults=True, kw_only=True, gc=False):
    """One line of a journal."""

    VALUES: ClassVar[tuple[str, ...]] = ()
    """The fields that hold values of the program."""

    run: str = ""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Event(Record, kw_only=True):
    """Something that happened in a run.

    An event follows the one before it on its strand, and those in `after`. Nothing else orders
    events: `time` is for display.
    """

    seq: int = 0
    """Unique in the run. Each process counts from 1, above its own multiple of `PART`."""
    time: float = 0.0
    agent: str | None = None
    act: int | None = None
    """The `Agent` event of the act that this belongs to. An `Agent` event names itself."""
    call: int | None = None
    """The `Tool` event whose body this happened in, within the same act."""
    strand: str = "0"
    """The thread, task or job. The third that strand "0.2" started is "0.2.3"; one that a library
    started has a label before its number."""
    after: tuple[int, ...] = ()
    location: str | None = None
    """`file:line` in the user's code."""
    tick: int = 0
    """Where the processes of one part meet on Redis: one more than the number of plain writes that
    they had finished there by now, this one included."""


PART = 10**9


def offset_of(part: str) -> int:
    """Return what is added to a part's numbers in the run that it joined. No host has to ask."""
    return (1000 + crc32(part.encode()) % 4_000_000) * PART


class Call(Event, kw_only=True):
    """The start of something that a `Return` ends. Loading a run fills in how it ended."""

    result: Value = None
    error: Value = None
    outcome: Outcome | None = None
    """None if the call never ended."""
    end: int | None = None


class Contract(Struct, omit_defaults=True, frozen=True):
    """What an agent declares about itself. None is no restriction."""

    reads: tuple[str, ...] | None = None
    writes: tuple[str, ...] | None = None
    requires: tuple[str, ...] = ()
    omits: tuple[str, ...] = ()


class Load(Struct, array_like=True, frozen=True, omit_defaults=True):
    """A look-up in an agent's own code, from which a read of a plain argument is inferred."""

    argument: str
    path: Path
    """Empty where the code uses the argument as a whole."""
    line: int
    store: int = 0
    """The last line on which the same code assigns to that same path, if any."""
    awaits: bool = False
    """Whether the line goes on to wait, as in `state["total"] += await price()`."""


class Agent(Call, kw_only=True):
    """One act begins. Its location is the agent's definition."""

    VALUES = ("arguments",)

    arguments: Value = None
    """By parameter name. Watched state stands here as its name only: holding is not reading."""
    parent: int | None = None
    """The act that called this one."""
    within: int | None = None
    """The `Tool` event whose body called this agent."""
    step: str | None = None
    """Equal for acts that one step of a framework started together."""
    handoffs: tuple[int, ...] = ()
    """The `Handoff` events that this call itself delivers, with no `Receive`."""
    states: dict[str, str] = {}
    """For each mutable argument, the name of the state that it is."""
    loads: tuple[Load, ...] = ()
    contract: Contract | None = None


class Tool(Call, kw_only=True):
    """A call to the outside world."""

    VALUES = ("arguments",)

    name: str
    arguments: Value = None
    optional: tuple[str, ...] = ()
    """The parameters whose default is None or an empty text."""


class Model(Call, kw_only=True):
    """A request to a model, the same for every vendor.

    A message is `{role, content}` with text content, and where they apply `name`, `tool_call_id`,
    `tool_calls: [{id, name, arguments}]` and `extra`, which keeps whatever else was sent. The
    result is `{content, tool_calls, usage: {input, output}}`, where `cache_read` and `cache_write`
    may say how much of the input was which.
    """

    VALUES = ("messages", "options")

    name: str
    api: str | None = None
    url: str | None = None
    messages: Value = None
    options: Value = None
    """The rest of the request, such as tools and temperature."""


class Http(Call, kw_only=True):
    """An HTTP request that is not to a model. `name` is its method."""

    VALUES = ("body",)

    name: str
    url: str
    body: Value = None


class Command(Call, kw_only=True):
    """One round trip to Redis. What it read, wrote, sent and took follows its `Return`.

    `name` is the command, or `MULTI` or `PIPELINE` for several, or a lock's or a listener's step.
    """

    VALUES = ("arguments",)

    name: str
    server: str
    """Its URL, with the database and without credentials."""
    arguments: Value = None
    awaits: tuple[str, ...] = ()
    """The queues, streams and topics that it asks for messages."""
    expires: tuple[str, ...] = ()
    """The keys that it gives a time to live."""
    library: str | None = None
    """The package that sent it for its own bookkeeping. No events follow such a command."""


class External(Struct, omit_defaults=True, kw_only=True):
    """What is known of an access or a message that went through a server."""

    partial: bool = False
    """A read's value only tells something about the key, such as its length."""
    added: int | None = None
    """By how much a write counted up."""
    place: str = ""
    """Where a message was: `queue:KEY`, `stream:KEY` or `topic:CHANNEL`."""
    onward: str = ""
    """The queue that it was moved to as it was taken."""
    entry: str = ""
    """Its id in a stream."""
    group: str = ""
    """The consumer group or the subscriber that it reached."""
    pattern: str = ""
    again: bool = False
    """The group had been given it before."""
    listeners: int | None = None
    """How many subscribers it was published to."""
    command: int = 0
    """The `Command` that did this. Loading a run fills in this and the fields below."""
    guessed: bool = False
    """Its last cause is one of several that fit: the holder of a lock, or an equal message."""
    locks: tuple[str, ...] = ()
    """The keys that a writer held as locks."""
    repeats: str | None = None
    """The id of the unfinished message of which this is a copy, put back in its queue."""


class Yield(Event, kw_only=True):
    """A generator agent or tool gave its consumer one item."""

    VALUES = ("value",)

    of: int
    value: Value = None
    withheld: bool = False
    """The value lacks an end that may have been the start of a secret. A `Release` has it all."""


class Return(Event, kw_only=True):
    """A call ended."""

    VALUES = ("result", "error", "response")

    of: int
    outcome: Outcome = "ok"
    result: Value = None
    error: Value = None
    response: Value = None
    """What came over the wire: `{status, headers, body}`."""
    awaited: bool = False
    """The function was plain, and gave this through a coroutine that it returned."""


class Draw(Event, kw_only=True):
    """The program read a clock, or drew a random number, an id or a line of input."""

    VALUES = ("arguments", "value")

    name: str
    arguments: Value = None
    value: Value = None


class State(Event, kw_only=True):
    """A state as the run first saw it. This is version one of each of its keys."""

    VALUES = ("value",)

    state: str
    value: Value = None
    watched: bool = True
    """False where reads cannot be seen, as for a plain argument."""
    request: bool = False
    """True where this is the input that a framework was invoked with."""
    inherited: dict[str, str] = {}
    """For each key that another run wrote into this same object, that run."""


class Access(Event, kw_only=True):
    """An event about one key of one state. An empty path is the whole state."""

    VALUES: ClassVar[tuple[str, ...]] = ("value",)

    state: str
    key: str
    path: Path
    value: Value = None
    external: External | None = None
    """Set where a server keeps the state. Loading a run then fills in the versions."""


class Read(Access, kw_only=True):
    """A key was looked up. A read of the whole state carries no value."""

    version: int | None = None
    """The latest `Write` or `State` event that shaped the value."""
    missing: bool = False
    live: bool = False
    """The reader now holds the mutable object itself, and can look again unseen."""
    snapshot: bool = False
    """The value came from a copy that a framework made when the step began."""
    message: str | None = None
    """Set where the look-up was in the payload of this handoff, not in state."""


class Write(Access, kw_only=True):
    """A key changed. `value` is the whole new value at that path.

    An item appended to a long list is a write of its own index, such as `log[900]`.
    """

    VALUES = ("value", "exact_key")

    replaces: int | None = None
    """The `Write` or `State` event of the version before; None for a new key."""
    deleted: bool = False
    via: Via = "set"
    """`clear`: emptied in place, or filled anew, with no look at what was there.
    `diff`: changed in place, and found by comparing. `guess`: the same, but several threads
    could have done it. `commit`, `reducer`: a framework applied the proposal, alone or merged.
    `atomic`: a server made it on the current value. `create`: the same, for a key that had to be
    new. `opaque`: the same, with a result that is not known; `value` is then the command."""
    unaware: Unaware = None
    """The act's code shows that it cannot have looked at the value that it replaces: it had looked
    at the key only before (`update`), or never (`blind`)."""
    proposal: int | None = None
    exact_key: Value = None
    """A new key that is neither text nor a whole number, which `path` can only spell."""


class Propose(Access, kw_only=True):
    """An agent asked a framework for a write. A `Write` or a `Discard` answers it."""

    in_place: bool = False


class Discard(Access, kw_only=True):
    """A write never landed, as when a framework ended its step without committing a proposal."""

    proposal: int | None = None
    reason: Literal["in-place", "unknown-key", "not-committed", "replaced"]
    """`replaced`: an item was added to a collection that was no longer in the state."""


class Handoff(Event, kw_only=True):
    """Work passes from `agent` to `to`."""

    VALUES = ("payload", "goal", "instructions", "previous_results", "metadata")

    to: str
    via: Literal["message", "call", "result", "edge", "send", "transfer", "bus"] = "message"
    """`message`: by `handoff()`. `call`: one agent called another. `result`: one was given
    another's result. `edge`, `send`, `transfer`: a framework passed on control, with shared
    state, a payload or a conversation. `bus`: the program's own data was pushed or published."""
    id: str | None = None
    type: str = "task"
    payload: Value = None
    keys: tuple[str, ...] | None = None
    """Along an edge, the keys of the state that the receiver can see."""
    task_id: str | None = None
    goal: Value = None
    instructions: Value = None
    previous_results: Value = None
    confidence: float | None = None
    metadata: Value = None
    external: External | None = None


class Receive(Event, kw_only=True):
    """The handoff `id` reached `agent`, with this content."""

    VALUES = Handoff.VALUES

    id: str
    sender: str | None = None
    payload: Value = None
    goal: Value = None
    instructions: Value = None
    previous_results: Value = None
    metadata: Value = None
    external: External | None = None


class Carry(Event, kw_only=True):
    """The message `id`, which `handoff()` made, was put on a bus or, with its `value`, taken off.

    Loading a run makes it a `Receive` if the process that took it never called `receive()` on it.
    """

    VALUES = ("value",)

    id: str
    external: External
    taken: bool = False
    value: Value = None


class Decide(Event, kw_only=True):
    """A router picked who goes next."""

    VALUES = ("choice", "reason")

    choice: Value = None
    reason: Value = None


class Claim(Event, kw_only=True):
    """An agent asserts a value."""

    VALUES = ("value",)

    subject: str
    value: Value = None
    confidence: float | None = None
    critical: bool = False


class Resolve(Event, kw_only=True):
    """The claims so far on a subject are settled."""

    VALUES = ("value",)

    subject: str
    strategy: str
    value: Value = None


class Violation(Event, kw_only=True):
    """A write or a payload broke the Pydantic model that was declared for it."""

    VALUES = ("value",)

    of: int
    """The `Write`, `Propose`, `Receive` or `Agent` event that carried the value."""
    model: str
    key: str
    problem: str
    value: Value = None


class Gap(Event, kw_only=True):
    """Something could not be recorded here."""

    reason: str


class Opened(Record, kw_only=True):
    """A run begins. Holds what it takes to start the program again."""

    VALUES = ("goal", "arguments")

    format: int
    name: str
    time: float
    source: Literal["recorded", "export", "transcript", "otel"] = "recorded"
    goal: Value = None
    process: str | None = None
    """The journal of the process that opened the run."""
    ordinal: int = 0
    """How many runs that process had opened before."""
    launch: str | None = None
    """The run of the `agtrace run` command that this happened under."""
    command: tuple[str, ...] = ()
    cwd: str | None = None
    hash_seed: str | None = None
    environment: dict[str, str] = {}
    """Service addresses, and the masks of credentials."""
    entry: str | None = None
    """The `@trace` function, as `module:qualified.name`."""
    entry_file: str | None = None
    arguments: Value = None
    test: str | None = None
    """The pytest node id."""
    parent: str | None = None
    """The run that this one was forked from."""
    origin: str | None = None
    """The id that the program sees, where that is an ancestor's."""
    forked: bool = False
    """True where the process was forked from another, and so has no command line of its own."""
    child: bool = False
    """True where the process is not the first of its `agtrace run` command."""
    split: bool = False
    """True under `agtrace run --split`, where each call into a framework opens a run."""
    implicit: bool = False
    """True for the run of a whole process or command, which no `trace` opened."""
    clock: float = 0.0
    """How far the process's wall clock was ahead of its host's monotonic one."""
    pid: int = 0

    @property
    def is_command(self) -> bool:
        """Whether this is the run of an `agtrace run` command itself."""
        return self.launch == self.run


class Joined(Record, kw_only=True):
    """This run is a part of another, which a message or a request from that has named."""

    trace: str
    """The id of the other run."""
    request: int | None = None
    """The `Http` event that this part serves, as the whole run numbers it."""


class Process(Record, kw_only=True):
    """A process, or one job of a process pool, begins to record or, with `ended`, exits."""

    number: int
    """Its events count from this multiple of `PART`."""
    strand: str
    origin: str = ""
    """Names the call that started it, as a replay will. Empty if that was not in Python."""
    command: tuple[str, ...] = ()
    clock: float = 0.0
    pid: int = 0
    ended: bool = False


class Closed(Record, kw_only=True):
    """A run ends."""

    VALUES = ("result", "error")

    time: float
    status: Status
    exit_code: int | None = None
    last: int = 0
    """The last event before it, in the process that opened the run."""
    lost: int = 0
    """At least how many of its records could not be written."""
    result: Value = None
    error: Value = None


class Piece(Record, kw_only=True):
    """Part of a large value, stored once. With a `base`, it continues that list, dict or text."""

    id: str
    value: Value
    base: str | None = None


class Release(Record, kw_only=True):
    """The whole value of a `Yield` that was withheld. Loading a run puts it in."""

    VALUES = ("value",)

    of: int
    value: Value = None


class Turn(Record, kw_only=True):
    """One step of the schedule that is no event, such as a task resuming or taking a lock."""

    strand: str
    what: str
    follows: int
    """The last event before it."""
    number: int


class Join(Record, kw_only=True):
    """Many causes under one negative number, which `after` can name in their place."""

    id: int
    after: tuple[int, ...]


Primitive: TypeAlias = Literal["lock", "semaphore", "queue", "event", "condition", "future", "join"]


class Blocked(Record, kw_only=True):
    """An act begins to wait or, with `ended`, stops waiting."""

    strand: str
    agent: str | None
    act: int
    """Or 0, for a join outside any."""
    follows: int
    """The last event before it."""
    on: Primitive
    holder: int | None = None
    """For a lock, the act that holds it."""
    sharers: tuple[int, ...] = ()
    """For a semaphore, the acts that hold its permits."""
    holding: tuple[str, ...] = ()
    """The strands that hold it, or for a job that has yet to start, the workers of its pool."""
    awaits: tuple[str, ...] = ()
    """For a join, the strands that must end."""
    thing: int = 0
    """Equal for the waits of one process on the same object."""
    fed: bool = False
    """It has given an item, or woken a waiter, before."""
    full: bool = False
    """It waits for room in the queue."""
    partner: str | None = None
    """The agent that last gave what it waits for, or empty if other code or a timer gives it."""
    serving: bool = False
    """It waits for an item in a `while` loop."""
    timed: bool = False
    again: bool = False
    """The agent's last wait on the same thing was given up."""
    since: float = 0
    until: float | None = None
    ended: Literal["woken", "cancelled"] | None = None
    """A wait whose time was up counts as cancelled."""
    location: str | None = None


class Aside(Record, kw_only=True):
    """A `Command` that the program sent outside the run, such as its setup. Only replay uses it."""

    VALUES = ("arguments", "result", "error")

    name: str
    arguments: Value = None
    result: Value = None
    error: Value = None


AnyEvent: TypeAlias = (
    Agent
    | Tool
    | Model
    | Http
    | Command
    | Yield
    | Return
    | Draw
    | State
    | Read
    | Write
    | Propose
    | Discard
    | Handoff
    | Receive
    | Carry
    | Decide
    | Claim
    | Resolve
    | Violation
    | Gap
)
AnyRecord: TypeAlias = (
    AnyEvent | Opened | Joined | Process | Closed | Piece | Release | Turn | Join | Blocked | Aside
)

REFERENCES: dict[str, type | tuple[type, ...]] = {
    "act": Agent, "parent": Agent, "call": Tool, "within": Tool, "handoffs": Handoff,
    "version": (Write, State), "replaces": (Write, State), "proposal": Propose, "of": Event,
    "after": Event,
}  # fmt: skip
"""The fields in which an event names others, and the kinds that each can name."""

_NEEDS_QUOTES = re.compile(r"[.\[\]]|^$")


def spell(path: Sequence[str | int]) -> str:
    """Return a path as people write it: `plan.steps[2].owner`."""
    key = ""
    for part in path:
        if isinstance(part, int) or (key and _NEEDS_QUOTES.search(part)):
            key += f"[{part!r}]"
        else:
            key += f".{part}" if key else part
    return key
