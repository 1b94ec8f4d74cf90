"""Fresh payloads of many shapes, each of about a given size as JSON."""

import json
import random
import uuid
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from pydoc_data.topics import topics
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from pydantic import BaseModel

PROSE = " ".join(" ".join(topics.values()).split())
"""Python's own manual, which talks of keys, tokens and URLs as real texts do."""
WORDS = [word for word in PROSE.split() if word.isalpha()]
FOREIGN = "größer déjà-vu привет мир 東京 天気 予報 ελπίδα 안녕하세요 🙂 señal"
SAME_KEY = "sk-" + "benchmark0123456789abcdef"

chance = random.Random(0)


class Item(BaseModel):
    id: int
    text: str
    score: float
    tags: list[str]
    owner: str | None


class Report(BaseModel):
    task: str
    items: list[Item]


class Note(BaseModel):
    id: int
    text: str


class Status(StrEnum):
    OPEN = "open"


class Ticket(BaseModel):
    id: uuid.UUID
    opened: datetime
    status: Status
    text: str


class Queue(BaseModel):
    tickets: list[Ticket]


class Shape(NamedTuple):
    make: Callable[[int], Any]
    to_json: Callable[[Any], str] = json.dumps


def text(size: int) -> str:
    start = chance.randrange(len(PROSE) - size)
    return PROSE[start : start + size]


def records(size: int) -> dict[str, Any]:
    items = [
        {
            "id": chance.getrandbits(24),
            "text": text(68),
            "score": round(chance.random(), 4),
            "tags": chance.choices(WORDS, k=2),
            "owner": chance.choice([None, "writer"]),
        }
        for _ in range(round(size / 152))
    ]
    return {"task": f"task {chance.getrandbits(40):x}", "items": items}


def prose(size: int) -> dict[str, Any]:
    return {"id": chance.getrandbits(24), "text": text(size - 26)}


def small_fields(size: int) -> dict[str, Any]:
    values = (True, None, 7, 0.5, "open")
    return {f"{chance.choice(WORDS)}_{at}": chance.choice(values) for at in range(size // 18)}


def digits(size: int) -> list[Any]:
    return [
        {
            "id": str(uuid.UUID(int=chance.getrandbits(128))),
            "account": chance.randrange(10**15, 10**16),
            "score": chance.random(),
            "date": f"2026-{chance.randint(10, 12)}-{chance.randint(10, 28)}",
        }
        for _ in range(round(size / 125))
    ]


def nested_lists(size: int) -> list[Any]:
    return [[chance.sample(range(1000), 3) for _ in range(3)] for _ in range(size // 48)]


def non_ascii(size: int) -> dict[str, Any]:
    return {"text": " ".join(chance.choices(FOREIGN.split(), k=size // 9))}


def secret_in_prose(size: int) -> dict[str, Any]:
    return {"text": f"{text(size // 2 - 20)} {SAME_KEY} {text(size // 2 - 20)}"}


def tickets(size: int) -> Queue:
    fields = [
        {"id": _fresh(), "opened": chance.getrandbits(31), "status": "open", "text": text(90)}
        for _ in range(size // 200)
    ]
    return Queue.model_validate({"tickets": fields})


def messages(size: int) -> list[BaseMessage]:
    kinds = [HumanMessage, AIMessage] * 2 if size > 1000 else [HumanMessage]
    return [kind(content=text(size // len(kinds) - 100)) for kind in kinds]


def messages_to_json(items: list[BaseMessage]) -> str:
    return f"[{','.join(item.model_dump_json() for item in items)}]"


def _fresh() -> str:
    return f"{chance.getrandbits(128):032x}"


SHAPES = {
    "records": Shape(records),
    "prose": Shape(prose),
    "small fields": Shape(small_fields),
    "digits and ids": Shape(digits),
    "nested lists": Shape(nested_lists),
    "non-ASCII": Shape(non_ascii),
    "the same key": Shape(lambda size: records(size) | {"api_key": SAME_KEY}),
    "a key in prose": Shape(secret_in_prose),
    "one model": Shape(lambda size: Note(**prose(size)), Note.model_dump_json),
    "nested models": Shape(lambda size: Report(**records(size)), Report.model_dump_json),
    "dated models": Shape(tickets, Queue.model_dump_json),
    "LangChain": Shape(messages, messages_to_json),
    # These come last, because every later text is searched for the secrets that they teach.
    "a new key": Shape(lambda size: records(size) | {"api_key": "sk-" + _fresh()}),
    "a new password": Shape(lambda size: records(size) | {"password": _fresh()}),
}
