"""From what a user's program answered to a run's metrics."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from heldout_prereg.schema import Round
from heldout_validation.runners.slot import RunFailed

Metrics = dict[str, float | None]

_NON_FINITE = r"[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?)"
NON_FINITE = re.compile(_NON_FINITE, re.IGNORECASE)
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
# A string, to be stepped over, or a non-finite value as printf and its relatives spell it.
_STRING_OR_NON_FINITE = re.compile(rf'("(?:[^"\\]|\\.)*+"?)|{_NON_FINITE}', re.IGNORECASE)
_MORE_OF_A_NUMBER = re.compile(r"[.,]?\d|[eE][+-]?\d")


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
        self._matches: dict[str, re.Match[str]] = {}

    def scan(self, text: str) -> None:
        for name, pattern in self._patterns.items():
            for match in pattern.finditer(text):
                self._matches[name] = match

    def metrics(self) -> Metrics:
        return {name: self._value(name) for name in self._patterns}

    def _value(self, name: str) -> float | None:
        if name not in self._matches:
            raise RunFailed(f"nothing in standard output matches the pattern of metric {name!r}")
        match = self._matches[name]
        group = match.re.groups
        text, (start, end) = match.string, match.span(group)
        # Such as `([\d.]+)` on 1.5e-05, or on -1.5.
        if (end == match.end() and _MORE_OF_A_NUMBER.match(text, end)) or re.search(
            r"[\s=:]-\Z", text[max(0, start - 2) : start]
        ):
            seen = _shorten(text[max(0, start - 10) : end + 10])
            raise RunFailed(f"the pattern of metric {name!r} takes only part of the number in {seen}")
        return _number(name, (match[group] or "").strip())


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
