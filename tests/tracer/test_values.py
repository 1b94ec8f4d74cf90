"""Values keep their types through strict JSON, and no value can hang or break the encoder."""

import collections
import dataclasses
import datetime as dt
import enum
import json
import math
import pathlib
import threading
import tracemalloc
import types
import zoneinfo
from decimal import Decimal

import msgspec
import numpy
import orjson
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agtrace.values.decode import Unfaithful, decode
from agtrace.values.encode import encode, to_tree
from agtrace.values.pieces import Assembler
from agtrace.values.splitting import Splitter
from agtrace.values.tags import plain

Point = collections.namedtuple("Point", "x y")


class Colour(enum.StrEnum):
    RED = "red"


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    items: tuple


class Order(pydantic.BaseModel, extra="allow"):
    placed: dt.date
    note: str = ""
    _seen: int = 0


class Refused(Exception):
    def __init__(self, code, *, retry):
        super().__init__(f"refused with {code}")
        self.retry = retry


def round_trip(value):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    json.loads(encode(value), parse_constant=refuse)
    return decode(orjson.loads(encode(value)))


hashable = (
    st.none() | st.booleans() | st.integers() | st.binary() | st.uuids() | st.dates()
    | st.text(st.characters()) | st.just("$type") | st.timedeltas() | st.datetimes()
)  # fmt: skip
anything = st.recursive(
    hashable | st.floats() | st.decimals() | st.fractions() | st.times(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(hashable, inner)
        | st.builds(lambda item: {item}, hashable)
    ),
    max_leaves=10,
)  # fmt: skip


@given(anything)
def test_standard_values_round_trip_with_their_types(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        Point(1, (2,)),
        Colour.RED,
        Frozen((1, {2})),
        Order(placed=dt.date(2020, 1, 2), other=b"\xff"),
        collections.OrderedDict(b=1, a=2),
        collections.defaultdict(list, a=[1]),
        collections.Counter("aab"),
        collections.deque([1], maxlen=3),
        types.SimpleNamespace(a=1),
        pathlib.Path("a/b"),
        bytearray(b"a"),
        dt.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        FileNotFoundError(2, "No such file", "a.txt"),
        numpy.arange(4.0).reshape(2, 2),
        numpy.float32(1.5),
        {"$type": "tuple", "value": [1]},
        [None, math.nan, -math.inf, -0.0],
    ],
    ids=repr,
)
def test_objects_round_trip(value):
    again = round_trip(value)
    assert (type(again), repr(again), str(again)) == (type(value), repr(value), str(value))


def test_a_model_keeps_which_fields_were_set():
    again = round_trip(Order(placed=dt.date(2020, 1, 2)))
    assert again.model_dump(exclude_unset=True) == {"placed": dt.date(2020, 1, 2)}


def test_an_exception_is_rebuilt_without_its_constructor():
    again = round_trip(Refused(429, retry=3))
    assert (type(again), str(again), again.retry) == (Refused, "refused with 429", 3)


def test_large_integers_stay_exact():
    assert plain(orjson.loads(encode([2**70, 2**70 + 1]))) == [2**70, 2**70 + 1]
    assert round_trip(10**5000) == 10**5000


def cyclic():
    value = []
    value += [value, value]
    return value


def nested(depth, copies):
    value = []
    for _ in range(depth):
        value = [value] * copies
    return value


@pytest.mark.parametrize(
    "make", [cyclic, lambda: nested(100_000, 1), lambda: nested(50, 2), threading.Lock]
)
def test_what_cannot_be_stored_whole_is_marked_and_never_rebuilt(make):
    with pytest.raises(Unfaithful):
        round_trip(make())


def test_only_classes_that_are_imported_are_rebuilt():
    with pytest.raises(Unfaithful, match="has not imported"):
        decode({"$type": "object", "class": "antigravity:Thing", "value": {}})


