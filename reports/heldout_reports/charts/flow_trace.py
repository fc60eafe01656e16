"""The chart of `explain`: window, delay and marks over time, one column per arm, on shared scales."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from markupsafe import Markup

from heldout_reports.charts.pixels import caption, grid, ruler, small_text
from heldout_reports.charts.svg import Axis, document, element
from heldout_reports.numbers import number
from heldout_reports.text import shorten
from heldout_validation.explain import FlowFigures, Series

_LEFT, _COLUMN, _GAP, _RIGHT = 56, 320, 24, 20  # pixels
_HEAD, _CAPTION, _PLOT, _FOOT = 46, 32, 130, 46


@dataclass(frozen=True)
class _Panel:
    caption: str
    legend: str
    series: Callable[[FlowFigures], Series]
    scale: float
    """From the series' unit to the caption's."""
    full_scale: float | None = None
    """Of a share, which needs no band and no scale of its own."""
    target: Callable[[FlowFigures], float] | None = None


_BAND = "line: mean; band: least to most"
_PANELS = (
    _Panel("Window, KB", _BAND, lambda flow: flow.window, 1e-3),
    _Panel(
        "Queueing delay, µs",
        f"{_BAND}; dashes: target",
        lambda flow: flow.delay,
        1,
        target=lambda flow: flow.trace.target_delay_us,
    ),
    _Panel("Marked packets, %", "of those acknowledged", lambda flow: flow.marked, 100, full_scale=100),
)


def trace_chart(flows: Mapping[str, FlowFigures]) -> str:
    """`flows` holds a flow for each arm, in the order of the columns."""
    duration = max(max(flow.trace.fct_us or 0, flow.window.time_us.max(initial=0)) for flow in flows.values())
    lefts = [_LEFT + place * (_COLUMN + _GAP) for place in range(len(flows))]
    times = [Axis(0, 1.02 * duration or 1, left, left + _COLUMN) for left in lefts]
    parts, bottom = [], _HEAD
    for panel in _PANELS:
        bottom += _CAPTION + _PLOT
        top = panel.full_scale or max(_top(panel, flow) for flow in flows.values())
        values = Axis(0, 1.04 * top or 1, bottom, bottom - _PLOT)
        parts.append(caption(panel.caption, panel.legend, _LEFT, values.end - 8))
        for flow, time, colour in zip(flows.values(), times, ("second", "first"), strict=False):
            parts += _plot(panel, flow, time, values, colour)
    for (arm, flow), time in zip(flows.items(), times, strict=True):
        parts += _column_labels(arm, flow, time, bottom)
    description = f"Window, delay and marked packets over time for the slowest flow of {' and '.join(flows)}"
    return document(lefts[-1] + _COLUMN + _RIGHT, bottom + _FOOT, description, parts)


def _top(panel: _Panel, flow: FlowFigures) -> float:
    """The scale's end. A short spike, such as the first window of an incast, must not flatten the rest."""
    highs = sorted(panel.series(flow).most.tolist()) or [0]
    usual = highs[len(highs) * 9 // 10]
    return max(panel.scale * min(highs[-1], 2.5 * usual), 1.5 * panel.target(flow) if panel.target else 0)


def _plot(panel: _Panel, flow: FlowFigures, time: Axis, values: Axis, colour: str) -> Iterator[Markup]:
    series = panel.series(flow)

    def points(heights: Iterable[float]) -> list[str]:
        spots = zip(series.time_us, heights, strict=True)
        return [f"{time.position(x):.1f},{values.position(panel.scale * y):.1f}" for x, y in spots]

    yield from grid(values, time, labelled=time.start == _LEFT)
    if not panel.full_scale:
        outline = " ".join([*points(series.most), *reversed(points(series.least))])
        yield element("polygon", points=outline, class_=colour, fill_opacity=0.25)
    line = points(series.mean)
    # The first point is doubled, so that a flow with a single ACK still shows as a dot.
    yield element(
        "polyline", points=" ".join(line[:1] + line), class_=f"{colour}-line", stroke_linecap="round"
    )
    if panel.target:
        y = values.position(panel.target(flow))
        yield element("line", x1=time.start, x2=time.end, y1=y, y2=y, class_="stroke dashed")
    if (peak := panel.scale * float(series.most.max(initial=0))) > values.high:
        middle = (time.start + time.end) / 2
        yield small_text(f"↑ off the scale: up to {number(peak, 3)}", middle, values.end + 12)


def _column_labels(arm: str, flow: FlowFigures, time: Axis, bottom: float) -> Iterator[Markup]:
    trace = flow.trace
    took = "unfinished" if trace.fct_us is None else f"{number(trace.fct_us)} µs"
    yield small_text(shorten(arm, 36), time.start, 22, "start", "bold")
    yield small_text(f"host {trace.source} to {trace.destination}, {took}", time.start, 40, "start")
    yield from ruler(time, bottom, 5, "µs since the flow began")
