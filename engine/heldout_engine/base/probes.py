"""Probes watch a simulation and change nothing. Without one, none of these logs is made."""

from dataclasses import dataclass

from heldout_engine.base.units import Bools, Floats, Ints


@dataclass(frozen=True)
class AckLog:
    """One step's ACKs and NACKs, flow by flow and in time order. Times are µs and sizes bytes."""

    flow: Ints  # numbered through the whole batch
    time_us: Floats
    window_before: Floats
    window: Floats
    max_window: Floats
    delay_us: Floats
    marked: Bools
    nack: Bools
    new_bytes: Floats


@dataclass(frozen=True)
class PortEvents:
    """Things that happened at the ports of one hop, which are numbered through the whole batch."""

    port: Ints
    time: Ints  # ps


@dataclass(frozen=True)
class QueueLog:
    """One step at the ports of one hop."""

    hop: str
    changes: PortEvents  # a packet joined or left, or the step began; port by port and in time order
    depth: Ints  # the port's bytes after each of the changes, with the packet in service
    marks: PortEvents
    overflows: PortEvents  # a full queue trimmed or dropped a packet
    faults: PortEvents  # a faulty link lost one


class Probe:
    """Receives the logs that it asks for."""

    wants_acks = False
    wants_queues = False

    def on_acks(self, log: AckLog) -> None:
        """Called after the controllers have answered a step's feedback."""

    def on_queues(self, log: QueueLog) -> None:
        """Called for each hop that held or received a packet in a step."""
