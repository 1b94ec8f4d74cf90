"""Session services that keep a database. A replay adds its events to the session in memory only."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from agtrace.adapters.frameworks.relay import setting
from agtrace.adapters.frameworks.storage import as_request, unscheduled
from agtrace.adapters.patching import patch
from agtrace.tracer.process import observing
from agtrace.tracer.wrapping import arrive

Method = Callable[..., Any]

_REQUESTS = ("create_session", "get_session", "list_sessions", "delete_session", "get_user_state")

_appending: ContextVar[bool] = ContextVar("agtrace_adk_appending", default=False)


def install(module: Any) -> None:
    service = getattr(module, "SqliteSessionService", None) or module.DatabaseSessionService
    for name in filter(vars(service).__contains__, _REQUESTS):
        patch(service, name)(_request)
    for name in filter(vars(service).__contains__, ("append_event", "append_events")):
        patch(service, name)(_append)
    for name in ("_apply_temp_state", "_commit_event_to_session"):
        patch(service, name)(_commit)


_request = partial(as_request, lambda service: "session:", shown="ids")


@_request
async def append(service: Any, went_live: list[bool], *, ids: list[str]) -> None:
    """Stands for the write, whose commits to state are events of their own and not served.

    ADK makes up other ids in a replay, and a program resumes by them. Recording them lets replay
    pair them, and serve the session with the new ones.
    """
    went_live.append(True)


def _append(original: Method) -> Method:
    async def method(self: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
        given = next(iter([*args, *kwargs.values()]), None)
        if _appending.get() or getattr(given, "partial", False):
            return await original(self, session, *args, **kwargs)
        is_one = original.__name__ == "append_event"
        went_live: list[bool] = []
        await append(self, went_live, ids=_ids_in([given] if is_one else given or ()))
        with setting(_appending, True):
            if went_live:
                with unscheduled():
                    return await original(self, session, *args, **kwargs)
            if is_one:
                return await _append_in_memory(self, session, given)
            return [await _append_in_memory(self, session, event) for event in given or ()]

    return method


def _ids_in(events: Any) -> list[str]:
    calls = (call.id for event in events for call in event.get_function_calls())
    return [*(event.invocation_id for event in events), *calls]


async def _append_in_memory(service: Any, session: Any, event: Any) -> Any:
    if event.partial:
        return event
    await arrive()
    service._apply_temp_state(session, event)
    await arrive()
    return service._commit_event_to_session(session, service._trim_temp_delta_state(event))


def _commit(original: Method) -> Method:
    def commit(self: Any, *args: Any) -> Any:
        if scope := observing():  # when the database was done, for which a replay waits
            scope.run.turn(scope.strand(), "commit")
        return original(self, *args)

    return commit
