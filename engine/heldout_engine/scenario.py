"""Everything that defines a run except its seed, checked before anything is allocated."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from heldout_engine.balancers import BALANCERS
from heldout_engine.base import values
from heldout_engine.base.errors import EngineError, unknown
from heldout_engine.base.units import MAX_PACKETS, MAX_PORTS, MICROSECOND, MTU, NEVER, Array, Ints
from heldout_engine.controllers import ControllerChoice, choose_controller
from heldout_engine.htsim_files.matrix_file import read_matrix
from heldout_engine.htsim_files.topology_file import read_topology
from heldout_engine.model.failures import check_failures
from heldout_engine.model.idle_time import idle_times
from heldout_engine.model.link_faults import check_link_faults
from heldout_engine.model.matrix import Matrix
from heldout_engine.model.metrics import Outcome, flow_table, summarise
from heldout_engine.model.network import Network
from heldout_engine.model.patterns import Pattern, parse_pattern
from heldout_engine.model.settings import MODEL_VERSION, SETTINGS, Settings
from heldout_engine.model.topology import Topology, fat_tree

BATCH_MEMORY = 600_000_000
MAX_RUN_MEMORY = 8_000_000_000
# Past this many packets under way, arrays leave the processor's cache and a larger batch gains nothing.
BATCH_PACKETS = 600_000
# Stepping through one packet's time on a link costs about as much as simulating this many packets.
PACKETS_PER_SLOT = 100


@dataclass(frozen=True)
class Scenario:
    settings: Settings
    topology: Topology
    network: Network
    traffic: Pattern | Matrix
    controller: ControllerChoice
    files: tuple[str, ...] = ()  # that the parameters name, as they were written

    @classmethod
    def from_parameters(
        cls, parameters: Mapping[str, Any], folder: Path = Path(), model_version: int = MODEL_VERSION
    ) -> Self:
        """Check a run's parameters and read their files, whose paths are relative to `folder`."""
        known = [*SETTINGS, "controller", "traffic", "topology"]
        for key in parameters:
            if key not in known:
                raise unknown("setting", key, known, (key,))
        settings = Settings.parse(parameters, model_version)
        values.choice(settings.balancer, BALANCERS, "balancer")
        controller = choose_controller(parameters.get("controller", "nscc"), folder)
        traffic, matrix_file = _traffic(parameters.get("traffic"), folder, settings)
        topology, topology_file = _topology(parameters, folder, settings, traffic.hosts)
        files = tuple(name for name in (matrix_file, topology_file, controller.file) if name)
        return cls(settings, topology, Network.derive(settings, topology), traffic, controller, files)

    def __post_init__(self) -> None:
        if self.settings.degraded_links > self.topology.degradable_links:
            raise EngineError(
                f"degraded_links can be at most {self.topology.degradable_links} in this topology",
                ("degraded_links",),
            )
        check_link_faults(self.settings.link_faults, self.topology)
        if self.work > MAX_PACKETS:
            raise EngineError(
                f"the traffic is {self.work:,} packets; the limit is {MAX_PACKETS:,} a run", ("traffic",)
            )
        if self._memory > MAX_RUN_MEMORY:
            raise EngineError(
                f"one run would need about {self._memory / 1e9:.0f} GB; the limit is "
                f"{MAX_RUN_MEMORY / 1e9:.0f} GB. Use fewer flows or paths, or a lower rate or latency",
                ("traffic",),
            )
        with _blame("traffic", "matrix"):
            check_failures(self._sample, self.topology)

    def matrix(self, seed: int) -> Matrix:
        return self.traffic if isinstance(self.traffic, Matrix) else self.traffic.matrix(seed)

    def outcome(
        self, seed: int, matrix: Matrix, start: Ints, finish: Ints, retransmissions: Array
    ) -> Outcome:
        """Sum up one run. The arrays cover all flows of its matrix; times are ps, or NEVER."""
        finish = np.where(finish <= round(self.settings.time_limit_us * MICROSECOND), finish, NEVER)
        idle = idle_times(matrix, self.topology, self.settings.link_gbps)
        table = flow_table(matrix, start, finish, retransmissions, idle)
        start, finish = start[~matrix.elephant], finish[~matrix.elephant]
        finished, resent = int((finish != NEVER).sum()), int(table["retransmissions"].sum())
        figures: dict[str, Any] = {"retransmissions": resent}
        if finished == len(finish):
            figures = summarise(start / MICROSECOND, finish / MICROSECOND, resent)
        return Outcome(seed, len(finish), finished, **figures, flow_table=table)

    @cached_property
    def _sample(self) -> Matrix:
        """Seeds move flows about, but change neither their number nor their size."""
        return self.matrix(0)

    @property
    def has_elephants(self) -> bool:
        return bool(self._sample.elephant.any())

    @cached_property
    def work(self) -> int:
        """Packets in one run, without retransmissions."""
        return int(self._sample.packets.sum())

    @cached_property
    def batch_work(self) -> int:
        """What any batch costs on top of its runs, in packets. The busiest link sets how long it lasts."""
        sample = self._sample
        busiest = max(np.bincount(end, sample.packets).max() for end in (sample.source, sample.destination))
        return PACKETS_PER_SLOT * int(busiest)

    @cached_property
    def _packets_under_way(self) -> int:
        """About the most packets that one run has in the network at once."""
        window = self.network.largest_window / MTU
        senders = np.count_nonzero(np.bincount(self._sample.source))
        return 1 + int(senders * window if self.has_elephants else min(senders * window, self.work))

    @cached_property
    def _memory(self) -> int:
        """Bytes that one run needs: per packet under way, per packet sent, per flow and per port."""
        _, state = self.controller.create(self.network)
        per_flow = 1000 + 2 * self.settings.paths + 3 * sum(value.nbytes for value in state.values())
        return (
            400 * self._packets_under_way
            + 8 * self.work
            + per_flow * len(self._sample)
            + 300 * self.topology.most_ports
        )

    @property
    def batch_size(self) -> int:
        """The most seeds to simulate at once."""
        fitting = min(BATCH_MEMORY // self._memory, MAX_PORTS // self.topology.most_ports)
        return max(1, min(fitting, BATCH_PACKETS // self._packets_under_way))


@contextmanager
def _blame(*key: str) -> Iterator[None]:
    """Name the parameter that led to a faulty file."""
    try:
        yield
    except EngineError as error:
        raise EngineError(str(error), key) from error


def _file_name(value: object, *key: str) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise EngineError(f"{key[-1]} must be the name of a file, not {value!r}", key)
    return value


def _traffic(given: object, folder: Path, settings: Settings) -> tuple[Pattern | Matrix, str | None]:
    if not isinstance(given, Mapping) or ("pattern" in given) == ("matrix" in given):
        raise EngineError(
            "traffic must be either {pattern: ..., hosts: ..., size: ...} or {matrix: FILE}", ("traffic",)
        )
    if "pattern" in given:
        return parse_pattern(given), None
    for key in given:
        if key != "matrix":
            raise EngineError(f"traffic from a matrix takes no '{key}'", ("traffic", key))
    name = _file_name(given["matrix"], "traffic", "matrix")
    with _blame("traffic", "matrix"):
        return read_matrix(folder / name, name, settings.time_limit_us), name


def _topology(
    parameters: Mapping[str, Any], folder: Path, settings: Settings, hosts: int
) -> tuple[Topology, str | None]:
    if "topology" not in parameters:
        return fat_tree(hosts, settings.tiers, settings.link_gbps, settings.hop_latency_us), None
    name = _file_name(parameters["topology"], "topology")
    with _blame("topology"):
        topology = read_topology(folder / name, name)
    if topology.hosts != hosts:
        raise EngineError(f"{name} has {topology.hosts} hosts, but the traffic has {hosts}", ("topology",))
    latencies = {tier.link_latency / 1e6 for tier in topology.tiers}
    for key, stated in (("tiers", {len(topology.tiers)}), ("hop_latency_us", latencies)):
        if key in parameters and stated != {parameters[key]}:
            raise EngineError(f"{key} disagrees with {name}, which sets it; leave it out", (key,))
    return topology, name
