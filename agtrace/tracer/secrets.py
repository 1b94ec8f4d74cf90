"""What counts as a secret: names, shapes, and the quick signs that one may be near."""

import re
from collections.abc import Iterator
from functools import lru_cache

MASK = re.compile(r"\[masked:([\w-]+?)/(\d{1,6}):([0-9a-f]{12})(?:@(\d+)-(\d+))?\]")
"""What a secret is stored as: its form, its length, a keyed digest, and for a part its bounds."""

_NAMES = frozenset({
    "apikey", "authorization", "cookie", "cookies", "credential", "credentials", "cvc", "cvv",
    "passphrase", "passwd", "password", "passwords", "pwd", "secret", "secrets", "token",
})  # fmt: skip
_KEY_KINDS = (
    "access", "account", "api", "app", "auth", "client", "encryption", "license", "master",
    "private", "secret", "service", "session", "signing", "subscription",
)  # fmt: skip
_HARMLESS_TOKENS = frozenset({
    "bos", "cancel", "cancellation", "continuation", "eos", "first", "last", "max", "next", "pad",
    "page", "pagination", "per", "stop", "sync", "unk",
})  # fmt: skip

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
    "eyJ": r"[\w-]{8,}\.[\w-]{8,}\.[\w-]{4,}",
    **{f"gh{kind}_": r"[A-Za-z0-9]{20,}" for kind in "oprsu"},
    **{f"xox{kind}-": r"[\w-]{10,}" for kind in "abprs"},
}

# JSON inside text spells a line break as a backslash and a letter.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_CARD = r"[2-6](?:\d{13,18}|\d{3}[ -]\d{4}[ -]\d{4}[ -]\d{4}|\d{3}[ -]\d{6}[ -]\d{4,5})"
_ANY_NAME = "|".join(sorted(_NAMES | {"key"}))
_SHAPED = re.compile(
    rf"{_START}(?:{'|'.join(prefix + rest for prefix, rest in KEY_SHAPES.items())})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)"
)
_CARDS = re.compile(rf"{_START}(?<!\d[.-])(?=({_CARD})(?![A-Za-z0-9]|[.-]\d))")
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,256}:([^\s/]{1,256})@")
_URL_KEY = re.compile(r"[?&](?:key|sig|signature|x-amz-signature)=([^\s&\"'\\]{12,})", re.I)
_SCHEME = re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})", re.I)
_ASSIGNED = re.compile(
    rf"""({_ANY_NAME})\\?["']?\]?[ ]*(=|:|[ ]is[ ])[ ]*"""
    r"""(?:b?(\\?["'])(.{1,2048}?)\3|(?:Bearer[ ]|Basic[ ])?([^\s"'\\&,;)}<>]+))""",
    re.I,
)
_NAME_ENDING = re.compile(r"[\w-]*$")

COMPLETION = "A1" * 20 + ".A1A1A1A1.A1A1@\\\"\\'"
"""Makes a whole secret of any that has begun with its label or its prefix."""
BEGINNING = re.compile(
    rf"(?:{_START}[2-6](?:\d{{0,18}}|\d{{3}}(?:[ -]\d{{0,6}}){{1,3}})[.-]?"
    r"|-{1,5}|-----B[A-Z ]*-*)\Z"
)
"""The start of a card number or a private key, which no one ending completes."""

