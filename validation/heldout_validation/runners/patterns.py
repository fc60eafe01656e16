"""Reading metrics out of a program's output by regular expressions, without misreading a number."""

import re
from collections.abc import Mapping

from heldout_validation.processes.process_group import RunFailed
from heldout_validation.runners.metrics import NON_FINITE, as_number, shorten

_NON_FINITE_WORD = re.compile(rf"(?<![^\W_]){NON_FINITE.pattern}(?![^\W_])", re.IGNORECASE)
# How far to look to each side of what a pattern took.
_REACH = 24

# What shows, to the left or right of some digits, that they are only part of a number: more digits, a sign,
# or an exponent as C (1e5), Fortran (1D5, or 0.1+100), Mathematica (1*^5) or a person (1×10^5) writes it.
_EXPONENT = r"(?:[eEdDqQ]|\*\^|\^|\*\*)[-+−]?"
_NUMBER_BEFORE = re.compile(
    rf"(?:\d|(?<![a-zA-Z_\d])\d+\.?{_EXPONENT}|\d\.?[eE][-+]?|\.\d+\+|\b0[xob]|(?<![.a-zA-Z])\.|(?<![\w-])[-−–])\Z"
)
_NUMBER_AFTER = re.compile(rf"\.?\d|\.?{_EXPONENT}\d| ?[x×*·] ?10(?:\^|\*\*|[⁻⁰¹²³⁴-⁹])")
_BARE_EXPONENT = re.compile(r"[-+]\d{3}(?![\d.])")
_OTHER_BASE = re.compile(r"[xob][\da-fA-F]")
# These join digits into one quantity, as in 1,234, 1_000, 1:30, 3/4 and 1m30s, but may also part two.
# They are taken to join, unless the pattern goes on past the number and names them.
_JOINERS = ",_'\u2019\u00a0\u202f\u2009:/hm"
_JOINED_BEFORE = re.compile(rf"\d(,)\Z|(?<![^\W\d])(?<!\d)\d+([{_JOINERS}])\Z")
_JOINED_AFTER = re.compile(rf"([{_JOINERS}])\d|([kKMG])\b")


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

    def value(self, name: str) -> float | bool | None:
        """None if it is not finite. Raises RunFailed if the pattern found no number, or only part of one."""
        if name not in self._last:
            raise RunFailed(f"nothing in standard output matches the pattern of metric {name!r}")
        text, match = self._last[name]
        start, end = match.span(match.re.groups)
        if any(word.start() < end and start < word.end() for word in _NON_FINITE_WORD.finditer(text)):
            return None
        taken = text[start:end].strip()
        if taken.lower() in ("true", "false"):
            return taken.lower() == "true"
        start = text.find(taken, start)
        if taken and _is_cut_short(text, start, start + len(taken), match):
            seen = shorten(text[max(0, start - 10) : end + 10])
            raise RunFailed(
                f"the pattern of metric {name!r} takes only part of the number in {seen}; let it take the "
                "whole number or, if it does, let it name what stands next to it"
            )
        return as_number(name, taken)


def _disguise(text: str, opening: str) -> str:
    return _NON_FINITE_WORD.sub(lambda word: opening.ljust(len(word[0]), "0"), text)


def _is_cut_short(text: str, start: int, end: int, match: re.Match[str]) -> bool:
    """Such as the 1.5 or the 05 of -1.5e-05, or the 1.2 of 1.2k."""
    before, taken, after = text[max(0, start - _REACH) : start], text[start:end], text[end : end + _REACH]

    def joins(found: re.Match[str] | None, pattern_goes_on: bool) -> bool:
        return found is not None and not (pattern_goes_on and (found[1] or found[2]) in match.re.pattern)

    return bool(
        _NUMBER_BEFORE.search(before)
        or _NUMBER_AFTER.match(after)
        or (taken.lstrip("+-").startswith("0.") and end == match.end() and _BARE_EXPONENT.match(after))
        or (taken.lstrip("+-") == "0" and _OTHER_BASE.match(after))
        or joins(_JOINED_BEFORE.search(before), match.start() < start)
        or joins(_JOINED_AFTER.match(after), end < match.end())
    )
