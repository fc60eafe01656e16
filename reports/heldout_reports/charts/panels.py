"""Charts with many points: the change against each drawn setting, and each arm's curve."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby
from statistics import fmean

from markupsafe import Markup

from heldout_reports.charts.changes import WIDTH, Frame, heading, landmarks
from heldout_reports.charts.svg import Axis, across, brief, document, element, label
from heldout_reports.charts.sweep import (
    CAPTION,
    LEFT,
    PLOT,
    RIGHT,
    TICKS,
    axis_title,
    ground,
    tick_marks,
    tick_room,
)
from heldout_reports.model.scale import Scale
from heldout_reports.text import shorten

_STRETCHES = 8  # of a range, each of which gets a mean
_LEGEND = 18  # pixels
_LOG_FROM = 30  # the ratio of a curve's highest mean to its lowest
# Both colour and dashes tell the arms apart, on light paper and on dark.
_COLOURS = ("#3f7fc4", "#d9622b", "#2f9e6e", "#a667d1", "#8b949e")
_DASHES = ("none", "7 3", "2 3", "9 3 2 3")

Spot = tuple[float, float]
Band = Sequence[tuple[int, float, float]]
"""One arm's curve. Each point is a step, the mean there, and the spread around that."""


@dataclass(frozen=True)
class Setting:
    """One drawn key. Each point is a case: its value, or its place among `options`, and its change."""

    key: str
    points: Sequence[Spot]
    options: Sequence[str] = ()
    logarithmic: bool = False


def settings_chart(frame: Frame, settings: Sequence[Setting]) -> str:
    """A panel for each setting, with a dot for each case and a line through the means."""
    parts, bottom = heading(frame)
    changes = [*landmarks(frame), *(change for _, change in settings[0].points)]
    for setting in settings:
        rise, options = Axis.spanning(changes, bottom + PLOT, bottom), setting.options
        values = [-0.5, len(options) - 0.5] if options else [x for x, _ in setting.points]
        run = Axis.spanning(values, LEFT, RIGHT, log=setting.logarithmic)
        spots = sorted((run.position(x), rise.position(y)) for x, y in setting.points)
        # Dots on the very same spot are drawn once, which bounds the size of the file.
        dots = "".join(dict.fromkeys(f"M{round(x * 3) / 3:.1f} {round(y / 2) * 2}h0" for x, y in spots))
        width = 5 if len(spots) <= 300 else 2.5
        marks = [_path(dots, class_="first-line", style=f"stroke-width:{width}", stroke_opacity=0.6)]
        means, title = _means(spots, each_place=bool(options)), setting.key
        lines = [[(x - 2, y), (x + 2, y)] for x, y in means] if options else [means]
        marks += [_path(_line(line), class_="second-line") for line in lines]
        if any(len(option) > tick_room(len(options)) for option in options):  # cut, they might all look alike
            options, title = [f"#{place}" for place in range(1, len(options) + 1)], f"{title}, as listed"
        ticks = enumerate(options) if options else ((value, brief(value)) for value, _ in run.ticks())
        parts += [*ground(frame, rise), _canvas(marks), axis_title(title, run.log, rise.start + TICKS)]
        parts += tick_marks({text: run.position(value) for value, text in ticks}, rise.start)
        bottom += PLOT + TICKS + CAPTION + 6
    keys = ", ".join(setting.key for setting in settings)
    return document(WIDTH, bottom, f"{frame.title}, against {keys}", parts)


def curve_chart(title: str, bands: Mapping[str, Band]) -> str:
    """A line for each arm's mean, in a band of its spread."""
    points = [point for band in bands.values() for point in band]
    means = [mean for _, mean, _ in points]
    log = 0 < _LOG_FROM * min(means) < max(means)
    legend = f"Mean ± standard deviation{', on a log scale' if log else ''}"
    frame = Frame(title, legend, Scale("value", False, ""), None)
    parts, head = heading(frame)
    top, marks = head + _LEGEND * len(bands) + 4, []
    # On a log scale, a band that reaches towards 0 would leave the lines no room.
    ends = [max(m + side * sd, m / 2 if log else -math.inf) for _, m, sd in points for side in (-1, 1)]
    rise = Axis.spanning(ends, top + PLOT, top, log=log)
    run = Axis.spanning([step for step, _, _ in points], LEFT, RIGHT)
    for place, (arm, colour, dashes) in enumerate(zip(bands, cycle(_COLOURS), cycle(_DASHES))):
        low, middle, high = (
            [(run.position(step), rise.position(mean + side * spread)) for step, mean, spread in bands[arm]]
            for side in (-1, 0, 1)
        )
        y = head + _LEGEND * place + 6
        line = _line(middle) + _line([(LEFT, y), (LEFT + 7, y)])  # with its sample in the legend
        marks.append(_path(_line([*low, *reversed(high)]), fill=colour, fill_opacity=0.2))
        marks.append(_path(line, fill="none", stroke=colour, stroke_width=2, stroke_dasharray=dashes))
        parts.append(label(shorten(arm, 30), LEFT + 9, y + 4))
    steps = {text: run.position(step) for step, text in run.ticks() if step % 1 == 0 and step > 0}
    parts += [*ground(frame, rise), _canvas(marks), *tick_marks(steps, rise.start)]
    parts.append(axis_title("step: place in the list", False, rise.start + TICKS))
    return document(WIDTH, rise.start + TICKS + CAPTION, title, parts)


def _means(spots: Sequence[Spot], *, each_place: bool) -> list[Spot]:
    """For each option's place, or for each stretch of a range. `spots` are in order."""
    low, width = spots[0][0], (spots[-1][0] - spots[0][0]) or 1

    def stretch(spot: Spot) -> float:
        return spot[0] if each_place else min((spot[0] - low) / width * _STRETCHES // 1, _STRETCHES - 1)

    groups = (list(group) for _, group in groupby(spots, stretch))
    return [(fmean(x for x, _ in group), fmean(y for _, y in group)) for group in groups]


def _canvas(marks: Sequence[Markup]) -> Markup:
    """A path cannot be placed by percentage, but here x runs from 0 to 100 while y is still in pixels."""
    stretched = {"viewBox": "0 0 100 100", "preserveAspectRatio": "none", "overflow": "visible"}
    return element("svg", *marks, width=across(100), height=100, **stretched)


def _path(outline: str, **style: str | float) -> Markup:
    return element("path", d=outline, vector_effect="non-scaling-stroke", stroke_linecap="round", **style)


def _line(spots: Sequence[Spot]) -> str:
    """The first spot is doubled, so that a single one still shows."""
    return "M" + " ".join(f"{x:.2f},{y:.1f}" for x, y in [*spots[:1], *spots])
