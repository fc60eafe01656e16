"""Reads and writes htsim's .topo files."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from heldout_engine.base.errors import unknown
from heldout_engine.base.units import GBPS_RANGE, LATENCY_RANGE_US, MAX_HOSTS, MAX_PORTS, QUEUE_RANGE
from heldout_engine.htsim_files.tokens import Line, read_lines
from heldout_engine.model.topology import Tier, Topology

_HEAD_KEYS = {"nodes": (2, MAX_HOSTS), "tiers": (2, 3), "podsize": (1, MAX_HOSTS)}
_TIER_KEYS = {
    "downlink_speed_gbps": GBPS_RANGE,
    "downlink_latency_ns": (LATENCY_RANGE_US[0] * 1000, LATENCY_RANGE_US[1] * 1000),
    "switch_latency_ns": (0, LATENCY_RANGE_US[1] * 1000),
    "oversubscribed": (0.001, 1000),
    "radix_down": (1, MAX_HOSTS),
    "radix_up": (1, 1024),
    "bundle": (1, 64),
    "queue_up": QUEUE_RANGE,
    "queue_down": QUEUE_RANGE,
}
_FRACTIONAL = {"downlink_speed_gbps", "downlink_latency_ns", "switch_latency_ns", "oversubscribed"}


@dataclass
class _Section:
    """The file's head, or one `Tier` block."""

    opening: Line
    values: dict[str, float] = field(default_factory=dict)
    lines: dict[str, Line] = field(default_factory=dict)

    def add(self, line: Line, low: float, high: float) -> None:
        key = line.words[0]
        if key in self.lines:
            raise line.error(f"{key} was already given on line {self.lines[key].position}")
        self.lines[key] = line
        if key in _FRACTIONAL:
            self.values[key] = line.number(key, line.value(), low, high)
        else:
            self.values[key] = line.whole(key, line.value(), int(low), int(high))

    def need(self, key: str) -> float:
        if key not in self.values:
            raise self.opening.error(f"{key} is missing")
        return self.values[key]

    def count(self, key: str) -> int | None:
        return int(self.values[key]) if key in self.values else None

    def refuse(self, key: str, condition: object, cause: str) -> None:
        if condition:
            raise self.lines.get(key, self.opening).error(f"{key} {cause}")


def read_topology(path: Path, name: str) -> Topology:
    head, blocks = _read_sections(path, name)
    hosts, pod_size = int(head.need("nodes")), int(head.need("podsize"))
    tiers = tuple(_tier(block, top=block is blocks[-1]) for block in blocks)
    topology = Topology(hosts, int(blocks[0].need("radix_down")), pod_size, tiers)

    head.refuse("podsize", hosts % pod_size, f"must divide the {hosts} nodes")
    head.refuse(
        "podsize",
        len(tiers) == 2 and pod_size != hosts,
        f"must equal nodes in two tiers. uet-htsim accepts less, but then links every rack to the spines "
        f"of all pods, whatever radix_up says; write Podsize {hosts} and the radixes of that tree",
    )
    head.refuse("podsize", pod_size % topology.rack_size, "must be a multiple of tier 0's radix_down")
    blocks[0].refuse("bundle", tiers[0].bundle != 1, "must be 1 in tier 0: a host has one link")
    for index in range(1, len(tiers)):
        _check_links(blocks[index - 1], blocks[index], topology, index)
    head.refuse("nodes", topology.most_ports > MAX_PORTS, f"need over {MAX_PORTS:,} links between two tiers")
    return topology


def format_topology(topology: Topology) -> str:
    """The tree as a .topo file, spelt as uet-htsim's own parser needs it. Queue sizes are left out."""
    lines = [f"Nodes {topology.hosts}", f"Tiers {len(topology.tiers)}", f"Podsize {topology.pod_size}"]
    for index, tier in enumerate(topology.tiers):
        stated = {
            "Tier": index,
            "Downlink_speed_Gbps": tier.gbps,
            "Downlink_Latency_ns": tier.link_latency / 1000,
            "Switch_Latency_ns": tier.switch_latency / 1000,
            "Radix_Down": topology.downlinks(index),
            "Bundle": tier.bundle,
        }
        if tier.uplinks:
            stated |= {"Radix_Up": tier.uplinks, "Oversubscribed": topology.oversubscription(index)}
        lines += [f"{key} {value:.12g}" for key, value in stated.items()]
    return "\n".join(lines) + "\n"


def _read_sections(path: Path, name: str) -> tuple[_Section, list[_Section]]:
    head = current = _Section(Line(name, 1, []))
    blocks: dict[int, _Section] = {}
    for line in read_lines(path, name):
        key = line.words[0]
        if key == "tier":
            index = line.whole("tier", line.value(), 0, int(head.need("tiers")) - 1)
            if index in blocks:
                raise line.error(f"tier {index} was already given on line {blocks[index].opening.position}")
            current = blocks[index] = _Section(line)
        elif key in _HEAD_KEYS:
            head.add(line, *_HEAD_KEYS[key])
        elif key not in _TIER_KEYS:
            raise line.error(unknown("key", key, [*_HEAD_KEYS, "tier", *_TIER_KEYS]))
        elif current is head:
            raise line.error(f"{key} must follow a 'Tier' line")
        else:
            current.add(line, *_TIER_KEYS[key])
    count = int(head.need("tiers"))
    head.refuse("tiers", len(blocks) != count, f"is {count}, but the file describes {len(blocks)}")
    return head, [blocks[index] for index in range(count)]


def _tier(block: _Section, top: bool) -> Tier:
    for key in ("radix_up", "queue_up"):
        block.refuse(
            key,
            top and key in block.values,
            "has no meaning in the top tier; delete the line, which uet-htsim ignores at best",
        )
    return Tier(
        gbps=block.need("downlink_speed_gbps"),
        link_latency=round(block.need("downlink_latency_ns") * 1000),
        switch_latency=round(block.values.get("switch_latency_ns", 0) * 1000),
        uplinks=0 if top else int(block.need("radix_up")),
        bundle=block.count("bundle") or 1,
        queue_up=block.count("queue_up"),
        queue_down=block.count("queue_down"),
    )


def _check_links(lower: _Section, upper: _Section, topology: Topology, upper_tier: int) -> None:
    """The file states the links between two tiers from both sides, and the two must agree."""
    below, above = topology.tiers[upper_tier - 1 : upper_tier + 1]
    links = topology.downlinks(upper_tier)
    upper.refuse(
        "radix_down",
        upper.need("radix_down") != links,
        f"must be {links}: {links // above.bundle} switches below, in bundles of {above.bundle}",
    )
    lower.refuse("radix_up", below.uplinks % above.bundle, f"must be a multiple of the bundle {above.bundle}")
    ratio = topology.oversubscription(upper_tier - 1)
    lower.refuse(
        "oversubscribed",
        not math.isclose(lower.values.get("oversubscribed", ratio), ratio, rel_tol=0.01),
        f"disagrees with the radixes and speeds, which give {ratio:g}",
    )
