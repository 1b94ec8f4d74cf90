"""The keyed mask that stands for a secret, and what a replay puts in its place."""

import hmac
import re
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property

from agtrace.tracer.secrets.shapes import is_card, luhn_sum, prefix_of

_REMEMBERED = 512
"""No more than `Known` keeps, so that a secret that it has forgotten is learnt again."""


class Masks:
    """Pairs the latest secrets with their masks."""

    def __init__(self, key: Callable[[], bytes]) -> None:
        self._key = key
        self.by_secret: OrderedDict[str, str] = OrderedDict()
        self.originals: dict[str, str] = {}

    @cached_property
    def _keyed(self) -> hmac.HMAC:
        # Making a key makes the store, so this waits until one is needed.
        return hmac.new(self._key(), digestmod="sha256")

    def make(self, secret: str, form: str | None = None) -> str:
        digest = self._keyed.copy()
        digest.update(secret.encode())
        mask = f"[masked:{form or _form(secret)}/{len(secret)}:{digest.hexdigest()[:12]}]"
        self.pair(secret, mask)
        return mask

    def pair(self, secret: str, mask: str) -> None:
        if len(self.by_secret) >= _REMEMBERED:
            self.originals.pop(self.by_secret.popitem(last=False)[1], None)
        self.by_secret[secret], self.originals[mask] = mask, secret


def _form(secret: str) -> str:
    if prefix := prefix_of(secret):
        return prefix
    if is_card(secret):
        return "card"
    return "digits" if secret.isascii() and secret.isdigit() else "text"


def stand_in(form: str, length: int, digest: str) -> str:
    """Return a made-up value of the same form and length, the same for the same mask."""
    if form not in ("card", "digits", "int"):
        prefix = "" if form == "text" else form
        return (prefix + digest * (length // len(digest) + 1))[:length]
    digits = ("4" + str(int(digest, 16)) * length)[:length]
    if form != "card":
        return digits
    body = digits[: 15 if length == 19 else length - 1]
    card = body + str(-luhn_sum(f"{body}0".encode()) % 10)
    return " ".join(re.findall(r"\d{4}", card)) if length == 19 else card
