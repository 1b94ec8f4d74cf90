"""Secrets that their shape gives away: well-known keys, card numbers, private keys, parts of URLs.

Each function named `..._at` returns the secret that a text shows from one position on, if any.
"""

import re
from string import ascii_uppercase, digits

Span = tuple[int, int]

KEY_SHAPES = {
    "sk-": r"[\w-]{16,}",
    "sk_live_": r"\w{10,}",
    "sk_test_": r"\w{10,}",
    "rk_live_": r"\w{10,}",
    "whsec_": r"\w{16,}",
    "AKIA": r"[A-Z0-9]{16}",
    "ASIA": r"[A-Z0-9]{16}",
    "AIza": r"[\w-]{30,}",
    "github_pat_": r"\w{20,}",
    "glpat-": r"[\w-]{16,}",
    "gsk_": r"\w{20,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "lsv2_": r"\w{20,}",
    "npm_": r"[A-Za-z0-9]{30,}",
    "pypi-": r"[\w-]{40,}",
    "tvly-": r"[\w-]{20,}",
    "xai-": r"[A-Za-z0-9]{30,}",
    "csk-": r"[a-z0-9]{30,}",
    "dop_v1_": r"\w{40,}",
    "GOCSPX-": r"[\w-]{20,}",
    "ntn_": r"[A-Za-z0-9]{30,}",
    "nvapi-": r"[\w-]{30,}",
    "pcsk_": r"\w{30,}",
    "pplx-": r"[A-Za-z0-9]{30,}",
    "r8_": r"[A-Za-z0-9]{30,}",
    "shpat_": r"[A-Za-z0-9]{30,}",
    "xapp-": r"\d-[\w-]{20,}",
    "ATATT": r"[\w=-]{30,}",
    "dapi": r"[0-9a-f]{32}",
    "e2b_": r"[0-9a-f]{40}",
    "fc-": r"[0-9a-f]{32}\b",
    "hvs": r"\.[\w-]{24,}",
    "jina_": r"(?=\S*\d)[\w-]{30,}",
    "lin_api_": r"[A-Za-z0-9]{30,}",
    "sb_secret_": r"[\w-]{20,}",
    "ya29": r"\.[\w.-]{30,}[\w-]",
    "eyJ": r"[\w-]{8,}\.[\w-]{8,}\.[\w-]{4,}",
    **{f"gh{kind}_": r"[A-Za-z0-9]{20,}" for kind in "oprsu"},
    **{f"xox{kind}-": r"[\w-]{10,}" for kind in "abprs"},
}

# JSON inside text spells a line break as a backslash and a letter.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_NUMBER = r"[2-6](?:\d{13,18}|\d{3}[ -]\d{4}[ -]\d{4}[ -]\d{4}|\d{3}[ -]\d{6}[ -]\d{4,5})"
CARD = rf"{_START}(?<!\d[.-]){_NUMBER}(?![A-Za-z0-9]|[.-]\d)"
IN_A_URL = (
    r"://(?:[^\s/:@]{0,256}+:([^\s/]{1,256})@|([A-Za-z0-9_-]{20,256}+)@"
    r"|hooks\.slack\.com/\w+/\w+/\w+/(\w{16,})|api\.telegram\.org/(?:file/)?bot\d+:([\w-]{30,})"
    r"|discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,}))"
)
"""A password, a token that stands as the user, and the paths that are a webhook's only key."""
ENCODED = r"[\d=]|[a-z][A-Z]"
"""What tells the credential after "Basic" from an ordinary word."""

_CARD = re.compile(CARD)
_KEY = re.compile(rf"{_START}(?:{'|'.join(map(''.join, KEY_SHAPES.items()))})")
_KEY_PREFIX = re.compile("|".join(KEY_SHAPES))
_WORDS_ONLY = re.compile(r"[a-z-]+")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN ([A-Z ]*PRIVATE KEY(?: BLOCK)?)-----(?s:.*?)(?:-----END \1-----|$)"
)
_IN_A_URL = re.compile(IN_A_URL)
_SCHEME = re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})", re.I)
_ENCODED = re.compile(ENCODED)
_DIGITS = bytes.maketrans(b"0123456789", bytes(range(10)))
_DOUBLED = bytes.maketrans(b"0123456789", bytes((0, 2, 4, 6, 8, 1, 3, 5, 7, 9)))

COMPLETION = "A1" * 20 + ".A1A1A1A1.A1A1@\\\"\\'"
"""Makes a whole secret of any that has begun with its label or its prefix."""
_BEGINNING = re.compile(
    rf"(?:{_START}[2-6](?:\d{{0,18}}|\d{{3}}(?:[ -]\d{{0,6}}){{1,3}})[.-]?"
    r"|-{1,5}|-----B[A-Z ]*-*)\Z"
)
_OF_A_BEGINNING = f"{ascii_uppercase}{digits} .-"


def card_at(text: str, at: int) -> Span | None:
    match = _CARD.match(text, at)
    return match.span() if match and luhn_sum(match[0].encode()) % 10 == 0 else None


def key_at(text: str, at: int) -> Span | None:
    match = _KEY.match(text, at)
    # "sk-learn-based-classifier" is no key.
    return match.span() if match and not _WORDS_ONLY.fullmatch(match[0]) else None


def private_key_at(text: str, at: int) -> Span | None:
    return match.span() if (match := _PRIVATE_KEY.match(text, at)) else None


def url_secret_at(text: str, at: int) -> Span | None:
    return match.span(match.lastindex or 0) if (match := _IN_A_URL.match(text, at)) else None


def scheme_at(text: str, at: int) -> Span | None:
    match = _SCHEME.match(text, at)
    return match.span(1) if match and _ENCODED.search(match[1]) else None


def is_card(text: str) -> bool:
    return card_at(text, 0) == (0, len(text))


def luhn_sum(number: bytes) -> int:
    bare = number.translate(None, b" -")
    return sum(bare[::-2].translate(_DIGITS) + bare[-2::-2].translate(_DOUBLED))


def prefix_of(text: str) -> str:
    """Return the well-known prefix that a key begins with, if any."""
    return match[0] if (match := _KEY_PREFIX.match(text)) else ""


def beginning_in(text: str) -> list[int]:
    """Return where a text ends in the start of a card or a private key, if it does."""
    match = _BEGINNING.search(text, max(len(text) - 64, len(text.rstrip(_OF_A_BEGINNING))))
    return [match.start()] if match else []
