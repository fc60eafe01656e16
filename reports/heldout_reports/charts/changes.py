"""Charts with a row per scenario: a claim's estimates, its seeds as dots, and the forest plot of all claims.

Horizontal positions are percentages of the width, so that on a phone the bars shrink and the text does not.
Nothing depends on colour: each verdict is written out, and a mark that did not pass is hollow.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from textwrap import wrap

from markupsafe import Markup

from heldout_reports.charts.svg import Axis, across, box, document, element, label, level, shape, upright
from heldout_reports.model.scale import Scale
from heldout_reports.text import one_line, shorten

ROWS_PER_FIGURE = 20  # one figure fits a printed page, and its scale is never far away
WIDTH = 600

_LEFT, _RIGHT, _STEP_NAMES = 2.5, 97.5, 10  # percent
_LINE, _CAPTION, _TRACK, _STEP, _FOOT = 18, 22, 20, 17, 44  # pixels
_NARROW, _WIDE = 39, 68  # characters that fit across a phone, and across WIDTH
_OFFSETS = (0, -3, 3, -6, 6)  # where crowded dots go, in pixels from the middle of the track

Interval = tuple[float, float]


@dataclass(frozen=True)
class Frame:
    """What the rows of a chart share. The range between the scale's bounds is shaded."""

    title: str
    legend: str
    scale: Scale
    better: str | None
    """`lower` or `higher`, if either is."""


@dataclass(frozen=True)
class Row:
    """One scenario. `value` is its estimate, or the worst of its `dots`; `label` states it in words."""

    name: str
    label: str
    value: float | None
    interval: Interval | None = None
    passed: bool | None = None
    """None where the row has no verdict, or the chart shows none."""
    dots: Sequence[float] = ()
    steps: Sequence["Row"] = ()
    """Its looks, each named by its number of seeds."""
    at: float | None = None
    """In a sweep, where `name` is the swept value as written: its number, if it is one."""

    @property
    def height(self) -> float:
        return max(_TRACK, _STEP * len(self.steps) + 3)


Panel = tuple[Frame, Sequence[Row]]
Marks = Callable[[Frame, Row, Axis, float], Iterator[Markup]]


def estimate_chart(frame: Frame, rows: Sequence[Row]) -> list[str]:
    """Estimates with intervals against the margin, as one SVG for every ROWS_PER_FIGURE rows."""
    start = _LEFT + (_STEP_NAMES if any(row.steps for row in rows) else 0)
    return _figures(frame, rows, estimate_axis(frame, rows, start, _RIGHT), _estimate)


def forest_chart(panels: Sequence[Panel]) -> str:
    """Each claim has a scale of its own, since claims differ in metric and unit."""
    parts, top = [], 0.0
    for frame, rows in panels:
        marks, height = _panel(frame, rows, estimate_axis(frame, rows, _LEFT, _RIGHT), _estimate)
        parts.append(element("g", *marks, transform=f"translate(0 {top:g})"))
        top += height
    return document(WIDTH, top, "Forest plot of every claim's estimates and intervals", parts)


def pair_chart(frame: Frame, rows: Sequence[Row]) -> list[str]:
    """A dot for every seed and a diamond for the worst, as one SVG for every ROWS_PER_FIGURE rows."""
    values = [*landmarks(frame), *(dot for row in rows for dot in row.dots)]
    return _figures(frame, rows, Axis.spanning(values, _LEFT, _RIGHT), _dots)


def estimate_axis(frame: Frame, rows: Sequence[Row], start: float, end: float) -> Axis:
    """A scale that shows the margins, every estimate and, within reason, every interval."""
    marks = [*rows, *(step for row in rows for step in row.steps)]
    values = [*landmarks(frame), *(mark.value for mark in marks if mark.value is not None)]
    low, high = min(values), max(values)
    # Two seeds can give an interval so wide that it would squash every bar: it ends in an arrow instead.
    reach = (2 if frame.scale.kind == "change" else 10) * (high - low) or float("inf")
    ends = [end for mark in marks for end in mark.interval or () if math.isfinite(end)]
    values += [min(max(end, low - reach), high + reach) for end in ends]
    return Axis.spanning(values, start, end)


def heading(frame: Frame) -> tuple[list[Markup], float]:
    """Its parts and its height. A phone gets as many lines as a page, and so may get fewer words."""
    legend = f"{frame.legend} (shaded)." if frame.scale.margins else f"{frame.legend}."
    parts, bottom = list[Markup](), 2.0
    # Bold letters are wider, and small ones narrower.
    for text, taken, style in ((frame.title, 6, "bold"), (legend, -10, "soft small")):
        wide = wrap(one_line(text), _WIDE - taken, max_lines=3, placeholder="…")
        narrow = wrap(one_line(text), _NARROW - taken, max_lines=len(wide), placeholder="…")
        for lines, twin in [(wide, "")] if wide == narrow else [(wide, " wide"), (narrow, " narrow")]:
            parts += (label(line, _LEFT, bottom + n * _LINE, style + twin) for n, line in enumerate(lines, 1))
        bottom += _LINE * len(wide)
    return parts, bottom + 8


def tick_labels(frame: Frame, axis: Axis, at_most: int = 6) -> list[tuple[float, str]]:
    ticks = axis.ticks(at_most)
    if max((len(text) for _, text in ticks), default=0) > 6:
        ticks = axis.ticks(3)
    sign, unit = "+" if frame.scale.kind == "change" else "", "%" if frame.scale.in_percent else ""
    return [(value, f"{sign if value > 0 else ''}{text}{unit}") for value, text in ticks]


