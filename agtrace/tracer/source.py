"""The one seam between a run and the world. Recording goes live; replay plugs in a recording."""

from collections.abc import AsyncGenerator, Callable, Generator
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from agtrace.events import Outcome, Path
from agtrace.tracer.strands import Strand

if TYPE_CHECKING:
    from agtrace.tracer.scope import Scope


class Answer(Protocol):
    """A recorded effect, in each form that the live one could take."""

    def function(self) -> Any: ...
    async def coroutine(self) -> Any: ...
    def generator(self) -> Generator[Any, Any, Any]: ...
    def async_generator(self) -> AsyncGenerator[Any, Any]: ...

    def ending(self) -> tuple[Outcome, BaseException | None, dict[str, Any] | None]:
        """Return how a request ended: its outcome, its error, and what came over the wire."""

    def exhausted(self) -> NoReturn:
        """Stop the replay: the program wants more of a stream than it took when recorded."""


class Source:
    """The live world: nothing waits, and every effect really happens."""

    hurries = False
    """Whether sleeping should take no time."""

    def wait(self, strand: Strand, turn: str | None = None) -> None:
        """Block until it is this strand's moment: for that turn, or else for its next event."""

    async def arrive(self, strand: Strand, cancelled: bool = False) -> None:
        """Like `wait`, but let the event loop run. With `cancelled`, end by being cancelled."""

    def answer(self, call: "Scope") -> Answer | None:
        """Return what stands in for the effect that has just begun, or None to go live."""
        return None

    def draw(self, strand: Strand, name: str, live: Callable[[], Any], arguments: Any) -> Any:
        """Return a clock reading, a random number, an id or a line of input."""
        return live()

    def outcome(self, strand: Strand, turn: str) -> str | None:
        """Return how this strand's coming turn ended when recorded, or None if it is live."""
        return None

    def allows_write(self, strand: Strand, path: Path) -> bool:
        """Say whether to record a write that changed nothing. Timing decides if one is noticed."""
        return True

    def defer(self, strand: Strand, turn: str, release: Callable[[bool], bool]) -> bool:
        """Take over when an event loop's callback runs, or return False to leave it be.

        `release` puts it on its loop, and says whether it was still wanted. Given True it runs at
        once; given False, a timer waits for its time.
        """
        return False

    def abandon(self, strand: Strand) -> None:
        """Note that a callback was cancelled after its release."""

    def linger(self, strand: Strand) -> bool:
        """Hold a thread that was still asleep when the recording ended. Say whether it was one."""
        return False

    def closing(self) -> None:
        """Called before the run ends."""

    def blocked(self) -> None:
        """Note that this thread is about to wait for another, or has finished."""


LIVE = Source()
