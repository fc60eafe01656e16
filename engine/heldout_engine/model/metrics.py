"""What a run reports."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

METRICS = ("mean_fct", "median_fct", "p99_fct", "max_fct", "makespan", "retransmissions")


@dataclass(frozen=True)
class Outcome:
    """Times are µs, and None unless every flow finished: a mean over the lucky ones misleads."""

    seed: int
    flows: int
    finished: int
    retransmissions: int
    mean_fct: float | None = None
    median_fct: float | None = None
    p99_fct: float | None = None
    max_fct: float | None = None
    makespan: float | None = None


def summarise(start_us: ArrayLike, finish_us: ArrayLike, retransmissions: int) -> dict[str, float]:
    """The metrics of flows that all finished."""
    finish = np.asarray(finish_us, float)
    duration = np.sort(finish - np.asarray(start_us, float))
    last = len(duration) - 1
    median, p99 = np.interp([0.5 * last, 0.99 * last], np.arange(last + 1), duration)
    times = (duration.mean(), median, p99, duration[-1], finish.max())
    # Rounded to the picosecond, so that the order of a sum leaves no trace in a record.
    return dict(zip(METRICS, [*(round(float(time), 6) for time in times), retransmissions], strict=True))