def landmarks(frame: Frame) -> list[float]:
    """Zero matters to a change. One arm's value may lie far from it."""
    return [*frame.scale.margins, *([0.0] if frame.scale.kind == "change" else [])]


def _figures(frame: Frame, rows: Sequence[Row], axis: Axis, marks: Marks) -> list[str]:
    figures = []
    for first in range(0, len(rows), ROWS_PER_FIGURE):
        page = rows[first : first + ROWS_PER_FIGURE]
        parts, height = _panel(frame, page, axis, marks)
        description = f"{frame.title}. " + "; ".join(f"{row.name}: {row.label}" for row in page)
        figures.append(document(WIDTH, height, description, parts))
    return figures


def _panel(frame: Frame, rows: Sequence[Row], axis: Axis, marks: Marks) -> tuple[list[Markup], float]:
    parts, bottom = heading(frame)
    for row in rows:
        top = bottom + _CAPTION
        bottom = top + row.height
        parts += [
            *_fitted(row.name, len(row.label) + 2, top - 5),
            label(row.label, _RIGHT, top - 5, "bold" if row.passed is False else "ink", "end"),
            *_track(frame, axis, top, row.height),
            *marks(frame, row, axis, top),
            *(upright(axis.position(margin), top, bottom, "stroke dashed") for margin in frame.scale.margins),
        ]
    return [*parts, *_scale(frame, axis, bottom)], bottom + _FOOT


def _fitted(content: str, taken: int, y: float) -> list[Markup]:
    """A label on a line of which `taken` characters are in use. A long one has a shorter twin for phones."""
    wide, narrow = (shorten(content, max(8, room - taken)) for room in (_WIDE, _NARROW))
    if wide == narrow:
        return [label(wide, _LEFT, y)]
    return [label(wide, _LEFT, y, "ink wide"), label(narrow, _LEFT, y, "ink narrow")]


def _track(frame: Frame, axis: Axis, top: float, height: float) -> Iterator[Markup]:
    yield box(axis.start, axis.end, top, height, "track")
    if frame.scale.margins:
        low, high = frame.scale.bounds
        start = axis.start if low is None else axis.position(low)
        yield box(start, axis.end if high is None else axis.position(high), top, height, "zone")
    if frame.scale.kind == "change" and 0 not in frame.scale.margins:
        yield upright(axis.position(0), top, top + height, "rule")


def _estimate(frame: Frame, row: Row, axis: Axis, top: float) -> Iterator[Markup]:
    style = "hollow" if row.passed is False else "first"
    for place, step in enumerate(row.steps):
        middle = top + _TRACK / 2 + place * _STEP
        yield label(step.name, axis.start - 1, middle + 4, "soft small", "end")
        yield from _point(step, axis, middle, style if step is row.steps[-1] else "soft")
    if row.steps or row.value is None:
        return
    middle = top + _TRACK / 2
    # A bar needs a zero to start from, and its filling stands for a verdict.
    if frame.scale.kind != "change" or row.passed is None:
        yield from _point(row, axis, middle, style)
        return
    start, end = sorted([axis.position(0), axis.position(row.value)])
    yield box(start, max(end, start + 0.3), middle - 6, 12, style)
    yield from _whisker(row.interval, axis, middle)


def _point(mark: Row, axis: Axis, middle: float, style: str) -> Iterator[Markup]:
    yield from _whisker(mark.interval, axis, middle)
    if mark.value is not None:
        yield element("circle", cx=across(axis.position(mark.value)), cy=middle, r=4.5, class_=style)


def _whisker(interval: Interval | None, axis: Axis, middle: float) -> Iterator[Markup]:
    if interval is None:
        return
    low, high = (axis.position(bound) for bound in interval)
    yield level(middle, low, high, "stroke")
    for bound, x, arrow in zip(interval, (low, high), ("M0 0l7-4v8z", "M0 0l-7-4v8z"), strict=True):
        yield (
            upright(x, middle - 4, middle + 4, "stroke")
            if axis.holds(bound)
            else shape(arrow, x, middle, "ink")
        )


def _dots(frame: Frame, row: Row, axis: Axis, top: float) -> Iterator[Markup]:
    middle = top + _TRACK / 2
    crowd: Counter[int] = Counter()
    # Dots on the very same spot are drawn once, which bounds the size of the file.
    spots: dict[tuple[float, float], None] = {}
    for dot in row.dots:
        x = axis.position(dot)
        spots[round(x * 4) / 4, middle + _OFFSETS[crowd[round(x)] % len(_OFFSETS)]] = None
        crowd[round(x)] += 1
    radius = 3 if len(row.dots) <= 100 else 1.5
    circles = "".join(f'<circle cx="{x:g}%" cy="{y:g}" r="{radius}"/>' for x, y in spots)
    yield element("g", Markup(circles), class_="ink", fill_opacity=0.55)
    if row.value is not None:
        yield shape("M0-7l7 7-7 7-7-7z", axis.position(row.value), middle, "second")


def _scale(frame: Frame, axis: Axis, top: float) -> Iterator[Markup]:
    for value, text in tick_labels(frame, axis):
        x = axis.position(value)
        yield upright(x, top, top + 4, "rule")
        reach = 1.3 * len(text)  # half the label's width, in percent of a phone's
        anchor = "start" if x < reach else "end" if x > 100 - reach else "middle"
        yield label(text, x, top + 17, "soft small", anchor)
    if frame.better:
        left, right = ("better", "worse") if frame.better == "lower" else ("worse", "better")
        yield label(f"← {left}", axis.start, top + 35, "soft small")
        yield label(f"{right} →", _RIGHT, top + 35, "soft small", "end")
