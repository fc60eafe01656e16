"""Runs with their traces."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from heldout_engine.base import values
from heldout_engine.base.units import MAX_TIME_US
from heldout_engine.model.metrics import Outcome
from heldout_engine.scenario import Scenario
from heldout_engine.simulation import Simulation
from heldout_engine.tracing.flows import FlowProbe
from heldout_engine.tracing.queues import QueueProbe
from heldout_engine.tracing.rows import RowBudget, Table

DEFAULT_INTERVAL_US = 5


@dataclass(frozen=True)
class Traced:
    """A run, and its traces as columns of equal length. One that was not asked for is None."""

    outcome: Outcome
    queues: Table | None  # port, time_us, depth_bytes, marks, trims, drops
    flows: Table | None  # the columns of `AckLog`


def simulate_traced(
    scenario: Scenario,
    seeds: Sequence[int],
    queues: bool = False,
    flows: Sequence[int] = (),
    interval_us: float | None = None,
) -> list[Traced]:
    """Simulate each seed, and trace all its queues, and the `flows` at these places in its matrix.

    Each seed runs alone: in a batch, its queues would go on draining after its last flow's end.
    """
    interval = DEFAULT_INTERVAL_US if interval_us is None else interval_us
    values.number(interval, 0.001, MAX_TIME_US, "interval_us")
    budget, runs = RowBudget(), []
    for seed in seeds:
        last = len(scenario.matrix(seed)) - 1
        chosen = [values.whole(operator.index(flow), 0, last, "flow") for flow in flows]
        of_queues = QueueProbe(scenario, interval, budget) if queues else None
        of_flows = FlowProbe(chosen, budget) if chosen else None
        simulation = Simulation(scenario, [seed], [probe for probe in (of_queues, of_flows) if probe])
        simulation.run()
        tables = [probe.table() if probe else None for probe in (of_queues, of_flows)]
        runs.append(Traced(simulation.outcomes()[0], *tables))
    return runs
