"""Records each port's queue over time, in intervals of a fixed length."""

import numpy as np

from heldout_engine.base.arrays import group_starts, offsets, where
from heldout_engine.base.probes import DropLog, Probe, QueueLog
from heldout_engine.base.units import MAX_PORTS, MICROSECOND, Array, Ints
from heldout_engine.model.topology import Topology
from heldout_engine.scenario import Scenario
from heldout_engine.state.packets import HOPS
from heldout_engine.tracing.rows import RowBudget, Table

_COLUMNS = ("depth_bytes", "marks", "trims", "drops")
_INTERVAL_BITS = 40  # a *cell* is a hop, a port and an interval, packed into one number
_PORT_BITS = MAX_PORTS.bit_length()
_TIME_BITS = 47  # 140 s: beyond the longest simulation


class QueueProbe(Probe):
    """Keeps, for a single run, each port's greatest depth in each interval, and its marks and losses."""

    wants_queues = True

    def __init__(self, scenario: Scenario, interval_us: float, budget: RowBudget) -> None:
        self._topology, self._interval = scenario.topology, round(interval_us * MICROSECOND)
        self._overflow = "trims" if scenario.settings.trimming else "drops"
        self._budget = budget
        self._cells, self._figures = [np.empty(0, np.int64)], [np.empty((len(_COLUMNS), 0), np.int64)]
        self._rows = self._merged_rows = 0

    def on_queues(self, log: QueueLog) -> None:
        marked, refused = where(log.marked), where(log.refused)
        self._note(log.hop, "marks", log.port[marked], log.leave[marked], 1)
        self._note(log.hop, self._overflow, log.port[refused], log.arrive[refused], 1)
        self._note(log.hop, "depth_bytes", *self._depths(log))

    def on_drops(self, log: DropLog) -> None:
        self._note(log.hop, "drops", log.port, log.time, 1)

    def _depths(self, log: QueueLog) -> tuple[Ints, Ints, Ints]:
        """Port, time and depth wherever a queue may peak: as a packet joins, or an interval opens."""
        kept = where(~log.refused)
        port, arrive = log.port[kept], np.maximum(log.arrive[kept], log.start)
        joined = (port << _TIME_BITS) | arrive
        left = (port << _TIME_BITS) | np.minimum(log.leave[kept], log.end)
        opens = np.arange(-(-log.start // self._interval) * self._interval, log.end, self._interval)
        ports = port[group_starts(port)]
        self._budget.check(len(ports) * len(opens))
        moments = np.concatenate([joined, ((ports[:, None] << _TIME_BITS) | opens).ravel()])
        total = offsets(log.size[kept])
        depth = total[joined.searchsorted(moments, "right")] - total[left.searchsorted(moments, "right")]
        moments, depth = moments[depth > 0], depth[depth > 0]
        return moments >> _TIME_BITS, moments & ((1 << _TIME_BITS) - 1), depth

    def _note(self, hop: str, column: str, port: Ints, time: Ints, figure: Ints | int) -> None:
        if not port.size:
            return
        figures = np.zeros((len(_COLUMNS), len(port)), np.int64)
        figures[_COLUMNS.index(column)] = figure
        self._cells.append(
            (((HOPS.index(hop) << _PORT_BITS) | port) << _INTERVAL_BITS) | time // self._interval
        )
        self._figures.append(figures)
        self._rows += len(port)
        # Merging only after a growth by half keeps both the memory and the total work in proportion.
        if self._rows > 1.5 * self._merged_rows + 100_000:
            self._merge()

    def _merge(self) -> None:
        """Leave one row per cell."""
        cells, figures = np.concatenate(self._cells), np.concatenate(self._figures, axis=1)
        self._figures.clear()
        order = np.argsort(cells, kind="stable")
        first = where(group_starts(cells[order]))
        merged = np.empty((len(_COLUMNS), len(first)), np.int64)
        for row, combine in enumerate((np.maximum, np.add, np.add, np.add)):
            merged[row] = combine.reduceat(figures[row][order], first)
        self._cells, self._figures = [cells[order[first]]], [merged]
        self._budget.spend(len(first) - self._merged_rows)
        self._rows = self._merged_rows = len(first)

    def table(self) -> Table:
        """A row for each interval in which a port held a packet, port by port and in time order."""
        self._merge()
        (cells,), (figures,) = self._cells, self._figures
        ports, port = np.unique(cells >> _INTERVAL_BITS, return_inverse=True)
        hops, numbers = np.divmod(ports, 1 << _PORT_BITS)
        names = [
            _port_name(self._topology, HOPS[hop], number) for hop, number in zip(hops, numbers, strict=True)
        ]
        time: Array = (cells & ((1 << _INTERVAL_BITS) - 1)) * self._interval / MICROSECOND
        return {
            "port": np.array(names, object)[port],
            "time_us": time,
            **dict(zip(_COLUMNS, figures, strict=True)),
        }


def _port_name(topology: Topology, hop: str, port: int) -> str:
    """A link is named by its lower end, as in `link_faults`: `tor3-up1` goes up it, `tor3-down1` down."""
    if hop == "rack_down":
        return f"host{port}-down"
    tier, level = ("tor", 0) if hop in ("rack_up", "pod_down") else ("agg", 1)
    switch, uplink = divmod(port, topology.tiers[level].uplinks)
    return f"{tier}{switch}-{'up' if hop.endswith('_up') else 'down'}{uplink}"
