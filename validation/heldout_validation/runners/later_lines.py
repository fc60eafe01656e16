"""Finding a later line that gives a metric again, in a form that its pattern does not match.

The last match of `reward: ([\\d.]+)` in `reward: 20.5`, `reward: -80.5` is the first line, which is not the
program's last word. Such a line is found by its label. It is told from another use of that word by putting
the earlier number in, and seeing whether the pattern then takes it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# How much text to each side of a number the pattern is tried on.
_CONTEXT = 200
_LABEL = re.compile(r"(?<!\w)([^\W\d]\w*[^\w\n]*?)[ \t]*\Z")
_UNIT = r"(?P<unit>(?:[ \t]*[^\W\d_]+)?)"
# A number, or what programs print for want of one. Fortran prints stars for one that is too wide.
_VALUE = r"[-+−]?\.?\d+(?:[.,_]\d+)*(?:[eEdD][-+]?\d+)?|(?i:none|null|n/?a)\b|\*{3,}(?![ \t]*[\d*])"
_SCALED = re.compile(r"(?:[pnuµμmkKMGT]i?)?(s|B|b|bit|bps|Hz|W|J)|(secs?|seconds?|mins?|minutes?|h|hours?)")


@dataclass(frozen=True)
class LaterLine:
    """`is_certain` if it holds the metric's next value. Otherwise it may be about something else."""

    text: str
    is_certain: bool


def later_lines(match: re.Match[str], text: str, position: int) -> Iterator[LaterLine]:
    """The lines of `text`, from `position` on, that `match` would have been, but for their value or unit."""
    start, end = match.span(match.re.groups)
    if start < 0:
        return
    number, unit, opening = match.string[start:end], unit_after(match), _line_before(match.string, start)
    label = _LABEL.search(opening)
    lead = re.escape(label[1]) if label else "^"
    again = re.compile(rf"{lead}(?P<gap>[ \t]*)(?:(?P<value>{_VALUE}){_UNIT}|\S*)", re.MULTILINE)
    gap = opening[len(opening.rstrip()) :]
    for found in again.finditer(text, position):
        before = text[max(0, found.start() - _CONTEXT) : found.start("gap")] + gap
        after = text[found.end() : found.end() + _CONTEXT]
        value, own_unit = found["value"] or "", found["unit"] or ""
        has_digits = any(map(str.isdigit, value))
        if not (label or has_digits) or not _takes(match.re, before, number, unit + after):
            continue
        own_opening = _line_before(text, found.start("gap"))
        is_same_line = _words(own_opening) == _words(opening)
        if own_unit.strip() == unit.strip():
            is_certain = has_digits or (bool(value) and is_same_line)
        elif differ_in_scale(own_unit.strip(), unit.strip()):
            is_certain = is_same_line
        else:  # A bare count before another word may be of something else, as in `loss: 3 spikes`.
            is_certain = has_digits and not value.isdigit()
            is_certain = is_certain and _takes(match.re, before, number, own_unit + after)
        yield LaterLine(own_opening + text[found.start("gap") : found.end()], is_certain and bool(label))


def unit_after(match: re.Match[str]) -> str:
    """The word that follows the number, if any, with the space before it."""
    found = re.compile(_UNIT).match(match.string, match.end(match.re.groups))
    return found[0] if found else ""


def differ_in_scale(one: str, other: str) -> bool:
    """As ms and s do, or kB and MiB."""
    first, second = _SCALED.fullmatch(one), _SCALED.fullmatch(other)
    return bool(first and second and one != other and (first[1] or "s") == (second[1] or "s"))


def _takes(pattern: re.Pattern[str], before: str, number: str, after: str) -> bool:
    matches = pattern.finditer(before + number + after)
    return any(match.start(pattern.groups) == len(before) for match in matches)


def _line_before(text: str, position: int) -> str:
    return text[max(0, position - _CONTEXT) : position].rpartition("\n")[2]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", text)
