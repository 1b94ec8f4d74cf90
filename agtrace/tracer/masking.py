"""Replaces secrets with keyed masks before anything is written, and undoes that in replay."""

import hmac
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import orjson
from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from agtrace import pyproject
from agtrace.errors import AgtraceError
from agtrace.tracer import faults, secrets
from agtrace.tracer.secrets import MASK
from agtrace.values.tags import TAG

_FOLD = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789", b"abcdefghijklmnopqrstuvwxyz000000000"
)
_LABELS = frozenset({
    "description", "email", "format", "host", "id", "name", "title", "type", "user", "username",
})  # fmt: skip
_SETTINGS = ("secret_fields", "secret_patterns")
_REMEMBERED = 512
_LONGEST_OWN_SECRET = 128
_VARIABLES = getattr(os.environ, "_data", os.environ)  # the same size, and far quicker to ask


class _Signs:
    """Finds signs in a folded line, and confirms each in the line itself."""

    def __init__(self, signs: dict[str, bytes], matching: MatchKind) -> None:
        folded = [sign.encode().translate(_FOLD) for sign in signs]
        self.find = BytesAhoCorasick(folded, matching, Implementation.DFA).find_matches_as_indexes
        self._patterns = list(signs.values())

    def confirm(self, line: bytes, hits: list[tuple[int, int, int]]) -> bool:
        return any(_compiled(self._patterns[sign]).match(line, start) for sign, start, _ in hits)


@cache
def _compiled(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.IGNORECASE)


_WORDS = _Signs(secrets.WORD_SIGNS, MatchKind.LeftmostFirst)
_CARDS = _Signs(secrets.CARD_SIGNS, MatchKind.Standard)
_LONG_NUMBER = secrets.LONG_NUMBER.encode()


