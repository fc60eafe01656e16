"""Replays a run and records every ACK and NACK of one flow."""

from dataclasses import dataclass

import numpy as np

from heldout_engine.base import values
from heldout_engine.base.arrays import where
from heldout_engine.base.probes import AckLog, Probe
from heldout_engine.base.units import MICROSECOND, NEVER, Array, Bools, Floats
from heldout_engine.model.metrics import Outcome
from heldout_engine.scenario import Scenario
from heldout_engine.simulation import Simulation


@dataclass(frozen=True)
class FlowTrace:
    """Times are µs and sizes bytes. The arrays have one entry per ACK or NACK."""

    flow: int  # its place in the run's matrix
    source: int
    destination: int
    start_us: float
    fct_us: float | None  # None if it did not finish
    target_delay_us: float
    base_rtt_us: float  # at the flow's end
    link_gbps: float
    ecn_low: int
    ecn_high: int
    outcome: Outcome
    time_us: Floats
    window_before: Floats
    window: Floats
    max_window: Floats
    delay_us: Floats
    marked: Bools
    nack: Bools
    new_bytes: Floats


def slowest_flow(scenario: Scenario, seed: int) -> int:
    simulation = Simulation(scenario, [seed])
    simulation.run()
    start, finish = simulation.schedule.start, simulation.schedule.finish
    return int(np.argmax((finish - start) * ~simulation.batch.elephant))


def trace(scenario: Scenario, seed: int, flow: int | None = None) -> FlowTrace:
    """Follow one flow, by default the slowest. Tracing changes no result."""
    simulation = Simulation(scenario, [seed])
    batch, network = simulation.batch, scenario.network
    flow = slowest_flow(scenario, seed) if flow is None else values.whole(flow, 0, batch.flows - 1, "flow")
    steps: list[Array] = [np.empty((8, 0))]

    class Follower(Probe):
        def on_acks(self, log: AckLog) -> None:
            steps.append(np.stack(list(vars(log).values())[1:])[:, where(log.flow == flow)])

    simulation.senders.windows._probes = [Follower()]
    simulation.run()
    time, window_before, window, ceiling, delay, marked, nack, size = np.concatenate(steps, axis=1)
    start, finish = int(simulation.schedule.start[flow]), int(simulation.schedule.finish[flow])
    return FlowTrace(
        flow=flow,
        source=int(batch.source[flow]),
        destination=int(batch.destination[flow]),
        start_us=start / MICROSECOND,
        fct_us=None if finish == NEVER else (finish - start) / MICROSECOND,
        target_delay_us=network.target_delay_us,
        base_rtt_us=int(simulation.senders.windows.base_rtt[flow]) / MICROSECOND,
        link_gbps=network.link_gbps,
        ecn_low=network.ecn_low,
        ecn_high=network.ecn_high,
        outcome=simulation.outcomes()[0],
        time_us=time,
        window_before=window_before,
        window=window,
        max_window=ceiling,
        delay_us=delay,
        marked=marked > 0,
        nack=nack > 0,
        new_bytes=size,
    )
