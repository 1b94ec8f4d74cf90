"""What counts as a secret: its name, its shape, or the label before it in a text."""

import re
from functools import lru_cache
from string import ascii_uppercase, digits

MASK = re.compile(r"\[masked:([\w-]+?)/(\d{1,6}):([0-9a-f]{12})(?:@(\d+)-(\d+))?\]")
"""What a secret is stored as: its form, its length, a keyed digest, and for a part its bounds."""

_NAMES = frozenset({
    "apikey", "authorization", "cookie", "cookies", "credential", "credentials", "cvc", "cvv",
    "passphrase", "passwd", "password", "passwords", "pwd", "secret", "secrets", "token",
})  # fmt: skip
KEY_KINDS = (
    "access", "account", "api", "app", "auth", "client", "encryption", "license", "master",
    "private", "secret", "service", "session", "signing", "subscription",
    "anthropic", "azure", "cohere", "gemini", "groq", "mistral", "openai", "sendgrid", "stripe",
)  # fmt: skip
_PASS_KINDS = frozenset({
    "admin", "auth", "database", "db", "email", "ftp", "login", "mail", "mysql", "pg", "proxy",
    "redis", "root", "smtp", "user",
})  # fmt: skip
QUALIFIER = r"(?:[_-]?(?:value|string|hash)|(?<=key)_base)"
"""What may follow the name of a secret, and leave it one."""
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
    r"://(?:[^\s/:@]{0,256}:([^\s/]{1,256})@|([A-Za-z0-9_-]{20,256})@"
    r"|hooks\.slack\.com/\w+/\w+/\w+/(\w{16,})|api\.telegram\.org/(?:file/)?bot\d+:([\w-]{30,})"
    r"|discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,}))"
)
"""A password, a token that stands as the user, and the paths that are a webhook's only key."""
AFTER_A_USER = r"""(?<= )-(?:u|-user) \\?["']?[^\s:"']{1,256}:([^\s"'\\]{6,256})"""
ENCODED = r"[\d=]|[a-z][A-Z]"
"""What tells the credential after "Basic" from an ordinary word."""