class Masker:
    """Masks the secrets of one process. Once it has seen a secret, it finds it in any text."""

    def __init__(self, key: Callable[[], bytes]) -> None:
        self._key = cache(key)  # making a key makes the store, so wait until one is needed
        self._own_fields, self._own_patterns = _configured()
        self._find_known: Any = None
        self._from_environment: dict[str, str] = {}
        self._learnt: dict[str, None] = {}
        self.lessons = 0
        """How often the secrets that it seeks have changed."""
        self._variables = -1
        self._masks: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self.stand_ins: list[str] = []
        """The masks whose real value a replay never saw."""

    def suspects(self, line: bytes) -> bool:
        """Say quickly whether a line of JSON may hold a secret."""
        if len(_VARIABLES) != self._variables:
            self.read_environment()
        if self._own_patterns:  # which may match anything
            return True
        folded = line.translate(_FOLD)
        if self._own_fields and any(field in line.lower() for field in self._own_fields):
            return True
        if (hits := _WORDS.find(folded)) and _WORDS.confirm(line, hits):
            return True
        # `find` is much quicker than `in`, which first tries its operand as a number.
        if folded.find(_LONG_NUMBER) >= 0 and _CARDS.confirm(line, _CARDS.find(folded, True)):
            return True
        return bool(self._find_known and self._find_known(line))

    def read_environment(self) -> dict[str, str]:
        """Return the secret-named variables, whose values are masked from now on."""
        self._variables = len(_VARIABLES)
        found = {
            name: value
            for name, value in os.environ.copy().items()
            if secrets.names_secret_variable(name, value) and value.isprintable()
        }
        if found != self._from_environment:
            self._from_environment = found
            self._index()
        return found

    def mask(self, tree: Any, name: str = "") -> Any:
        """Return a tree with its secrets masked. `name` is the field that holds it."""
        lessons = self.lessons
        masked = self._field(name, tree, False)
        # A secret may also stand earlier in the tree than the field that gave it away.
        return masked if lessons == self.lessons else self._field(name, tree, False)

    def mask_text(self, text: str) -> str:
        parts: list[str] = []
        done = 0
        for start, end in self.find(text):
            parts += text[done:start], self.mask_of(text[start:end])
            done = end
        return "".join(parts) + text[done:]

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each secret in a text that is not masked yet, in order."""
        spans = sorted(self._spans(text), key=lambda span: (span[0], -span[1]))
        masks = [match.span() for match in MASK.finditer(text)] if spans else []
        done = 0
        for start, end in spans:
            start = max(start, done)  # of two that overlap, the second's tail is still secret
            if start < end and not any(start < to and since < end for since, to in masks):
                yield start, end
                done = end

    def mask_of(self, secret: str, form: str | None = None) -> str:
        if secret in self._masks:
            return self._masks[secret]
        digest = hmac.digest(self._key(), secret.encode(), "sha256").hex()[:12]
        mask = f"[masked:{form or _form(secret)}/{len(secret)}:{digest}]"
        self._remember(secret, mask, seek=secrets.looks_generated(secret))
        return mask

    def mask_of_part(self, secret: str, start: int, end: int) -> str:
        """Return what stands for a slice of a secret. A prefix that names its form stays."""
        mask = self.mask_of(secret)
        if end - start == len(secret):
            return mask
        form = _form(secret)
        since = max(start, len(form) if form in secrets.KEY_SHAPES else 0)
        return secret[start : min(since, end)] + f"{mask[:-1]}@{since}-{end}]" * (since < end)

    def undecided_from(self, text: str, latest: int) -> int:
        """Return where a secret may begin that a text, if it goes on, has not finished.

        `latest` is how much of the text came last.
        """
        size = len(text)
        starts = [start for start, end in self.find(text + secrets.COMPLETION) if end > size]
        if beginning := secrets.BEGINNING.search(text, max(0, size - 64)):
            starts.append(beginning.start())
        for known in self._known():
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
        return any(known != start and known.startswith(start) for known in self._known())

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
        mask = f"[masked:{match[1]}/{match[2]}:{match[3]}]"
        if mask not in self._originals:
            for secret in self.read_environment().values():
                self.mask_of(secret)
        if mask not in self._originals:
            stand_in = _stand_in(match[1], int(match[2]), match[3])
            self._remember(stand_in, mask, seek=len(stand_in) >= 6)
            self.stand_ins.append(mask)
        original = self._originals[mask]
        return original[int(match[4]) : int(match[5])] if match[4] else original

    def _remember(self, secret: str, mask: str, seek: bool) -> None:
        if len(self._masks) >= _REMEMBERED:
            oldest = next(iter(self._masks))
            self._originals.pop(self._masks.pop(oldest), None)
            self._learnt.pop(oldest, None)
        self._masks[secret], self._originals[mask] = mask, secret
        if seek:
            self._learnt[secret] = None
            self._index()

    def _known(self) -> list[str]:
        return [*self._from_environment.values(), *self._learnt]

    def _index(self) -> None:
        self.lessons += 1
        # The longest stretch that JSON does not escape is enough to raise suspicion.
        stretches = (max(re.split(r'["\\\x00-\x1f]', known), key=len) for known in self._known())
        patterns = [stretch[:64].encode() for stretch in stretches if stretch]
        self._find_known = BytesAhoCorasick(patterns).find_matches_as_indexes if patterns else None

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for pattern in self._own_patterns:
            yield from (match.span() for match in pattern.finditer(text))
        if len(text) < 6 or not self.suspects(f' {text}"'.encode(errors="replace")):
            return
        yield from secrets.secrets_in(text)
        for known in self._known():
            at = text.find(known)
            while at >= 0:
                yield at, at + len(known)
                at = text.find(known, at + len(known))

    def _field(self, name: str, tree: Any, within_secret: bool) -> Any:
        secret = (within_secret and name not in _LABELS) or secrets.names_secret(name, tree)
        if self._own_fields and name.rpartition(".")[2].lower().encode() in self._own_fields:
            secret = within_secret = True
        if type(tree) is str:
            if secret and tree and not MASK.search(tree):
                scheme = re.match(r"(Bearer |Basic )?", tree, re.I)
                prefix = scheme[0] if scheme else ""
                return prefix + self.mask_of(tree[len(prefix) :])
            return self.mask_text(tree)
        if type(tree) is int:
            hidden = secret and (self._own_fields or not within_secret) and tree >= 100
            if hidden or (secrets.names_card(name) and secrets.is_card(str(tree))):
                return self.mask_of(str(tree), "int")
        elif type(tree) in (list, dict) and not secret and not self.suspects(orjson.dumps(tree)):
            return tree
        elif type(tree) is list:
            return self._list(name, tree, secret)
        elif type(tree) is dict:
            if TAG in tree:
                return self._tagged(name, tree, within_secret)
            return {self.mask_text(key): self._field(key, v, secret) for key, v in tree.items()}
        return tree

    def _list(self, name: str, items: list[Any], within_secret: bool) -> list[Any]:
        masked, label = [], name
        for item in items:
            masked.append(self._field(label, item, within_secret))
            # An item names the next in a (header, value) pair, and after a command's option.
            names_next = type(item) is str and (
                (item.startswith("--") and "=" not in item)
                or (len(items) == 2 and " " not in item and secrets.names_secret(item))
            )
            label = item if names_next else name
        return masked

    def _tagged(self, name: str, node: dict[str, Any], within_secret: bool) -> Any:
        if node[TAG] in ("piece", "state", "cut", "int"):
            return node
        masked = {
            key: self._field("", item, False) if key not in (TAG, "class", "value") else item
            for key, item in node.items()
        }
        holder = "secret" if node[TAG] == "secret" else name
        return masked | {"value": self._field(holder, node.get("value"), within_secret)}


def _configured() -> tuple[list[bytes], list[re.Pattern[str]]]:
    """Return the field names and the patterns that `[tool.agtrace]` adds."""
    try:
        file = pyproject.nearest()
        table = pyproject.read_table(file) if file else {}
        fields, patterns = (_listed(table.get(key, ())) for key in _SETTINGS)
        return [name.lower().encode() for name in fields], list(map(re.compile, patterns))
    except (AgtraceError, OSError, re.error, TypeError, AttributeError) as error:
        faults.warn_of(f"the project's own secrets cannot be masked: {error}")
        return [], []


def _listed(setting: Any) -> list[str]:
    return [setting] if isinstance(setting, str) else list(setting)


def _form(secret: str) -> str:
    if secrets.is_card(secret):
        return "card"
    if secret.isascii() and secret.isdigit():
        return "digits"
    return next((prefix for prefix in secrets.KEY_SHAPES if secret.startswith(prefix)), "text")


def _stand_in(form: str, length: int, digest: str) -> str:
    """Return a made-up value of the same form and length, the same for the same mask."""
    if form not in ("card", "digits", "int"):
        prefix = "" if form == "text" else form
        return (prefix + digest * (length // len(digest) + 1))[:length]
    digits = ("4" + str(int(digest, 16)) * length)[:length]
    if form != "card":
        return digits
    body = digits[: 15 if length == 19 else length - 1]
    card = body + str(-secrets.luhn_sum([*map(int, body), 0]) % 10)
    return " ".join(re.findall(r"\d{4}", card)) if length == 19 else card
