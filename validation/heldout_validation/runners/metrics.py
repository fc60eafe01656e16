"""From what a user's program answered to a run's metrics."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from heldout_prereg.spec.schema import Round
from heldout_validation.processes.process_group import RunFailed

Metrics = dict[str, float | None]

_NON_FINITE = r"[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?)"
NON_FINITE = re.compile(_NON_FINITE, re.IGNORECASE)
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
# A string, to be stepped over, or a non-finite value as printf and its relatives spell it.
_STRING_OR_NON_FINITE = re.compile(rf'("(?:[^"\\]|\\.)*+"?)|{_NON_FINITE}', re.IGNORECASE)
_NON_FINITE_WORD = re.compile(rf"(?<![^\W_]){_NON_FINITE}(?![^\W_])", re.IGNORECASE)
# What shows, to the left or right of some digits, that they are only part of a number.
_NUMBER_BEFORE = re.compile(r"(?:\d|\d\.?[eE][+-]?|(?<![.a-zA-Z])\.|(?<![\w-])[-−])\Z")
_NUMBER_AFTER = re.compile(r"\.?\d|[eE][+-]?\d")


def metrics_by_scenario(round: Round) -> dict[str, list[str]]:
    """The metrics that each scenario's runs must answer with: those that its hypotheses judge."""
    needed: dict[str, dict[str, None]] = {scenario: {} for scenario in round.scenarios}
    for hypothesis in round.hypotheses:
        for scenario in round.scenarios_of(hypothesis):
            needed[scenario][hypothesis.metric] = None
    return {scenario: list(names) for scenario, names in needed.items()}


def finite_or_none(number: float | str) -> float | None:
    try:
        value = float(number)
    except OverflowError:
        return None
    return value if math.isfinite(value) else None


def from_mapping(answer: Any, names: Sequence[str]) -> Metrics:
    if not isinstance(answer, Mapping):
        raise RunFailed(f"expected a mapping of metrics, got {_shorten(answer)}")
    for name in names:
        if name not in answer:
            raise RunFailed(f"the answer has no metric {name!r}; it has {_shorten(list(answer))}")
    return {name: _number(name, answer[name]) for name in names}


def from_last_line(output: str, names: Sequence[str]) -> Metrics:
    line = output.rstrip().rpartition("\n")[2]
    if not line:
        raise RunFailed("the program printed nothing; its last line should be a JSON object of metrics")
    try:
        # Were `nan` a syntax error, the run could be retried until it gave a number.
        answer = json.loads(_STRING_OR_NON_FINITE.sub(lambda match: match[1] or "null", line))
    except (ValueError, RecursionError):
        raise RunFailed(f"the last line of standard output is not a JSON object: {_shorten(line)}") from None
    return from_mapping(answer, names)


class PatternReader:
    """Reads each metric from the last match of its regular expression in a stream of text."""

    def __init__(self, patterns: Mapping[str, re.Pattern[str]]) -> None:
        self._patterns = patterns
        self._last: dict[str, tuple[str, re.Match[str]]] = {}

    def scan(self, text: str) -> None:
        # `([\d.]+)` would step over a final `nan` and take an earlier number. So the patterns also see
        # the text with such words disguised as numbers of the same length, whole and decimal.
        disguised = [_disguise(text, "0"), _disguise(text, "0.")] if _NON_FINITE_WORD.search(text) else []
        for name, pattern in self._patterns.items():
            matches = (match for version in (*disguised, text) for match in pattern.finditer(version))
            if last := max(matches, key=re.Match.start, default=None):
                self._last[name] = text, last

    def metrics(self) -> Metrics:
        return {name: self._value(name) for name in self._patterns}

    def _value(self, name: str) -> float | None:
        if name not in self._last:
            raise RunFailed(f"nothing in standard output matches the pattern of metric {name!r}")
        text, match = self._last[name]
        start, end = match.span(match.re.groups)
        if any(word.start() < end and start < word.end() for word in _NON_FINITE_WORD.finditer(text)):
            return None
        taken = text[start:end].strip()
        start = text.find(taken, start)
        if taken and _is_cut_short(text, start, start + len(taken), match):
            seen = _shorten(text[max(0, start - 10) : end + 10])
            raise RunFailed(f"the pattern of metric {name!r} takes only part of the number in {seen}")
        return _number(name, taken)


def _disguise(text: str, opening: str) -> str:
    return _NON_FINITE_WORD.sub(lambda word: opening.ljust(len(word[0]), "0"), text)


def _is_cut_short(text: str, start: int, end: int, match: re.Match[str]) -> bool:
    """Such as the 1.5 or the 05 of -1.5e-05. A comma joins digits, unless the pattern asks for one there."""
    before, after = text[max(0, start - 5) : start], text[end : end + 5]
    knows_commas = "," in match.re.pattern
    if not knows_commas or start == match.start():
        before = re.sub(r"(?<=\d),", ".", before)
    if not knows_commas or end == match.end():
        after = after.replace(",", ".")
    return bool(_NUMBER_BEFORE.search(before) or _NUMBER_AFTER.match(after))


def _number(name: str, value: Any) -> float | None:
    # JavaScript and Rust write a NaN as null.
    if value is None or (isinstance(value, str) and NON_FINITE.fullmatch(value)):
        return None
    if type(value) in (int, float) or (isinstance(value, str) and NUMBER.fullmatch(value)):
        return finite_or_none(value)
    raise RunFailed(f"metric {name!r} is {_shorten(value)}, which is not a number")


def _shorten(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 200 else f"{text[:200]}..."
