"""Reading metrics out of a program's output by regular expressions, without misreading a number."""

import re
from collections.abc import Mapping

from heldout_validation.processes.process_group import RunFailed
from heldout_validation.runners.later_lines import LaterLine, later_lines, unit_after
from heldout_validation.runners.metrics import NON_FINITE, as_number, shorten

# The second spelling is that of older C libraries on Windows.
_NON_FINITE_WORD = re.compile(
    rf"(?<![^\W_])(?:{NON_FINITE.pattern}|[+-]?1\.#(?:INF|IND|[QS]NAN)0*)(?![^\W_])", re.IGNORECASE
)
_OPEN_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*\Z")
# One number with grouped digits, or two numbers.
_SPACED_DIGITS = re.compile(r"(?<![\w.])\d{1,3}(?: \d{3})+(?!\d)")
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
        self._later: dict[str, LaterLine | None] = {}

    def scan(self, text: str) -> None:
        # `([\d.]+)` would step over a final `nan` and take an earlier number. So the patterns also see
        # the text with such words disguised as numbers of the same length, whole and decimal.
        disguised = [_disguise(text, "0"), _disguise(text, "0.")] if _NON_FINITE_WORD.search(text) else []
        for name, pattern in self._patterns.items():
            matches = (match for version in (*disguised, text) for match in pattern.finditer(version))
            if last := max(matches, key=re.Match.start, default=None):
                self._last[name], self._later[name] = (text, last), None
            if name in self._last:
                for line in later_lines(self._last[name][1], text, last.end() if last else 0):
                    if line.is_certain or not self._later[name]:
                        self._later[name] = line

    def value(self, name: str) -> float | bool | None:
        """None if it is not finite. Raises RunFailed if the pattern found no number, or only part of one."""
        if name not in self._last:
            raise RunFailed(f"nothing in standard output matches the pattern of metric {name!r}")
        text, match = self._last[name]
        start, end = match.span(match.re.groups)
        if any(word.start() < end and start < word.end() for word in _NON_FINITE_WORD.finditer(text)):
            return None
        if (later := self._later[name]) and later.is_certain:
            raise RunFailed(
                f"the pattern of metric {name!r} matches {shorten(match[0])} but not the later "
                f"{shorten(later.text)}; let it take every form of the number, and print that in one unit"
            )
        if _OPEN_COLOUR_CODE.search(text[max(0, start - _REACH) : start]):
            raise RunFailed(f"the pattern of metric {name!r} takes part of a colour code; turn colours off")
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

    def doubt(self, name: str) -> str | None:
        """Why a `value` that was read may not be the one meant."""
        text, match = self._last[name]
        if later := self._later[name]:
            return f"matches {shorten(match[0])} but not the later {shorten(later.text)}"
        start, end = match.span(match.re.groups)
        for digits in _SPACED_DIGITS.finditer(text, max(0, start - _REACH), end + _REACH):
            names_the_rest = match.start() <= digits.start() and digits.end() <= match.end()
            if digits.start() < end and start < digits.end() and not names_the_rest:
                return f"takes {text[start:end]} out of {digits[0]!r}, which may be one number"
        return None

    def unit(self, name: str) -> str:
        """The word after a `value` that was read."""
        return unit_after(self._last[name][1]).strip()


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
