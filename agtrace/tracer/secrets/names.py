"""Which names are those of secrets, and which values look like one."""

import re
from functools import lru_cache

NAMES = frozenset({
    "apikey", "authorization", "cookie", "cookies", "credential", "credentials", "cvc", "cvv",
    "jwt", "passcode", "passphrase", "passwd", "password", "passwords", "pwd", "secret", "secrets",
    "token",
})  # fmt: skip
KEY_KINDS = (
    "access", "account", "api", "app", "auth", "client", "encryption", "license", "master",
    "private", "secret", "service", "session", "signing", "subscription",
    "anthropic", "azure", "cohere", "gemini", "groq", "mistral", "openai", "sendgrid", "stripe",
)  # fmt: skip
_PASS_KINDS = frozenset({
    "admin", "auth", "database", "db", "email", "ftp", "login", "mail", "mysql", "pg", "proxy",
    "redis", "root", "smtp", "ssh", "user",
})  # fmt: skip
_HARMLESS_TOKENS = frozenset({
    "bos", "cancel", "cancellation", "continuation", "eos", "first", "last", "max", "next", "pad",
    "page", "pagination", "per", "stop", "sync", "unk",
})  # fmt: skip
QUALIFIER = r"(?:[_-]?(?:value|string|hash)|(?<=key)_base)"
"""What may follow the name of a secret, and leave it one."""
_QUALIFIED = re.compile(f"(?<=.){QUALIFIER}$", re.I)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_MIXED = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z])")
_SCRAMBLED = re.compile(
    r"(?![./~$]|\w+://|.*\.[a-z]{2,5}$)"
    r"(?:(?=.*\d[A-Za-z]+\d+[A-Za-z])|(?=.*\d[A-Za-z])(?=.*[a-z])(?=.*[A-Z]))"
)
_LONGEST_NAME = 80


def names_secret(name: str, value: object = None) -> bool:
    """Say whether a field of this name holds a secret. `max_tokens` and `author` do not."""
    before, last = _last_words(name[-_LONGEST_NAME:])
    if last in ("key", "keys", "tokens"):
        return before in KEY_KINDS
    if last in ("auth", "jwt"):  # as often the name of a method as a user and a password
        return not isinstance(value, str) or looks_generated(value)
    if last == "token":
        # On its own, a token is as often a word of a model's output.
        return before not in _HARMLESS_TOKENS if before else looks_generated(value)
    if last == "pwd" and isinstance(value, str):
        return not value.startswith("/")
    if last == "pass":  # also a verdict, or one go through a text
        return before in _PASS_KINDS if before else looks_random(value, 6)
    return last in NAMES or last.endswith("password")


def may_name_secret(name: str) -> bool:
    """Say whether a field of this name holds a secret for some value."""
    return names_secret(name, "A1" * 8)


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


def looks_random(value: object, least: int) -> bool:
    """Unlike `looks_generated`, this takes no placeholder such as `YOUR_KEY` or `$TOKEN`."""
    text = value if isinstance(value, str) and looks_generated(value) else ""
    return len(text) >= least and bool(_MIXED.match(text))


def looks_scrambled(value: str, least: int) -> bool:
    """Unlike `looks_random`, this takes no word with a number, such as `sha256`, and no path."""
    return len(value) >= least and bool(_SCRAMBLED.match(value))


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    """Return the words of a name, after two empty ones."""
    return "", "", *map(str.lower, _WORD.findall(name))


@lru_cache(maxsize=4096)
def _last_words(name: str) -> tuple[str, ...]:
    return _words(_QUALIFIED.sub("", name))[-2:]
