"""The message that one agent hands another. Apart from the rest, as Pydantic is slow to import."""

import os
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from agtrace.tracer.state.payload import look_into


class Handoff(BaseModel):
    """Work on its way from one agent to another. Move it by call, queue or `model_dump_json()`."""

    id: str = Field(default_factory=lambda: os.urandom(8).hex())
    sender: str | None = None
    receiver: str
    type: Literal["task", "result", "error", "feedback"] = "task"
    payload: Any = None
    task_id: str | int | None = None
    original_goal: Any = None
    instructions: Any = None
    previous_results: Any = None
    confidence: float | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    traceparent: str | None = None
    """W3C trace context: the run, and the event that sent this."""

    @property
    def to(self) -> str:
        return self.receiver

    if not TYPE_CHECKING:

        def __getattribute__(self, name):
            value = object.__getattribute__(self, name)
            return look_into(self, value) if name == "payload" else value
