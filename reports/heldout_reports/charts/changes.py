"""The two charts of a report: the change per scenario, and every pair as a dot.

Horizontal positions are percentages of the width, so that on a phone the bars shrink and the text does not.
Nothing depends on colour: each verdict is written out, and only a passing bar is filled.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from heldout_reports.charts.svg import Axis, document, element
from heldout_reports.text import shorten

ROWS_PER_FIGURE = 20  # one figure fits a printed page, and its scale is never far away

_WIDTH = 600
_LEFT, _RIGHT = 2.5, 97.5  # percent
_HEAD, _ROW, _TRACK, _FOOT = 46, 42, 20, 44  # pixels
_NARROW, _WIDE = 39, 68  # characters that fit across a phone, and across _WIDTH
_LANES = (0, -3, 3, -6, 6)  # where crowded dots go, in pixels from the middle of the track


@dataclass(frozen=True)
class Frame:
    """What the rows of a chart share."""

    title: str
    legend: str
    percent: bool
    lower_is_better: bool
    bounds: tuple[float | None, float | None] | None
    """The changes that pass, with None for an open end; None where the chart shows no margin."""


@dataclass(frozen=True)
class Row:
    """One scenario. `value` is the bar, or the worst of the `dots`; `label` states it in words."""

    name: str
    label: str
    value: float | None
    passed: bool = False
    interval: tuple[float, float] | None = None
    dots: Sequence[float] = ()


def change_chart(frame: Frame, rows: Sequence[Row]) -> list[str]:
    """Bars with intervals against the margin, as one SVG for every ROWS_PER_FIGURE rows."""
    values = [0.0, *_margins(frame), *(row.value for row in rows if row.value is not None)]
    low, high = min(values), max(values)
    # Two seeds can give an interval so wide that it would squash every bar: it ends in an arrow instead.
    reach = 2 * (high - low) or float("inf")
    values += [min(max(end, low - reach), high + reach) for row in rows for end in row.interval or ()]
    return _figures(frame, rows, values, _bar)


def pair_chart(frame: Frame, rows: Sequence[Row]) -> list[str]:
    """A dot for every pair and a diamond for the worst, as one SVG for every ROWS_PER_FIGURE rows."""
    return _figures(frame, rows, [*_margins(frame), *(dot for row in rows for dot in row.dots)], _dots)


def _figures(
    frame: Frame,
    rows: Sequence[Row],
    values: list[float],
    marks: Callable[[Row, Axis, float], Iterator[Markup]],
) -> list[str]:
    axis = Axis.covering(values, _LEFT, _RIGHT)
    figures = []
    for first in range(0, len(rows), ROWS_PER_FIGURE):
        page = rows[first : first + ROWS_PER_FIGURE]
        parts = [
            *_fitted(frame.title, 6, 20, "bold"),  # bold letters are wider
            _text(frame.legend, _LEFT, 38, "soft small"),
        ]
        for index, row in enumerate(page, start=1):
            top = _HEAD + index * _ROW - _TRACK
            parts += [
                *_captions(row, top - 5),
                *_track(frame, axis, top),
                *marks(row, axis, top + _TRACK / 2),
                *_margin_lines(frame, axis, top),
            ]
        bottom = _HEAD + len(page) * _ROW
        parts += _scale(frame, axis, bottom)
        description = f"{frame.title}. " + "; ".join(f"{row.name}: {row.label}" for row in page)
        figures.append(document(_WIDTH, bottom + _FOOT, description, parts))
    return figures


def _margins(frame: Frame) -> list[float]:
    return [bound for bound in frame.bounds or () if bound is not None]


def _captions(row: Row, y: float) -> Iterator[Markup]:
    yield from _fitted(row.name, len(row.label) + 2, y, "ink")
    yield _text(row.label, _RIGHT, y, "ink" if row.passed else "bold", "end")


def _fitted(content: str, taken: int, y: float, style: str) -> list[Markup]:
    """A label on a line of which `taken` characters are in use. A long one has a shorter twin for phones."""
    wide, narrow = (shorten(content, max(8, room - taken)) for room in (_WIDE, _NARROW))
    if wide == narrow:
        return [_text(wide, _LEFT, y, style)]
    return [_text(wide, _LEFT, y, f"{style} wide"), _text(narrow, _LEFT, y, f"{style} narrow")]


def _track(frame: Frame, axis: Axis, top: float) -> Iterator[Markup]:
    yield _box(_LEFT, _RIGHT, top, _TRACK, "track")
    if frame.bounds is not None:
        low, high = frame.bounds
        start = _LEFT if low is None else axis.position(low)
        yield _box(start, _RIGHT if high is None else axis.position(high), top, _TRACK, "zone")
    if 0 not in _margins(frame):
        yield _upright(axis.position(0), top, top + _TRACK, "rule")


def _margin_lines(frame: Frame, axis: Axis, top: float) -> Iterator[Markup]:
    for margin in _margins(frame):
        yield _upright(axis.position(margin), top, top + _TRACK, "stroke dashed")


def _bar(row: Row, axis: Axis, middle: float) -> Iterator[Markup]:
    if row.value is None:
        return
    start, end = sorted([axis.position(0), axis.position(row.value)])
    yield _box(start, max(end, start + 0.3), middle - 6, 12, "first" if row.passed else "hollow")
    if row.interval is None:
        return
    low, high = (axis.position(bound) for bound in row.interval)
    yield element("line", x1=_across(low), x2=_across(high), y1=middle, y2=middle, class_="stroke")
    for bound, x, arrow in zip(row.interval, (low, high), ("M0 0l7-4v8z", "M0 0l-7-4v8z"), strict=True):
        if axis.low < bound < axis.high:
            yield _upright(x, middle - 4, middle + 4, "stroke")
        else:
            yield _shape(arrow, x, middle, "ink")


def _dots(row: Row, axis: Axis, middle: float) -> Iterator[Markup]:
    crowd: Counter[int] = Counter()
    # Dots on the very same spot are drawn once, which bounds the size of the file.
    spots: dict[tuple[float, float], None] = {}
    for dot in row.dots:
        x = axis.position(dot)
        spots[round(x * 4) / 4, middle + _LANES[crowd[round(x)] % len(_LANES)]] = None
        crowd[round(x)] += 1
    radius = 3 if len(row.dots) <= 100 else 1.5
    circles = "".join(f'<circle cx="{x:g}%" cy="{y:g}" r="{radius}"/>' for x, y in spots)
    yield element("g", Markup(circles), class_="ink", fill_opacity=0.55)
    if row.value is not None:
        yield _shape("M0-7l7 7-7 7-7-7z", axis.position(row.value), middle, "second")


def _scale(frame: Frame, axis: Axis, top: float) -> Iterator[Markup]:
    ticks = axis.ticks()
    if max(len(label) for _, label in ticks) > 6:
        ticks = axis.ticks(3)
    for value, label in ticks:
        x = axis.position(value)
        yield _upright(x, top, top + 4, "rule")
        written = f"{'+' if value > 0 else ''}{label}{'%' if frame.percent else ''}"
        reach = 1.3 * len(written)  # half the label's width, in percent of a phone's
        anchor = "start" if x < reach else "end" if x > 100 - reach else "middle"
        yield _text(written, x, top + 17, "soft small", anchor)
    left, right = ("better", "worse") if frame.lower_is_better else ("worse", "better")
    yield _text(f"← {left}", _LEFT, top + 35, "soft small")
    yield _text(f"{right} →", _RIGHT, top + 35, "soft small", "end")


def _across(x: float) -> str:
    return f"{round(x, 2):g}%"


def _text(content: str, x: float, y: float, style: str = "ink", anchor: str = "start") -> Markup:
    return element("text", content, x=_across(x), y=y, class_=style, text_anchor=anchor)


def _box(start: float, end: float, top: float, height: float, style: str) -> Markup:
    return element("rect", x=_across(start), y=top, width=_across(end - start), height=height, class_=style)


def _upright(x: float, top: float, bottom: float, style: str) -> Markup:
    return element("line", x1=_across(x), x2=_across(x), y1=top, y2=bottom, class_=style)


def _shape(outline: str, x: float, y: float, style: str) -> Markup:
    # A path cannot be placed by percentage, but an inner <svg> can.
    return element("svg", element("path", d=outline, class_=style), x=_across(x), y=y, overflow="visible")
