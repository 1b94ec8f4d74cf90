"""Replaces secrets with keyed masks before anything is written, and undoes that in replay."""

import re
from collections.abc import Callable
from typing import Any

import orjson

from agtrace import pyproject
from agtrace.errors import AgtraceError
from agtrace.tracer import faults
from agtrace.tracer.secrets import environment
from agtrace.tracer.secrets.commands import passwords_among
from agtrace.tracer.secrets.environment import VARIABLES
from agtrace.tracer.secrets.known import Known
from agtrace.tracer.secrets.labels import labelled_at
from agtrace.tracer.secrets.masks import Masks, stand_in
from agtrace.tracer.secrets.names import looks_generated, looks_random, names_card, names_secret
from agtrace.tracer.secrets.shapes import COMPLETION, Span, beginning_in, is_card, key_at, prefix_of
from agtrace.tracer.secrets.signs import signs_in
from agtrace.tracer.secrets.tables import cells_of, column_at, secret_columns
from agtrace.values.tags import MASK, TAG, tag_of

_LABELS = frozenset({
    "description", "email", "format", "host", "id", "name", "title", "type", "user", "username",
})  # fmt: skip
_SETTINGS = ("secret_fields", "secret_patterns")
_SCHEMES = ("bearer ", "basic ")
_LONGEST_OWN_SECRET = 128
_LONGEST_COMMAND = 64

NAMING_A_VALUE = ("name", "Name", "key", "Key")

Suspect = tuple[int, Any]
ANYWHERE = -1
"""As a suspect position: the project's own rules may apply, which have no signs."""