@pytest.mark.parametrize(
    "turn",
    [
        lambda n: [{"text": f"{n} " * 300}],
        lambda n: f"line {n} " * 100,
        lambda n: f'{n}\\u"\n\0é🙂' * 99,
        lambda n: {f"{n} {m}": m for m in range(30)},
    ],
    ids=["list", "text", "escapes", "dict"],
)
def test_a_growing_value_takes_linear_space_and_comes_back_whole(turn):
    def stored_bytes(turns):
        pieces, value = [], turn(0)
        splitter, assembler = Splitter(lambda *piece: pieces.append(piece)), Assembler(typed=True)
        for n in range(1, turns):
            value = value | turn(n) if isinstance(value, dict) else value + turn(n)
            reference = splitter.split(msgspec.Raw(encode({"conversation": value})))
        stored = msgspec.json.encode(pieces)
        for identity, part, base in orjson.loads(stored):
            assembler.add(identity, base, part)
        assert assembler.expand(msgspec.json.decode(reference)) == {"conversation": value}
        return len(stored)

    assert stored_bytes(300) < 16 * stored_bytes(30)


@dataclasses.dataclass
class Box:
    inside: object


class Note(pydantic.BaseModel, extra="allow"):
    inside: object


leaves = st.sampled_from([
    None, 0, False, 0.0, 1, "a", "$type", math.nan, (), Colour.RED, b"x", dt.date.min, {2, 1},
])  # fmt: skip
WRAPPERS = [
    list, tuple, Box, Frozen, collections.deque, lambda items: Point(items, items),
    lambda items: dict(zip("ab", items, strict=False)), lambda items: Note(inside=items),
    lambda items: Note(inside=1, more=items), lambda items: collections.OrderedDict(a=items),
]  # fmt: skip
wrapped = st.recursive(
    leaves,
    lambda inner: st.builds(lambda wrap, x: wrap(x), st.sampled_from(WRAPPERS), st.lists(inner)),
    max_leaves=8,
)


@given(wrapped | anything)
@settings(max_examples=400)
def test_writing_directly_gives_what_the_walk_gives(value):
    assert encode(value) == orjson.dumps(to_tree(value))


@pytest.mark.parametrize("kind", [set, list])
def test_many_small_items_take_little_memory_to_store(kind):
    value = kind(range(20_000))
    tracemalloc.start()
    Splitter(lambda *_: None).split(msgspec.Raw(encode(value)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * len(value)


class Checked(pydantic.BaseModel, validate_assignment=True):
    inside: object


@pytest.mark.parametrize("kind", [Note, Checked])
@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model, "inside", "other"),
        lambda model: setattr(model.inside[0], "inside", False),
        lambda model: setattr(model.inside[0], "more", 1),
        lambda model: model.inside.append(None),
        lambda model: model.inside.__setitem__(1, math.nan),
        lambda model: model.inside.__setitem__(0, Note(inside=1)),
    ],
)
def test_a_makeup_shows_any_change_to_models(kind, change):
    encode(value := kind(inside=[Note(inside=0), None]), None, makeups := [])
    assert makeups[0].is_unchanged()
    change(value)
    assert not makeups[0].is_unchanged()


@pytest.mark.parametrize(
    "change",
    [
        lambda fields: fields["pair"][1].append(3),
        lambda fields: fields.update(pair=(True, [2])),
        lambda fields: fields.update(pair=[1, [2]]),
        lambda fields: fields.update(price=Decimal("1.00")),
        lambda fields: fields.update(day=dt.date.max),
    ],
)
def test_a_makeup_shows_any_change_beside_tuples_and_dates(change):
    fields = {
        "pair": (1, [2]),
        "price": Decimal("1.0"),
        "day": dt.date.min,
        "is": Colour.RED,
    }
    encode(Note(inside=fields), None, makeups := [])
    assert makeups[0].is_unchanged()
    change(fields)
    assert not makeups[0].is_unchanged()
