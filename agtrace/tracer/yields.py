"""Records what a generator yields, which may be a text in fragments with a secret among them.

Every item is written at once. Only an end that may be the start of a secret is withheld, until
later items show what it is and a `Release` completes the event.
"""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import orjson

from agtrace.events import Path, Release, Yield
from agtrace.tracer.run import lock
from agtrace.tracer.secrets.fragments import masked_together, texts_in
from agtrace.tracer.secrets.masking import Masker
from agtrace.values.encode import encode

if TYPE_CHECKING:
    from agtrace.tracer.scope import Scope

_CONTEXT = 300
"""How far before a secret its label can begin."""
_LONGEST_SECRET = 8192
_WHOLE_SECRET = 16
_TEXTS_AN_ITEM = 32
_MOST_TEXTS = 256
_WORDS = re.compile(r"(?:[A-Za-z][a-z]{2,}+|[^\w\s]|_|\d{1,3}(?!\w))*+(?:\s|$)")


@dataclass
class _Item:
    box: list[Any]
    """Holds the value, so that a bare text has a holder too."""
    seq: int = 0
    doubts: int = 0
    """How many of its fragments are not complete yet."""


@dataclass
class _Fragment:
    text: str
    item: _Item
    holder: Any
    key: Any


@dataclass
class _Text:
    """What the items have at one path."""

    before: str = ""
    """The end of what has been written in full."""
    doubtful: list[_Fragment] = field(default_factory=list)

    def settle(self, masker: Masker, ended: bool = False) -> None:
        """Put into each doubtful fragment's holder as much as can be written now."""
        texts = [self.before, *(fragment.text for fragment in self.doubtful)]
        whole = "".join(texts)
        ended |= len(whole) - len(texts[-1]) > _LONGEST_SECRET
        sure = len(whole) if ended else masker.undecided_from(whole, len(texts[-1]))
        end = kept = len(self.before)
        fragments, self.doubtful = self.doubtful, []
        for fragment, masked in zip(
            fragments, masked_together(texts, masker, sure)[1:], strict=True
        ):
            # What the fragment alone shows is left to the scribe, which also weighs its name.
            shown = fragment.text[: max(0, sure - end)]
            alone = masked == shown or masked == masker.mask_text(shown)
            fragment.holder[fragment.key] = shown if alone else masked
            end += len(fragment.text)
            if end > sure:
                self.doubtful.append(fragment)
            else:
                fragment.item.doubts -= 1
                kept = end
        # A doubtful fragment may begin with the end of a secret, which must be found again.
        secret = any("[masked:" in first.holder[first.key] for first in self.doubtful[:1])
        self.before = "" if ended else whole[0 if secret else max(0, kept - _CONTEXT) : kept]

    def has_ended(self, masker: Masker, following: str) -> bool:
        """Say whether the last item ended in a whole secret, and the next is something else."""
        last = self.doubtful[-1].text if self.doubtful else ""
        spans = masker.find(last) if len(last) >= _WHOLE_SECRET else ()
        secret = next((last[start:] for start, end in spans if end == len(last)), "")
        if len(secret) < _WHOLE_SECRET or masker.knows_longer(secret):
            return False
        return bool(_WORDS.match(following) or any(masker.find(following.partition(" ")[0])))


class Yields:
    """The items of one call."""

    def __init__(self, scope: "Scope") -> None:
        self._scope = scope
        self._texts: dict[Path, _Text] = {}
        self._withheld: list[_Item] = []

    def add(self, value: Any) -> None:
        item, run = _Item([orjson.loads(encode(value))]), self._scope.run
        self._scope.settle()
        with lock:
            if len(self._texts) > _MOST_TEXTS:
                self._texts = {path: text for path, text in self._texts.items() if text.doubtful}
            for path, holder, key in list(islice(texts_in(item.box), _TEXTS_AN_ITEM)):
                if holder[key]:
                    self._extend(path, _Fragment(holder[key], item, holder, key))
            self._release()
            event = Yield(of=self._scope.seq, value=item.box[0], withheld=item.doubts > 0)
            item.seq = self._scope.emit(event)
            if event.withheld:
                self._withheld.append(item)
                run.unfinished[self] = self.close

    def close(self) -> None:
        """Write what was withheld, now that nothing follows it."""
        with lock:
            for text in self._texts.values():
                text.settle(self._scope.run.masker, ended=True)
            self._release()

    def _extend(self, path: Path, fragment: _Fragment) -> None:
        text, masker = self._texts.get(path), self._scope.run.masker
        if text is None:
            text = self._texts[path] = _Text()
        elif text.has_ended(masker, fragment.text):
            text.settle(masker, ended=True)
        fragment.item.doubts += 1
        text.doubtful.append(fragment)
        text.settle(masker)
        if text.doubtful:  # the consumer may pass on a secret that this item alone shows
            masker.mask(fragment.text, str(fragment.key))

    def _release(self) -> None:
        run = self._scope.run
        for item in self._withheld:
            if not item.doubts:
                run.write(Release(run=run.id, of=item.seq, value=item.box[0]))
        self._withheld = [item for item in self._withheld if item.doubts]
        if not self._withheld:
            run.unfinished.pop(self, None)