_CARD = re.compile(CARD)
_KEY = re.compile(rf"{_START}(?:{'|'.join(map(''.join, KEY_SHAPES.items()))})")
_KEY_PREFIX = re.compile("|".join(KEY_SHAPES))
_WORDS_ONLY = re.compile(r"[a-z-]+")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)"
)
_IN_A_URL = re.compile(IN_A_URL)
_AFTER_A_USER = re.compile(AFTER_A_USER)
_URL_KEY = re.compile(
    r"(?:(?<=[?&])(?:key|sig|signature)|(?<=[?&]x-amz-)signature)=([^\s&\"'\\]{12,})", re.I
)
_SCHEME = re.compile(r"\b(?:Bearer|Basic) +([\w.~+/=-]{8,})", re.I)
_ENCODED = re.compile(ENCODED)
_ASSIGNED = re.compile(
    rf"""(?P<name>(?:{"|".join(sorted(_NAMES | {"key", "pass"}))})\d?{QUALIFIER}?)"""
    r"""\\?["']?\]?\**"""
    r"""(?P<sign>[ ]*(?:=(?!=)>?|:)|[ ]+is[ ]|>|,?\s+"?value"?:|,"value":|[ ])(?:\*\*[ ])?[ ]*"""
    r"""(?:b?(?P<quote>\\?["'])(?P<quoted>.{1,2048}?)(?P=quote)"""
    r"""|(?:(?:Bearer|Basic|Token|Api-?Key|Bot)[ ])?(?P<bare>[^\s"'\\&,;)}<>]+))""",
    re.I,
)
_CODE = re.compile(
    r"""[A-Za-z_.]+(?:[(\[](?![^\s"']*\d)|\[[\d:-]+\])|(?:self|cls|os|args|settings|config)\.\w"""
    r"""|[frb]\\?["']|\.\.\.|[(\[{](?!\S)|await |\$(?:[{(]|[A-Z_]+\b)|\{\{"""
    r"""|(?:\{|[a-z_]+\.)[a-z_.]*(?:key|token|secret|password)\b"""
)
"""The start of a call, a type or a template: where a program says how to get a secret."""
_MIXED = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])")
_OPENED_BY = {" ": "-", ">": "<"}
"""What a name must follow, for these to mean that its value comes: an option, or an element."""
_QUALIFIED = re.compile(f"(?<=.){QUALIFIER}$", re.I)
_NAME_BACKWARDS = re.compile(r"[\w-]*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LONGEST_NAME = 80
_DIGITS = bytes.maketrans(b"0123456789", bytes(range(10)))
_DOUBLED = bytes.maketrans(b"0123456789", bytes((0, 2, 4, 6, 8, 1, 3, 5, 7, 9)))

COMPLETION = "A1" * 20 + ".A1A1A1A1.A1A1@\\\"\\'"
"""Makes a whole secret of any that has begun with its label or its prefix."""
_BEGINNING = re.compile(
    rf"(?:{_START}[2-6](?:\d{{0,18}}|\d{{3}}(?:[ -]\d{{0,6}}){{1,3}})[.-]?"
    r"|-{1,5}|-----B[A-Z ]*-*)\Z"
)
_OF_A_BEGINNING = f"{ascii_uppercase}{digits} .-"

Span = tuple[int, int]


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """Return the words of a name, after two empty ones."""
    return "", "", *map(str.lower, _WORD.findall(name))


@lru_cache(maxsize=4096)
def _last_words(name: str) -> tuple[str, ...]:
    return _words(_QUALIFIED.sub("", name))[-2:]


def names_secret(name: str, value: object = None) -> bool:
    """Say whether a field of this name holds a secret. `max_tokens` and `author` do not."""
    before, last = _last_words(name[-_LONGEST_NAME:])
    if last in ("key", "keys", "tokens"):
        return before in KEY_KINDS
    if last == "auth":  # as often the name of a method as a user and a password
        return not isinstance(value, str) or looks_generated(value)
    if last == "token":
        # On its own, a token is as often a word of a model's output.
        return before not in _HARMLESS_TOKENS if before else looks_generated(value)
    if last == "pwd" and isinstance(value, str):
        return not value.startswith("/")
    if last == "pass":  # also a verdict, or one go through a text
        return before in _PASS_KINDS if before else _looks_random(value, 6)
    return last in _NAMES or last.endswith("password")


def may_name_secret(name: str) -> bool:
    """Say whether a field of this name holds a secret for some value."""
    return names_secret(name, COMPLETION)


def names_secret_variable(name: str, value: str) -> bool:
    named = names_secret(name, value) or _words(name)[-1] in ("key", "pass", "pat")
    return named and len(value) >= 8 and not value.startswith(("/", "./", "~/"))


def names_card(name: str) -> bool:
    return not {"card", "cc", "pan"}.isdisjoint(_words(name[-_LONGEST_NAME:]))


def looks_generated(value: object) -> bool:
    """Say whether a value is no ordinary word or number, so that it can be sought in any text."""
    if not isinstance(value, str) or len(value) < 6 or " " in value:
        return False
    word = value.rstrip(".!?")
    return len(value) >= 16 or not (word.isalpha() or word.isdigit())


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


# Each of these returns the secret that a text shows from one position on, if there is one.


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


def user_password_at(text: str, at: int) -> Span | None:
    match = _AFTER_A_USER.match(text, at)
    return match.span(1) if match and _looks_random(match[1], 6) else None


def scheme_at(text: str, at: int) -> Span | None:
    match = _SCHEME.match(text, at)
    return match.span(1) if match and _ENCODED.search(match[1]) else None


def labelled_at(text: str, at: int) -> Span | None:
    if match := _URL_KEY.match(text, at):
        return match.span(1)
    if not (match := _ASSIGNED.match(text, at)):
        return None
    lead = _NAME_BACKWARDS.match(text[max(0, at - 40) : at][::-1])
    begins = at - (lead.end() if lead else 0)
    name, sign = text[begins : match.end("name")], match["sign"].strip() or " "
    if name.lower() == "key":  # as in "the API key is ..."
        name = text[max(0, at - 16) : match.end("name")]
    group = "quoted" if match["quoted"] else "bare"
    value, (start, end) = match[group], match.span(group)
    if group == "bare" and (_CODE.match(text, start) or name.lower().endswith(value.lower())):
        return None
    if sign in _OPENED_BY:
        is_opened = _OPENED_BY[sign] in text[max(0, begins - 1) : begins + 1]
        found = is_opened and names_secret(name, value) and _looks_random(value, 6)
        return (start, end) if found else None
    if not names_secret(name, value):
        is_variable = sign == "=" and name.isupper() and names_secret_variable(name, value)
        return (start, end) if is_variable and _looks_random(value, 16) else None
    if group == "quoted" or (sign == "=" and value not in ("None", "True", "False")):
        return start, end
    return (start, start + len(value.rstrip(".!?"))) if looks_generated(value) else None


def _looks_random(value: object, least: int) -> bool:
    """Unlike `looks_generated`, this takes no placeholder such as `YOUR_KEY` or `$TOKEN`."""
    text = value if isinstance(value, str) and looks_generated(value) else ""
    return len(text) >= least and bool(_MIXED.match(text))
