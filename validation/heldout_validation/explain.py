"""The figures of `explain`: which run to look at, and what happened to one traced flow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from heldout_engine import FlowTrace
from heldout_engine.base.units import MICROSECOND, MTU, byte_time
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_validation.judging.judged import Pair
from heldout_validation.judging.methods import method_for
from heldout_validation.judging.pairing import ResultTable
from heldout_validation.judging.rule import Rule
from heldout_validation.statistics.differences import Floats

# However long the flow, a series has no more slices than these. A share needs more packets to each.
_FINE_SLICES, _COARSE_SLICES = 160, 50


@dataclass(frozen=True)
class Subject:
    """An arm in a scenario, and the hypothesis that says what it is compared with, and by which metric."""

    scenario: str
    arm: str
    other: str | None
    """None where the hypothesis is about one arm."""
    hypothesis: Hypothesis

    @classmethod
    def of(cls, round: Round, scenario: str, arm: str, among: Sequence[Hypothesis]) -> "Subject":
        """By the first of the hypotheses that fit best. A baseline is compared with its candidate."""
        hypothesis = max(
            among,
            key=lambda h: (
                scenario in round.scenarios_of(h),
                arm == h.candidate,
                arm == round.baseline_of(h),
            ),
        )
        baseline = round.baseline_of(hypothesis)
        return cls(scenario, arm, hypothesis.candidate if arm == baseline else baseline, hypothesis)

    @property
    def arms(self) -> tuple[str, ...]:
        return (self.arm,) if self.other is None else (self.arm, self.other)

    def runs(self, plan: Sequence[Run]) -> list[Run]:
        """Those of its arms."""
        return [run for run in plan if run.scenario == self.scenario and run.arm in self.arms]

    def worst_seed(self, round: Round, plan: Sequence[Run], results: Mapping[str, Result]) -> int | None:
        """Of the seeds that both arms have been run on. No usable result for this arm is worst of all."""
        rule, runs = Rule.of(round, self.hypothesis), self.runs(plan)
        waiting = {run.seed for run in runs if run.run_id not in results}
        if not (runs := [run for run in runs if run.seed not in waiting]):
            return None
        table, method = ResultTable(runs, results), method_for(rule)
        pairs = table.pair(rule, self.scenario, self.arms[::-1], self.hypothesis.metric).pairs
        broken = (p for p in pairs if p.candidate is None or method.fault(p.candidate))
        harm = rule.harm(np.array([_change(pair) for pair in pairs]))
        return next(broken, pairs[int(np.nan_to_num(harm, nan=-math.inf, neginf=-math.inf).argmax())]).seed


def _change(pair: Pair) -> float:
    """NaN where a run cannot be judged."""
    if pair.change is not None:
        return pair.change
    return math.inf if pair.baseline == 0 else math.nan


@dataclass(frozen=True)
class Series:
    """A quantity over slices of time. Slices without a sample are left out."""

    time_us: Floats
    """The middle of each slice, from the flow's start."""
    least: Floats
    mean: Floats
    most: Floats


@dataclass(frozen=True)
class Cuts:
    """Falls of the window. Shares are of the window before."""

    below_target: int
    """On an ACK whose own delay was below target."""
    above_target: int
    """On any other ACK."""
    on_nack: int
    on_timeout: int
    round_trips: int
    round_trips_cut: int
    mean_share: float
    """What the cuts of one round trip take together, averaged over the round trips that have any."""
    largest_share: float

    @property
    def count(self) -> int:
        return self.below_target + self.above_target + self.on_nack + self.on_timeout


@dataclass(frozen=True)
class FlowFigures:
    """Shares lie between 0 and 1, and are None where the flow got too little feedback."""

    trace: FlowTrace
    marked_share: float | None
    """Of the acknowledged packets."""
    below_target_share: float | None
    """Of the time from the first ACK to the last."""
    nacks: int
    cuts: Cuts
    round_trip_us: float
    target_queue: float
    """The bytes in one queue that make up the target delay."""
    marking_delay_us: float
    """The delay of one queue at which marking begins."""
    window: Series
    delay: Series
    marked: Series


