"""What a run reports: a table of its flows, and the figures that sum it up."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from heldout_engine.base.units import MICROSECOND, NEVER, Array, Floats, Ints
from heldout_engine.model.matrix import Matrix

METRICS = ("mean_fct", "median_fct", "p99_fct", "max_fct", "makespan", "retransmissions")

FlowTable = dict[str, Array]
"""The columns source, destination, size, start_us, fct_us, slowdown and retransmissions, by flow."""


@dataclass(frozen=True)
class Outcome:
    """One run. Times are µs, and None unless every flow finished: a mean over the lucky ones misleads."""

    seed: int
    flows: int
    finished: int
    retransmissions: int
    mean_fct: float | None = None
    median_fct: float | None = None
    p99_fct: float | None = None
    max_fct: float | None = None
    makespan: float | None = None
    flow_table: FlowTable = field(default_factory=dict, compare=False, repr=False)

    @property
    def metrics(self) -> dict[str, float | None]:
        """Every figure by name, as `heldout sim --json` prints them."""
        return {name: value for name, value in vars(self).items() if name != "flow_table"}


def summarise(start_us: ArrayLike, finish_us: ArrayLike, retransmissions: int) -> dict[str, float]:
    """The metrics of flows that all finished."""
    finish = np.asarray(finish_us, float)
    duration = np.sort(finish - np.asarray(start_us, float))
    last = len(duration) - 1
    median, p99 = np.interp([0.5 * last, 0.99 * last], np.arange(last + 1), duration)
    times = (duration.mean(), median, p99, duration[-1], finish.max())
    # Rounded to the picosecond, so that the order of a sum leaves no trace in a record.
    return dict(zip(METRICS, [*(round(float(time), 6) for time in times), retransmissions], strict=True))


def flow_table(matrix: Matrix, start: Ints, finish: Ints, retransmissions: Array, idle: Floats) -> FlowTable:
    """The flows that count, which elephants do not, in the matrix's order. NEVER becomes NaN."""
    duration = np.where(finish == NEVER, np.nan, finish - start)
    columns = {
        "source": matrix.source,
        "destination": matrix.destination,
        "size": matrix.size,
        "start_us": np.where(start == NEVER, np.nan, start / MICROSECOND),
        "fct_us": duration / MICROSECOND,
        "slowdown": duration / idle,
        "retransmissions": retransmissions,
    }
    return {name: column[~matrix.elephant] for name, column in columns.items()}
