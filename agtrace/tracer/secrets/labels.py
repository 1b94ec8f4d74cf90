"""Secrets that the label before them in a text gives away, as in `API_KEY=...`."""

import re

from agtrace.tracer.secrets.names import (
    NAMES,
    QUALIFIER,
    looks_generated,
    looks_random,
    looks_scrambled,
    names_secret,
    names_secret_variable,
)
from agtrace.tracer.secrets.shapes import Span

ANNOUNCING = (
    r"""(?: for [\w.@-]+)?(?: is|:)?(?:\s|\\[nr]|[|>]|\\?" value=)++\\?["']?"""
    r"""(?=[^\s"]{0,64}?\d)([^\s"'\\|,;<>()]{8,})"""
)
"""What may lie between a name and a secret that only its own look confirms, and that secret."""

_NAME = rf"""(?P<name>(?:{"|".join(sorted(NAMES | {"key", "pass"}))})\d?{QUALIFIER}?)"""
_ANNOUNCED = re.compile(_NAME + ANNOUNCING, re.I)
_URL_KEY = re.compile(
    r"(?:(?<=[?&])(?:key|sig|signature)|(?<=[?&]x-amz-)signature)=([^\s&\"'\\]{12,})", re.I
)
_ASSIGNED = re.compile(
    rf"""{_NAME}\\?["']?\]?\**"""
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
_OPENED_BY = {" ": "-", ">": "<"}
"""What a name must follow, for these to mean that its value comes: an option, or an element."""
_NAME_BACKWARDS = re.compile(r"[\w-]*")


def labelled_at(text: str, at: int) -> Span | None:
    if match := _URL_KEY.match(text, at):
        return match.span(1)
    return _assigned_at(text, at) or _announced_at(text, at)


def _whole_name(match: re.Match[str]) -> tuple[int, str]:
    """Return where the name that a match ends begins, and that name."""
    text, at = match.string, match.start()
    lead = _NAME_BACKWARDS.match(text[max(0, at - 40) : at][::-1])
    begins = at - (lead.end() if lead else 0)
    name = text[begins : match.end("name")]
    if name.lower() == "key":  # as in "the API key is ..."
        name = text[max(0, at - 16) : match.end("name")]
    return begins, name


def _announced_at(text: str, at: int) -> Span | None:
    """Find a secret in prose, SQL, a table or on the next line: `use password Zq7vX2mK`."""
    if not (match := _ANNOUNCED.match(text, at)):
        return None
    (_, name), value = _whole_name(match), match[2].rstrip(".!?")
    least = 8 if match["name"].lower().startswith("pass") else 16
    is_name = value.lower().endswith(match["name"].lower())  # as in a list of classes
    is_secret = not is_name and names_secret(name, value) and looks_scrambled(value, least)
    return (match.start(2), match.start(2) + len(value)) if is_secret else None


def _assigned_at(text: str, at: int) -> Span | None:
    if not (match := _ASSIGNED.match(text, at)):
        return None
    (begins, name), sign = _whole_name(match), match["sign"].strip() or " "
    group = "quoted" if match["quoted"] else "bare"
    value, (start, end) = match[group], match.span(group)
    if group == "bare" and (_CODE.match(text, start) or name.lower().endswith(value.lower())):
        return None
    if sign in _OPENED_BY:
        is_opened = _OPENED_BY[sign] in text[max(0, begins - 1) : begins + 1]
        found = is_opened and names_secret(name, value) and looks_random(value, 6)
        return (start, end) if found else None
    if not names_secret(name, value):
        is_variable = sign == "=" and name.isupper() and names_secret_variable(name, value)
        return (start, end) if is_variable and looks_random(value, 16) else None
    if group == "quoted" or (sign == "=" and value not in ("None", "True", "False")):
        return start, end
    return (start, start + len(value.rstrip(".!?"))) if looks_generated(value) else None
