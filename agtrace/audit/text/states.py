"""Rebuilds the value of each state, as a read of all of it records none."""

from typing import Any

from agtrace.events import Event, State, Write


class CurrentStates:
    """Follows a run's events in order. A value that it has handed out never changes."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._private: dict[int, Any] = {}
        """Copies that nobody else holds yet, and so can be changed in place."""

    def apply(self, event: Event) -> None:
        if isinstance(event, State):
            self._values[event.state] = event.value
        elif isinstance(event, Write):
            holder: Any = self._values
            step: str | int = event.state
            for part in event.path:
                inner = self._own(_item(holder, step))
                _put(holder, step, inner)
                holder, step = inner, part if isinstance(inner, list) else str(part)
            if not event.deleted:
                _put(holder, step, event.value)
            elif isinstance(holder, dict):
                holder.pop(step, None)

    def value(self, state: str) -> Any:
        self._private.clear()
        return self._values.get(state)

    def _own(self, value: Any) -> Any:
        if id(value) not in self._private:
            value = value.copy() if isinstance(value, dict | list) else {}
            self._private[id(value)] = value
        return value


def _item(holder: Any, step: str | int) -> Any:
    if isinstance(holder, dict):
        return holder.get(step)
    return holder[step] if isinstance(step, int) and 0 <= step < len(holder) else None


def _put(holder: Any, step: str | int, value: Any) -> None:
    if isinstance(holder, dict) or (isinstance(step, int) and 0 <= step < len(holder)):
        holder[step] = value
    else:
        holder.append(value)
