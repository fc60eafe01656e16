"""Gives unquoted values their types: those of YAML 1.2, except where a hypothesis file holds text."""

import json
import math
import re
from collections.abc import Callable

from heldout_prereg.spec.document import KeyPath, Node

Complaint = Callable[[KeyPath, str], object]

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_INTEGER = re.compile(rf"[-+]?{_DIGITS}")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]+|0o[0-7]+")
_FLOAT = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.inf|\.nan", re.IGNORECASE)
# A version such as 3.10 or 2024.10, a commit such as 4821e07, a code such as 0x1F or 2024_01.
_MAY_BE_A_NAME = re.compile(
    r"[0-9]+\.[0-9]+0|(?=.{6})[0-9]+[eE][0-9]+|0[xo].*|[0-9]{21,}|(?![0-9]{1,3}(?:_[0-9]{3})+$)[0-9_]+"
)
_SMALL_NUMBER = re.compile(r".*[eE]-[0-9]+|-?0\.0000[0-9]*[1-9]")
_MAX_NUMBER_LENGTH = 200


def typed(node: Node, path: KeyPath, refuse: Complaint, warn: Complaint, respelt: Complaint) -> object:
    """The plain data under `node`, which stands at `path`.

    `respelt` hears of parameters whose new spelling matters only where they are passed as text.
    """
    ears = (refuse, warn, respelt)
    if isinstance(node.value, dict):
        return {key: typed(member, (*path, key), *ears) for key, member in node.value.items()}
    if isinstance(node.value, list):
        return [typed(member, (*path, index), *ears) for index, member in enumerate(node.value)]
    if node.plain and path == ("aim",) and node.value in ("null", "~"):
        return None
    if node.cut_at_number and (path[:1] in (("title",), ("aim",), ("limits",)) or path[-1:] == ("claim",)):
        warn(path, "the text ends at the #, which begins a comment: quote it to keep the rest")
    if not node.plain or (node.value and _holds_text(path, node.value)):
        return node.value
    if not node.value and _is_parameter(path):
        warn(path, "is blank, and so null: give it a value, or write null; quote text that begins with #")
    try:
        value = _scalar(node.value)
    except ValueError as error:
        return refuse(path, str(error))
    if doubt := _doubt(node.value):
        warn(path, doubt)
    elif _is_parameter(path) and (spelling := _other_spelling(node.value, value)):
        cause = f"{node.value} reaches the program as {spelling}: write that, or quote it to keep it as typed"
        (warn if _MAY_BE_A_NAME.fullmatch(node.value) else respelt)(path, cause)
    return value


def _is_parameter(path: KeyPath) -> bool:
    match path:
        case ("defaults", _, *_) | ("arms" | "scenarios" | "sweeps", _, _, *_):
            return True
    return False


def _holds_text(path: KeyPath, text: str) -> bool:
    match path:
        case ("title" | "aim" | "limits" | "baseline", *_) | ("runner", "argv" | "files", *_):
            return True
        case ("hypotheses", _, key, *_):
            return key != "criterion"
        case ("metrics", _, "label" | "unit"):
            return True
        case ("seeds", "design"):
            return "," in text
    return False


def _scalar(text: str) -> object:
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a finite number")
    if not (_FLOAT.fullmatch(text) or _OTHER_BASE.fullmatch(text)):
        return text
    if len(text) > _MAX_NUMBER_LENGTH:
        raise ValueError(f"the limit for a number is {_MAX_NUMBER_LENGTH} digits; quote it if it is text")
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    if _INTEGER.fullmatch(text):
        return int(text)
    if math.isinf(float(text)):
        raise ValueError(f"{text} is not a finite number; quote it if it is text")
    return float(text)


def _other_spelling(typed: str, value: object) -> str | None:
    """How a program is given the value, if not as it was typed. Nobody means 1e-3 or 0.00001 as a name."""
    if isinstance(value, str) or not typed or _SMALL_NUMBER.fullmatch(typed):
        return None
    spelling = json.dumps(value)
    return spelling if spelling != typed else None


def _doubt(text: str) -> str | None:
    """Spellings that other YAML readers, or other countries, read another way."""
    if text.lower() in ("yes", "no", "on", "off"):
        return f"{text} is read as text: write true or false for a switch, or quote it"
    if re.fullmatch(r"[-+]?0[0-9]{1,20}", text):
        return f"{text} is read as the number {int(text)}: drop the leading zero, or quote it"
    if text == "None":
        return "None is read as text: write null for no value, or quote it"
    if re.fullmatch(r"[-+−–]?[0-9][0-9.,]{0,40}", text) and re.search("[,−–]", text):
        return f"{text} is read as text: write a number as in -1000.5, or quote it"
    return None