_LABEL_ENDS = rb"(?:\\?[\"']| *[:=]| is )"
_AFTER_A_KIND = "|".join(
    f"(?<={kind}{gap})" for kind in _KEY_KINDS for gap in ("", "[_ -]")
).encode()
WORD_SIGNS: dict[str, bytes] = {
    **dict.fromkeys(
        ("cookie", "credential", "cvc", "cvv", "passphrase", "passw", "pwd"),
        rb"[a-z]+" + _LABEL_ENDS,
    ),
    "auth": rb"auth(?:orization)?" + _LABEL_ENDS,
    "secret": rb"secrets?" + _LABEL_ENDS,
    "token": rb"(?:token|(?:" + _AFTER_A_KIND + rb")tokens)" + _LABEL_ENDS,
    "key": rb"(?<!\")(?:key=|(?:" + _AFTER_A_KIND + rb")keys?" + _LABEL_ENDS + rb")",
    **{prefix: (prefix + rest).encode() for prefix, rest in KEY_SHAPES.items()},
    **dict.fromkeys(("sig=", "signature=", "-----begin"), b""),
    **dict.fromkeys(("bearer ", "basic "), rb"\w+ +[\w.~+/=-]{8}"),
    **dict.fromkeys((" 0000 0", "-0000-0", " 000000 0", "-000000-0"), rb"[ -]\d{4,6}[ -]\d{4}"),
    "://": _URL_PASSWORD.pattern.encode(),
}
"""Text that every secret has near it (any digit stands for all), and what must follow from there
for a closer look to be worth its cost. Up to 64 signs can be sought with vector instructions."""

LONG_NUMBER = "0" * 14
CARD_SIGNS: dict[str, bytes] = {
    before + LONG_NUMBER: rb"\D+" + _CARD.encode() + rb"(?!\d)"
    for before in (" ", '"', "'", ":", "=", "(", "[", "#", "/", ",", ">", "-", "\\n", "\\t")
}
"""The same for card numbers written without gaps, which most long decimals would resemble."""


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[-80:]))


def names_secret(name: str, value: object = None) -> bool:
    """Say whether a field of this name holds a secret. `max_tokens` and `author` do not."""
    *_, before, last = "", "", *_words(name)
    if last in ("key", "keys", "tokens"):
        return before in _KEY_KINDS
    if last == "auth":  # as often the name of a method as a user and a password
        return not isinstance(value, str) or looks_generated(value)
    if last == "token":
        # On its own, a token is as often a word of a model's output.
        return before not in _HARMLESS_TOKENS if before else looks_generated(value)
    if last == "pwd" and isinstance(value, str):
        return not value.startswith("/")
    return last in _NAMES


def names_secret_variable(name: str, value: str) -> bool:
    named = names_secret(name, value) or _words(name)[-1:] in (("key",), ("pass",), ("pat",))
    return named and len(value) >= 8 and not value.startswith(("/", "./", "~/"))


def names_card(name: str) -> bool:
    return not {"card", "cc", "pan"}.isdisjoint(_words(name))


def looks_generated(value: object) -> bool:
    """Say whether a value is no ordinary word or number, so that it can be sought in any text."""
    if not isinstance(value, str) or len(value) < 6 or " " in value:
        return False
    word = value.rstrip(".!?")
    return len(value) >= 16 or not (word.isalpha() or word.isdigit())


def is_card(text: str) -> bool:
    if not re.fullmatch(_CARD, text):
        return False
    return luhn_sum([int(digit) for digit in text if digit.isdigit()]) % 10 == 0


def luhn_sum(digits: list[int]) -> int:
    return sum(digits[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])


def secrets_in(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each secret that a text shows by its shape or its label."""
    for match in _SHAPED.finditer(text):
        if not re.fullmatch(r"[a-z-]+", match[0]):  # "sk-learn-based-classifier" is no key
            yield match.span()
    yield from (match.span(1) for match in _CARDS.finditer(text) if is_card(match[1]))
    for pattern in (_URL_PASSWORD, _URL_KEY):
        yield from (match.span(1) for match in pattern.finditer(text))
    for match in _SCHEME.finditer(text):
        if re.search(r"[\d=]|[a-z][A-Z]", match[1]):
            yield match.span(1)
    for match in _ASSIGNED.finditer(text):
        label = _NAME_ENDING.search(text, max(0, match.start() - 40), match.end(1))
        name = label[0] if label else match[1]
        if name.lower() == "key":  # as in "the API key is ..."
            name = text[max(0, match.start() - 16) : match.end(1)]
        group = 4 if match[4] else 5
        certain = group == 4 or (match[2] == "=" and match[5] not in ("None", "True", "False"))
        if names_secret(name, match[group]) and (certain or looks_generated(match[group])):
            start, end = match.span(group)
            yield start, end if certain else start + len(match[group].rstrip(".!?"))
