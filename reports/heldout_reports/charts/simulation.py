"""The chart of `sim --plot`: how completion times and slowdowns are spread, and the busiest queues."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from heldout_prereg.wording import count
from heldout_reports.charts.pixels import caption, grid, ruler
from heldout_reports.charts.svg import Axis, document, element
from heldout_reports.numbers import number

Table = Mapping[str, NDArray[Any]]

_LEFT, _COLUMN, _GAP, _RIGHT = 56, 320, 56, 24  # pixels
_HEAD, _CURVE, _BETWEEN, _QUEUE, _CAPTION, _FOOT = 60, 170, 66, 70, 30, 48
_WIDTH = _LEFT + 2 * _COLUMN + _GAP + _RIGHT
_CURVE_POINTS = 500
_PORTS = 4


def simulation_chart(flows: Table, seeds: int, queues: Table, seed: int, interval_us: float) -> str:
    """`flows` holds the `fct_us` and `slowdown` of all `seeds`, and `queues` the trace of one `seed`."""
    total, unfinished = len(flows["fct_us"]), int(np.isnan(flows["fct_us"]).sum())
    title = f"{count(total, 'flow')} of {count(seeds, 'seed')}"
    note = f"{unfinished:,} did not finish" if unfinished else "% of the flows at or below each value"
    parts = [caption(title, note, _LEFT, 24)]
    parts += _distribution("Completion time, µs", flows["fct_us"], _LEFT)
    parts += _distribution("Slowdown", flows["slowdown"], _LEFT + _COLUMN + _GAP)

    bottom = _HEAD + _CURVE + _BETWEEN
    note = f"peak KB in each {number(interval_us, 3)} µs; ticks above: trims or drops"
    parts.append(caption(f"Busiest queues of seed {seed}", note, _LEFT, bottom))
    time = Axis(0, queues["time_us"].max(initial=0) + interval_us, _LEFT, _WIDTH - _RIGHT)
    deepest = queues["depth_bytes"].max(initial=0) / 1000 or 1
    for port in _busiest_ports(queues):
        bottom += _CAPTION + _QUEUE
        rows = {name: column[queues["port"] == port] for name, column in queues.items()}
        parts += _queue(port, rows, interval_us, time, Axis(0, 1.15 * deepest, bottom, bottom - _QUEUE))
    parts += ruler(time, bottom, 8, "µs")
    description = "The distributions of the flows' completion times and slowdowns, and the busiest queues"
    return document(_WIDTH, bottom + _FOOT, description, parts)


def _distribution(name: str, values: NDArray[np.float64], left: float) -> Iterator[Markup]:
    """A cumulative curve on a logarithmic scale. It ends below 100% if some flows did not finish."""
    shares = Axis(0, 100, _HEAD + _CURVE, _HEAD)
    yield from grid(shares, Axis(0, 1, left, left + _COLUMN))
    finished = np.sort(values[~np.isnan(values)])
    if not finished.size:
        return
    median, p99 = (number(figure, 3) for figure in np.percentile(finished, [50, 99]))
    figures = f"median {median}, p99 {p99}" if len(finished) == len(values) else "of those that finished"
    yield caption(name, figures, left, _HEAD - 8)

    scale = Axis.spanning([finished[0] / 1.01, finished[-1] * 1.01], left, left + _COLUMN, log=True)
    # A point for each even step along either axis, so that neither the bulk nor the tail loses its shape.
    by_value = finished.searchsorted(np.geomspace(finished[0], finished[-1], _CURVE_POINTS), "right") - 1
    by_share = np.linspace(0, len(finished) - 1, _CURVE_POINTS).astype(np.int64)
    steps = [f"M{left},{shares.start}"]
    for index in np.union1d(by_value.clip(0), by_share):
        height = f"{shares.position(100 * (index + 1) / len(values)):.1f}"
        steps.append(f"H{scale.position(finished[index]):.1f}V{height}")
    yield element("path", d=f"{''.join(steps)}H{scale.end}", class_="first-line")
    yield from ruler(scale, shares.start)


def _busiest_ports(queues: Table) -> list[str]:
    """Those that were fullest over the run. A dead link holds nothing, so the one that lost most is added."""
    names, port = np.unique(queues["port"].astype(str), return_inverse=True)
    fullest = np.argsort(-np.bincount(port, queues["depth_bytes"]), kind="stable").tolist()
    lost = np.bincount(port, queues["drops"] if queues["drops"].any() else queues["trims"])
    chosen = [*fullest[: _PORTS - 1], *([lost.argmax()] if lost.any() else []), *fullest[:_PORTS]]
    return [str(names[index]) for index in list(dict.fromkeys(chosen))[:_PORTS]]


def _queue(port: str, rows: Table, interval_us: float, time: Axis, depth: Axis) -> Iterator[Markup]:
    events = ", ".join(count(int(rows[f"{event}s"].sum()), event) for event in ("mark", "trim", "drop"))
    yield caption(port, events, time.start, depth.end - 6, "small")
    yield from grid(depth, time, 3)
    # The trace has no row for an interval in which the port stood empty.
    interval = (rows["time_us"] / interval_us).round().astype(np.int64)
    peaks = np.bincount(interval, rows["depth_bytes"] / 1000)
    steps = "".join(
        f"V{depth.position(peak):.1f}H{time.position((index + 1) * interval_us):.1f}"
        for index, peak in enumerate(peaks)
    )
    yield element("path", d=f"M{time.start},{depth.start}{steps}V{depth.start}", class_="first")
    losing = rows["time_us"][rows["trims"] + rows["drops"] > 0] + interval_us / 2
    if losing.size:
        ticks = "".join(f"M{time.position(moment):.1f},{depth.end}v6" for moment in losing)
        yield element("path", d=ticks, class_="second-line")