class Masker:
    """Masks the secrets of one process. Once it has seen a secret, it finds it in any text."""

    def __init__(self, key: Callable[[], bytes]) -> None:
        self._masks, self._known = Masks(key), Known()
        self._own_fields, self._own_patterns = _configured()
        self._from_environment: dict[str, str] = {}
        self._variables = -1
        self.lessons = 0
        """How often the secrets that it seeks have changed."""
        self.latest = ""
        """The secret that it learnt last."""
        self.stand_ins: list[str] = []
        """The masks whose real value a replay never saw."""

    def suspects(self, line: bytes) -> list[Suspect]:
        """Return each position in a line of JSON that may be in a secret or its name, and why."""
        if len(VARIABLES) != self._variables:
            self.read_environment()
        if self._own_patterns or (
            self._own_fields and any(map(line.lower().__contains__, self._own_fields))
        ):
            return [(ANYWHERE, None)]
        found: list[Suspect] = signs_in(line)
        if self._known.has_clues:
            found += self._known.traces_in(line)
        return found

    def read_environment(self) -> dict[str, str]:
        """Return the secret-named variables, whose values are masked from now on."""
        self._variables = len(VARIABLES)
        found = environment.read().secrets
        if found != self._from_environment:
            before, self._from_environment = self._from_environment, found
            self._known.set_environment(found.values())
            for secret in set(before.values()).difference(found.values()):
                self._known.add(secret)  # a careful program takes it out, and goes on using it
            self.lessons, self.latest = self.lessons + 1, ""
        return found

    def doubt_environment(self) -> None:
        self._variables = -1

    def mask(self, tree: Any, name: str = "") -> Any:
        """Return a tree with its secrets masked. `name` is the field that holds it."""
        lessons = self.lessons
        masked = self.mask_field(name, tree)
        # A secret may also stand earlier in the tree than the field that gave it away.
        return masked if lessons == self.lessons else self.mask_field(name, tree)

    def mask_text(self, text: str) -> str:
        parts: list[str] = []
        done = 0
        for start, end in self.find(text):
            parts += text[done:start], self.mask_of(text[start:end])
            done = end
        return "".join(parts) + text[done:]

    def find(self, text: str) -> list[Span]:
        """Return the start and end of each secret in a text that is not masked yet, in order."""
        spans = self._spans(text)
        if not spans:
            return spans
        masks = [match.span() for match in MASK.finditer(text)]
        found, done = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            start = max(start, done)  # of two that overlap, the second's tail is still secret
            if start < end and not (masks and any(start < to and at < end for at, to in masks)):
                found.append((start, end))
                done = end
        return found

    def mask_of(self, secret: str, form: str | None = None) -> str:
        if mask := self._masks.by_secret.get(secret):
            return mask
        if looks_generated(secret):
            self._learn(secret)
        return self._masks.make(secret, form)

    def mask_of_part(self, secret: str, start: int, end: int) -> str:
        """Return what stands for a slice of a secret. A prefix that names its form stays."""
        mask = self.mask_of(secret)
        if end - start == len(secret):
            return mask
        since = max(start, len(prefix_of(secret)))
        return secret[start : min(since, end)] + f"{mask[:-1]}@{since}-{end}]" * (since < end)

    def undecided_from(self, text: str, latest: int) -> int:
        """Return where a secret may begin that a text, if it goes on, has not finished.

        `latest` is how much of the text came last.
        """
        size = len(text)
        starts = [start for start, end in self.find(text + COMPLETION) if end > size]
        starts += beginning_in(text)
        for known in self._known:
            at = text.find(known[0], max(0, size - len(known) + 1))
            while at >= 0:
                # Or any word that ends in the first letter of a secret would be withheld.
                likely = at in (0, size - latest) or size - at > 3 or not text[at - 1].isalnum()
                if likely and known.startswith(text[at:]):
                    starts.append(at)
                at = text.find(known[0], at + 1)
        if self._own_patterns:  # which may match anything
            starts.append(max(0, size - _LONGEST_OWN_SECRET))
        return min([size, *starts])

    def knows_longer(self, start: str) -> bool:
        return any(known != start and known.startswith(start) for known in self._known)

    def unmask(self, tree: Any) -> Any:
        """Return a tree with each mask replaced by its secret, if seen, or else by a stand-in."""
        if type(tree) is list:
            return [self.unmask(item) for item in tree]
        if type(tree) is dict:
            return {self.unmask(key): self.unmask(item) for key, item in tree.items()}
        if type(tree) is not str or "[masked:" not in tree:
            return tree
        if (whole := MASK.fullmatch(tree)) and whole[1] == "int":
            return int(self._original(whole))
        return MASK.sub(self._original, tree)

    def _original(self, match: re.Match[str]) -> str:
        mask, originals = f"[masked:{match[1]}/{match[2]}:{match[3]}]", self._masks.originals
        if mask not in originals:
            for secret in self.read_environment().values():
                self.mask_of(secret)
        if mask not in originals:
            self._masks.pair(stand_in(match[1], int(match[2]), match[3]), mask)
            self.stand_ins.append(mask)
            if len(originals[mask]) >= 6:
                self._learn(originals[mask])
        return originals[mask][int(match[4]) : int(match[5])] if match[4] else originals[mask]

    def _learn(self, secret: str) -> None:
        self._known.add(secret)
        self.lessons, self.latest = self.lessons + 1, secret

    def _spans(self, text: str) -> list[Span]:
        spans: list[Span] = []
        for own in self._own_patterns:
            spans += (match.span() for match in own.finditer(text))
        if len(text) < 6:
            return spans
        if len(VARIABLES) != self._variables:
            self.read_environment()
        data = f" {text}".encode("ascii", "replace")  # a byte a letter, so that positions agree
        for at, rule in signs_in(data):
            span = rule(text, at - 1)
            if span or (rule is key_at and (span := self._known.key_at(text, at - 1))):
                spans.append(span)
            if rule is labelled_at:
                spans += column_at(text, at - 1)
        if self._known.has_clues:
            spans += self._known.spans_in(text)
        return spans

    def mask_field(self, name: str, tree: Any, within_secret: bool = False) -> Any:
        """Like `mask`, in one pass. With `within_secret`, a field further out is named as one."""
        secret = (within_secret and name not in _LABELS) or names_secret(name, tree)
        if self._own_fields and self._is_own(name):
            secret = within_secret = True
        if type(tree) is str:
            if secret and tree and not MASK.search(tree):
                start = tree.index(" ") + 1 if tree[:7].lower().startswith(_SCHEMES) else 0
                return tree[:start] + self.mask_of(tree[start:])
            return self.mask_text(tree)
        if type(tree) is int:
            hidden = secret and (self._own_fields or not within_secret) and tree >= 100
            if hidden or (names_card(name) and is_card(str(tree))):
                return self.mask_of(str(tree), "int")
        elif type(tree) in (list, dict) and not secret and not self.suspects(orjson.dumps(tree)):
            return tree
        elif type(tree) is list:
            return self._list(name, tree, secret)
        elif type(tree) is dict:
            if TAG in tree:
                return self._tagged(name, tree, within_secret)
            return self._dict(tree, secret)
        return tree

    def _dict(self, fields: dict[str, Any], within_secret: bool) -> dict[str, Any]:
        # Variables and headers often come as `{"name": ..., "value": ...}`.
        labels = (fields.get(key) for key in NAMING_A_VALUE)
        label = next((it for it in labels if type(it) is str and self._names_pair(it)), None)
        return {
            self.mask_text(key): self.mask_field(
                label if label and key in ("value", "Value") else key, item, within_secret
            )
            for key, item in fields.items()
        }

    def _list(self, name: str, items: list[Any], within_secret: bool) -> list[Any]:
        masked, label = [], name
        if len(items) <= _LONGEST_COMMAND and all(type(item) is str for item in items):
            for password in passwords_among(items):
                self.mask_of(password)  # by which it is known in the item that has it
        columns = secret_columns(cells_of(items[0])) if items else []
        for item in items:
            for cell in (cell for at in columns for cell in cells_of(item)[at : at + 1]):
                if looks_random(cell, 6):
                    self.mask_of(cell)
            masked.append(self.mask_field(label, item, within_secret))
            # An item names the next in a (header, value) pair, and after a command's option.
            word = item.get("value") if tag_of(item) == "bytes" else item
            names_next = type(word) is str and (
                (word.startswith("--") and "=" not in word)
                or (len(items) == 2 and self._names_pair(word))
            )
            label = word if names_next else name
        return masked

    def _names_pair(self, word: str) -> bool:
        return " " not in word and (names_secret(word) or self._is_own(word))

    def _is_own(self, name: str) -> bool:
        return name.rpartition(".")[2].lower().encode() in self._own_fields

    def _tagged(self, name: str, node: dict[str, Any], within_secret: bool) -> Any:
        if node[TAG] in ("piece", "state", "cut", "int"):
            return node
        masked = {
            key: self.mask_field("", item) if key not in (TAG, "class", "value") else item
            for key, item in node.items()
        }
        holder = "secret" if node[TAG] == "secret" else name
        return masked | {"value": self.mask_field(holder, node.get("value"), within_secret)}


def _configured() -> tuple[list[bytes], list[re.Pattern[str]]]:
    """Return the field names and the patterns that `[tool.agtrace]` adds."""
    try:
        table = pyproject.nearest_table()
        fields, patterns = (_listed(table.get(key, ())) for key in _SETTINGS)
        return [name.lower().encode() for name in fields], list(map(re.compile, patterns))
    except (AgtraceError, OSError, re.error, TypeError, AttributeError) as error:
        faults.warn_of(f"the project's own secrets cannot be masked: {error}")
        return [], []


def _listed(setting: Any) -> list[str]:
    return [setting] if isinstance(setting, str) else list(setting)
