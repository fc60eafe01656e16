"""What is true of each kind of runner, whatever the study.

Checks and reports read this, so it loads neither the engine nor any of the study's code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from heldout_prereg.spec.schema import Round


@dataclass(frozen=True)
class MetricTraits:
    """What a built-in metric measures, its unit (empty if it has none), and its good direction."""

    label: str
    unit: str
    better: Literal["lower", "higher"] = "lower"


@dataclass(frozen=True)
class Traits:
    """What the rest of heldout may assume of a runner.

    Attributes:
        witnessed: heldout itself makes the runs, so it can also repeat them.
        traceable: `explain` can look inside a run.
        own_program: A run is the study's own program, which may use what heldout cannot pin.
        needs_probing: Nobody knows what the program does with its seed, so `check` should try it.
        metrics: The metrics that it gives in every study, by name.
    """

    witnessed: bool = True
    traceable: bool = False
    own_program: bool = False
    needs_probing: bool = False
    metrics: Mapping[str, MetricTraits] = field(default_factory=dict)


FLOW_METRICS = {
    "mean_fct": MetricTraits("the flows' mean completion time", "µs"),
    "median_fct": MetricTraits("the flows' median completion time", "µs"),
    "p99_fct": MetricTraits("the 99th percentile of the flows' completion times", "µs"),
    "max_fct": MetricTraits("the slowest flow's completion time", "µs"),
    "makespan": MetricTraits("the time of the last completion", "µs"),
    "mean_slowdown": MetricTraits("the flows' mean slowdown", ""),
    "p99_slowdown": MetricTraits("the 99th percentile of the flows' slowdowns", ""),
    "retransmissions": MetricTraits("what was sent again", "packets"),
}

TRAITS = {
    "engine": Traits(traceable=True, metrics=FLOW_METRICS),
    "command": Traits(own_program=True, needs_probing=True),
    "python": Traits(own_program=True, needs_probing=True),
    "htsim": Traits(needs_probing=True, metrics=FLOW_METRICS),
    "external": Traits(witnessed=False),
}


def traits_of(round: Round) -> Traits:
    """The traits of the round's runner. Refusing an unknown kind is left to `make_runner`."""
    return TRAITS.get(str(round.runner.get("kind")), Traits())
