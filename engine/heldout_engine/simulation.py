"""The simulation loop.

Nothing that a sender does can come back to it sooner than four host-link latencies: up to the rack's switch,
down to a neighbour, and the same way back. So time advances in steps of that length, and within a step each
phase handles all its events at once, with exact times:

1. Flows start, and timers fire.
2. Senders take in the step's ACKs and NACKs, and send.
3. The queues settle, hop by hop, to one latency past the step's end.
4. Receivers answer what arrives up to two latencies past it. Those answers reach the senders in later steps.

Ties: feedback comes before a send at the same picosecond, and a departure before an arrival. Packets that
reach a queue together line up in the order of the ports that they came from.
"""

import operator
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from heldout_engine.base import values
from heldout_engine.base.probes import Probe
from heldout_engine.base.units import MAX_SEED, MICROSECOND
from heldout_engine.fabric.control_traffic import ControlTraffic
from heldout_engine.fabric.links import build_hops
from heldout_engine.fabric.switches import Fabric
from heldout_engine.model.metrics import Outcome
from heldout_engine.scenario import Scenario
from heldout_engine.state.batch import Batch
from heldout_engine.state.packet_table import PacketTable
from heldout_engine.state.packets import Packets
from heldout_engine.state.schedule import Schedule
from heldout_engine.transport.receiver import Receivers
from heldout_engine.transport.sender import Senders


def simulate(scenario: Scenario | Sequence[Scenario], seeds: Sequence[int]) -> list[Outcome]:
    """One outcome per seed. A seed's outcome does not depend on the other seeds.

    `scenario` is that of all seeds, or there is one for each; these must have the same `sharing_key`.
    """
    scenarios = [scenario] * len(seeds) if isinstance(scenario, Scenario) else scenario
    largest_batch = min(
        (each.batch_size for each in {id(each): each for each in scenarios}.values()), default=1
    )
    batches = -(-len(seeds) // largest_batch)
    outcomes = []
    for index in range(batches):
        runs = slice(index * len(seeds) // batches, (index + 1) * len(seeds) // batches)
        simulation = Simulation(scenarios[runs], seeds[runs])
        simulation.run()
        outcomes += simulation.outcomes()
    return outcomes


class Simulation:
    """One batch of runs. Call `run()`, or `step()` until it is `done`, and then `outcomes()`."""

    def __init__(
        self, scenario: Scenario | Sequence[Scenario], seeds: Sequence[int], probes: Sequence[Probe] = ()
    ) -> None:
        """`scenario` is that of all seeds, or there is one for each. `probes` watch, and change nothing."""
        self.seeds = [values.whole(operator.index(seed), 0, MAX_SEED, "seed") for seed in seeds]
        self.batch = batch = Batch(scenario, self.seeds)
        self.schedule = Schedule(batch)
        self.now = 0  # ps: where the next step begins
        self._latency = batch.topology.tiers[0].link_latency
        self._limit = round(batch.settings.time_limit_us * MICROSECOND)
        # A trigger at a receiver starts a flow without waiting for the way back. Timers need steps that are
        # short beside the timeout.
        feedback_time = (2 if self.schedule.follows_receivers else 4) * self._latency
        self._step = min(feedback_time, round(batch.network.timeout_us * MICROSECOND / 8))

        hops = build_hops(batch)
        self.table = table = PacketTable(batch)
        self._control = control = ControlTraffic(batch, hops, self._step)
        self.senders = Senders(batch, hops, table, control, self.schedule, self._step, probes)
        self.fabric = Fabric(batch, hops, control, probes)
        self.receivers = Receivers(batch, table)
        # The 64-byte packets that are under way. They pass no queue, so each is timed at its destination.
        self._requests = Packets.none()
        self._feedback = Packets.none()
        self._latest_ack = np.zeros(batch.flows, np.int64)  # per flow, ps: when it reaches the sender

    @property
    def done(self) -> bool:
        """Every flow has finished, or the time limit is reached."""
        return self.now >= self._limit or self.schedule.done

    def run(self) -> None:
        """Take steps until it is done."""
        # Freeing a large block teaches glibc's malloc to keep its memory. Otherwise it hands each step's
        # arrays back to the kernel, and faults them in again.
        np.empty(30_000_000, np.uint8)
        while not self.done:
            self.step()

    def step(self) -> None:
        """Simulate one step from `now`. If nothing is then under way, skip to the next start or timer."""
        start, end = self.now, self.now + self._step
        running = self.schedule.running(start, end)
        requests = Packets.join([self._requests, self.senders.time_out(running, start)])

        feedback, later = self._feedback.split(end)
        sent = self.senders.send(running, feedback, start, end)

        arrived, trimmed = self.fabric.carry(sent, start + self._latency, end + self._latency)

        if requests:
            due, requests = requests.split(end + 2 * self._latency)
            arrived = Packets.join([arrived, due])
        self._requests = requests
        self._feedback = Packets.join([later, self._nack(trimmed), self._ack(arrived)])
        self.now = max(end, self._next_event()) if self._quiet else end

    @property
    def _quiet(self) -> bool:
        return self.senders.idle and self.fabric.empty and not (self._feedback or self._requests)

    def _next_event(self) -> int:
        """The start of the step in which a flow next starts or a timer is next due."""
        time = min(self.schedule.next_start, self.senders.recovery.timers.next_timer)
        return time - time % self._step

    def _nack(self, trimmed: Packets) -> Packets:
        """The NACKs for these headers, timed at their senders."""
        if trimmed:
            trimmed.time += self._control.return_time(trimmed.flow)
            trimmed["settles"], trimmed["missing"] = trimmed["size"], 0
        return trimmed

    def _ack(self, arrived: Packets) -> Packets:
        """The ACKs for these packets, timed at their senders."""
        if not arrived:
            return arrived
        acks, final = self.receivers.receive(arrived)
        flow, sent_at = acks.flow, acks.time
        # When the way back clears, an ACK must not overtake: each counts only the bytes since the one before.
        acks.time = np.maximum(sent_at + self._control.return_time(flow), self._latest_ack[flow])
        self._latest_ack[flow] = acks.time
        if final.size:
            self.schedule.complete(flow[final], sent_at[final], acks.time[final])
        return acks

    def outcomes(self) -> list[Outcome]:
        """One for each seed, with the results of its flows."""
        batch = self.batch
        columns = self.schedule.start, self.schedule.finish, self.senders.builder.retransmissions
        runs = zip(batch.scenarios, self.seeds, batch.matrices, pairwise(batch.run_bounds), strict=True)
        return [
            scenario.outcome(seed, matrix, *(column[first:end] for column in columns))
            for scenario, seed, matrix, (first, end) in runs
        ]
