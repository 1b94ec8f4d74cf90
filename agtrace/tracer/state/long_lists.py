"""Encodes a long list again and again, at the cost of what is new in it.

A change to an old item is never missed. While the program can reach the list, every item is
checked. Once it has let go, only those that it still has a name for, or asks for, can change.
"""

from bisect import bisect_right
from itertools import islice
from operator import attrgetter
from typing import Any
from weakref import ref

from agtrace.tracer.state.blocks import Block, TooLarge
from agtrace.tracer.state.changes import LONG_LIST
from agtrace.values.encode import encode
from agtrace.values.stretch import Edit, Stretch, Tape
from agtrace.values.survey import MAX_NODES, Refer

_BLOCK = 64
_LONG_TEXT = 4096
_CHECKED_EACH_TIME = 4
"""On average, how many items that seem out of reach are checked all the same."""
_start = attrgetter("start")
_part = list.__getitem__  # a whole state's stand-in would report the look


def is_long(items: list[Any], text: bytes) -> bool:
    return list.__len__(items) >= LONG_LIST or len(text) > _LONG_TEXT


class LongList:
    """What one list held when it was last looked at."""

    def __init__(self, refer: Refer | None = None) -> None:
        self._refer = refer
        self.text = Stretch(Tape(b"["), 1)
        self.length = 0
        self.is_open = True
        """Whether the program may have the list itself, to do anything with."""
        self._blocks: list[Block] = []
        self._loose: dict[Block, None] = {}
        """The blocks that can change even while the list is not open."""
        self._tail = 0
        self._parts = self._unchecked = 0

    def look(self, items: list[Any], closing: bool = False) -> Stretch:
        """Return the list's encoding. With `closing`, the program no longer has the list."""
        # There are ways in that leave no count, such as a weak reference.
        self._unchecked += _CHECKED_EACH_TIME
        if self.is_open or self._unchecked > self.length or list.__len__(items) < self.length:
            self._unchecked, suspects = 0, self._blocks
        else:
            suspects = sorted(self._loose, key=_start)
        self.is_open &= not closing
        if not self.is_open:  # first, or a thread could change an item and then let go of it
            tail = min(self.length, list.__len__(items)) - self._tail
            mirrored = type(items) is not list
            self._loose = {
                b: None for b in suspects if b.stop > tail or b.is_within_reach(mirrored)
            }
        return self._check(items, suspects)

    def look_at_tail(self, items: list[Any], count: int) -> Stretch:
        """Return the encoding of the list, taking all but its last items on trust."""
        first = self._find(max(0, min(self.length - count, list.__len__(items))))
        return self._check(items, self._blocks[first:])

    def extend(self, items: list[Any]) -> Stretch:
        """Return the encoding of the list, taking it on trust that it has only grown."""
        length = list.__len__(items)  # another thread may go on adding
        while self.length < length and (
            new := _part(items, slice(self.length, self.length + _BLOCK))
        ):
            self._add(new, items)
        return self.text

    def lend(self, index: Any, length: int) -> None:
        """Note that the program is being given the items at an index or a slice."""
        taken = range(length)[index]
        ends = [taken] if isinstance(taken, int) else [*taken[:1], *taken[-1:]]
        if ends:
            first, last = self._find(min(ends)), self._find(max(ends))
            self._loose.update(dict.fromkeys(self._blocks[first : last + 1]))

    def lend_tail(self, count: int) -> None:
        """Note that the program may take this many of the last items, now or later."""
        if count > self._tail:
            self._tail = count
            self.lend(slice(-count, None), self.length)

    def _check(self, items: list[Any], suspects: list[Block]) -> Stretch:
        changed = list(islice((block for block in suspects if self._differs(block, items)), 2))
        if changed and not (len(changed) == 1 and self._replace(changed[0], items)):
            self._forget_from(changed[0])
        return self.extend(items)

    def _differs(self, block: Block, items: list[Any]) -> bool:
        now = _part(items, slice(block.start, block.stop))
        if not block.matches(now):
            return True
        return block.opaque and self.text.tape[self._span(block)] != self._encode(now)

    def _replace(self, old: Block, items: list[Any]) -> bool:
        """Encode one block again, and keep those after it. Say whether that could be done."""
        block = Block(old.start, old.offset, _part(items, slice(old.start, old.stop)))
        try:
            block.survey(MAX_NODES - self._parts + old.parts)
        except TooLarge:
            return False
        if block.stop != old.stop:
            return False
        source, span, after = self.text.tape, self._span(old), self._encode(block.items)
        tape = Tape(source)
        tape[span], tape.edit = after, Edit(ref(source), old.start, bytes(source[span]), after)
        at = self._find(old.start)
        for later in self._blocks[at + 1 :]:
            later.offset += len(tape) - len(source)
        self._blocks[at] = block
        self._loose.pop(old, None)
        self._loose[block] = None
        self._parts += block.parts - old.parts
        self.text = Stretch(tape, len(tape))
        return True

    def _add(self, new: list[Any], items: list[Any]) -> None:
        tape = self.text.tape
        block = Block(self.length, len(tape), new)
        try:  # before encoding, so that a change in between shows next time
            block.survey(MAX_NODES - self._parts)
        except TooLarge:  # all the rest is encoded at once, within one budget
            block = Block(self.length, len(tape), _part(items, slice(self.length, None)), True)
        tape += b"," * bool(self._blocks) + self._encode(block.items)
        self._merge_last()
        self._blocks.append(block)
        self._loose[block] = None
        self._parts += block.parts
        self.text, self.length = Stretch(tape, len(tape)), block.stop

    def _merge_last(self) -> None:
        """Keep blocks few where items come one by one."""
        blocks = self._blocks
        while len(blocks) > 1:
            earlier, later = len(blocks[-2].items), len(blocks[-1].items)
            if earlier > later or earlier + later > _BLOCK:
                return
            block = blocks.pop()
            blocks[-1].absorb(block)
            if block in self._loose:
                self._loose[blocks[-1]] = self._loose.pop(block)

    def _find(self, index: int) -> int:
        return bisect_right(self._blocks, index, key=_start) - 1

    def _span(self, block: Block) -> slice:
        """Return where a block's items are on the tape."""
        at = self._find(block.start) + 1
        end = self._blocks[at].offset if at < len(self._blocks) else len(self.text.tape)
        return slice(block.offset + bool(block.start), end)

    def _encode(self, items: list[Any]) -> bytes:
        return encode(items, self._refer)[1:-1]

    def _forget_from(self, block: Block) -> None:
        at = self._find(block.start)
        for dropped in self._blocks[at:]:
            self._loose.pop(dropped, None)
            self._parts -= dropped.parts
        del self._blocks[at:]
        self.text = Stretch(Tape(self.text.tape[: block.offset]), block.offset)
        self.length = block.start