def flow_figures(trace: FlowTrace) -> FlowFigures:
    time, acks = trace.time_us - trace.start_us, ~trace.nack
    delay, new_bytes = trace.delay_us[acks], trace.new_bytes[acks]
    round_trip = trace.base_rtt_us + (float(delay.mean()) if len(delay) else 0)
    # An ACK can stand for several packets, but a marked packet is acknowledged at once. So a marked ACK
    # stands for one marked packet, and the share of marked ACKs would overstate that of marked packets.
    marked_bytes = np.minimum(new_bytes, MTU) * trace.marked[acks]
    bytes_per_us = MICROSECOND / byte_time(trace.link_gbps)
    span = float(time.max(initial=0))
    fine, coarse = (
        max(span / (_FINE_SLICES - 1), round_trip / 4),
        max(span / (_COARSE_SLICES - 1), round_trip),
    )
    marked_per_byte = marked_bytes / np.maximum(new_bytes, 1)
    return FlowFigures(
        trace=trace,
        marked_share=_share(marked_per_byte, new_bytes),
        # An ACK's delay counts for the time since the ACK before.
        below_target_share=_share(np.where(delay[1:] < trace.target_delay_us, 1.0, 0.0), np.diff(time[acks])),
        nacks=int(trace.nack.sum()),
        cuts=_cuts(trace, time // round_trip),
        round_trip_us=round_trip,
        target_queue=trace.target_delay_us * bytes_per_us,
        marking_delay_us=trace.ecn_low / bytes_per_us,
        window=_series(time, trace.window, np.ones(len(time)), fine),
        delay=_series(time[acks], delay, np.ones(len(delay)), fine),
        marked=_series(time[acks], marked_per_byte, new_bytes, coarse),
    )


def _share(values: Floats, weights: Floats) -> float | None:
    return float(np.average(values, weights=weights)) if weights.sum() else None


def _cuts(trace: FlowTrace, round_trip: Floats) -> Cuts:
    # A timeout cuts between two entries, so each entry has two steps: up to it, and on it.
    previous = np.append(trace.window_before[:1], trace.window[:-1])
    # A new least RTT lowers the largest window. Following that down is not a cut.
    allowed = np.minimum(trace.window_before, trace.max_window)
    kept = np.array([trace.window_before / previous, trace.window / allowed]).clip(max=1)
    on_timeout, on_entry = kept < 1
    on_ack, early = on_entry & ~trace.nack, trace.delay_us < trace.target_delay_us
    trips, place = np.unique(round_trip, return_inverse=True)
    lost = -np.expm1(np.bincount(place, np.log(kept).sum(axis=0), len(trips)))
    lost = lost[lost > 0]
    return Cuts(
        below_target=int((on_ack & early).sum()),
        above_target=int((on_ack & ~early).sum()),
        on_nack=int((on_entry & trace.nack).sum()),
        on_timeout=int(on_timeout.sum()),
        round_trips=int(round_trip.max(initial=0)) + 1,
        round_trips_cut=len(lost),
        mean_share=float(lost.mean()) if len(lost) else 0.0,
        largest_share=float(lost.max(initial=0)),
    )


def _series(time: Floats, values: Floats, weights: Floats, width: float) -> Series:
    """`time` ascends. The mean is weighted; samples without weight are left out."""
    time, values, weights = (column[weights > 0] for column in (time, values, weights))
    slices, starts = np.unique(time // width, return_index=True)
    return Series(
        time_us=np.minimum((slices + 0.5) * width, time.max(initial=0)),
        least=np.minimum.reduceat(values, starts),
        mean=np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts),
        most=np.maximum.reduceat(values, starts),
    )
