"""A claim's estimate against a swept value, with a panel for each setting of the other swept keys."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from markupsafe import Markup

from heldout_reports.charts.changes import WIDTH, Frame, Row, estimate_axis, heading, tick_labels
from heldout_reports.charts.svg import Axis, across, box, document, element, label, level, shape, upright
from heldout_reports.text import shorten

LEFT, RIGHT, _INSET = 16, 97.5, 2  # percent of the width
CAPTION, PLOT, TICKS = 22, 140, 22  # pixels
_LETTER = 2.1  # a letter's width, in percent of a phone's


def sweep_chart(frame: Frame, key: str, curves: Mapping[str, Sequence[Row]]) -> str:
    """All panels share both scales. A point is hollow where its scenario did not pass."""
    every = [row for rows in curves.values() for row in rows]
    places, logarithmic = _places(every)
    parts, bottom = heading(frame)
    for name, rows in curves.items():
        if name:
            bottom += CAPTION
            parts.append(label(shorten(name, 38), LEFT, bottom - 6))
        axis = estimate_axis(frame, every, bottom + PLOT, bottom)
        parts += [*ground(frame, axis), *_marks(rows, places, axis), *tick_marks(places, axis.start)]
        bottom += PLOT + TICKS
    parts.append(axis_title(key, logarithmic, bottom))
    return document(WIDTH, bottom + CAPTION, f"{frame.title}, against {key}", parts)


def axis_title(key: str, logarithmic: bool, top: float) -> Markup:
    title = shorten(key, 26) + (" (log scale)" if logarithmic else "")
    return label(title, (LEFT + RIGHT) / 2, top + 12, "ink", "middle")


def _places(rows: Sequence[Row]) -> tuple[dict[str, float], bool]:
    """Where each swept value stands. Words are evenly spaced, in the file's order."""
    numbers = {row.name: row.at for row in rows if row.at is not None}
    # Values such as 10, 100, 1000 get a logarithmic axis, since it spreads them far more evenly.
    ordered = sorted(set(numbers.values()))
    log = (
        len(ordered) > 2
        and ordered[0] > 0
        and _evenness([*map(math.log, ordered)]) > 1.4 * _evenness(ordered)
    )
    spots = numbers or {name: place for place, name in enumerate(dict.fromkeys(row.name for row in rows))}
    axis = Axis.spanning(list(spots.values()), LEFT + _INSET, RIGHT - _INSET, log=log)
    return {name: axis.position(spots[name]) for name in sorted(spots, key=spots.__getitem__)}, log


def _evenness(ordered: Sequence[float]) -> float:
    """The smallest gap as a share of the whole range."""
    return min(after - before for before, after in pairwise(ordered)) / (ordered[-1] - ordered[0] or 1)


def ground(frame: Frame, axis: Axis) -> Iterator[Markup]:
    low, high = frame.scale.bounds
    top = axis.end if high is None else axis.position(high)
    yield box(LEFT, RIGHT, axis.end, PLOT, "track")
    if frame.scale.margins:
        yield box(LEFT, RIGHT, top, (axis.start if low is None else axis.position(low)) - top, "zone")
    for value, text in tick_labels(frame, axis):
        yield label(text, LEFT - 1.5, axis.position(value) + 4, "soft small", "end")
    levels = {0.0: "rule"} if frame.scale.kind == "change" else {}
    for value, style in (levels | dict.fromkeys(frame.scale.margins, "stroke dashed")).items():
        yield level(axis.position(value), LEFT, RIGHT, style)


def _marks(rows: Sequence[Row], places: dict[str, float], axis: Axis) -> Iterator[Markup]:
    rows = sorted(rows, key=lambda row: places[row.name])
    spots = [(places[row.name], axis.position(row.value or 0)) for row in rows]
    if all(row.at is not None for row in rows):
        for (x1, y1), (x2, y2) in pairwise(spots):
            yield element("line", x1=across(x1), x2=across(x2), y1=y1, y2=y2, class_="first-line")
    for row, (x, y) in zip(rows, spots, strict=True):
        if interval := row.interval:
            yield upright(x, axis.position(interval[0]), axis.position(interval[1]), "stroke")
            for end, arrow in zip(interval, ("M0 0l-4-7h8z", "M0 0l-4 7h8z"), strict=True):
                yield shape("M-4 0h8" if axis.holds(end) else arrow, x, axis.position(end), "stroke")
        style = "hollow" if row.passed is False else "first"
        yield element("circle", cx=across(x), cy=y, r=4.5, class_=style)


def tick_room(ticks: int) -> int:
    """The letters that each label may have."""
    return max(9, int((RIGHT - LEFT) / _LETTER / (ticks + 1)))


def tick_marks(places: dict[str, float], y: float) -> Iterator[Markup]:
    free_from = 0.0
    for name, x in places.items():
        yield upright(x, y, y + 4, "rule")
        text = shorten(name, tick_room(len(places)))
        if x - _LETTER * len(text) / 2 >= free_from:  # a label that would touch its neighbour is left out
            yield label(text, x, y + 17, "soft small", "middle")
            free_from = x + _LETTER * (len(text) / 2 + 0.5)
