"""One judged hypothesis, with what every section and format asks of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from heldout_prereg.plan.runs import Case
from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.model.parts import VerdictText
from heldout_reports.model.scale import MISSING, Scale
from heldout_reports.numbers import level_text
from heldout_reports.sections.metrics import label_of, unit_of
from heldout_reports.sections.sentences import full_stop, unit_noun
from heldout_reports.text import shorten
from heldout_validation.judging import JudgedAverage, JudgedHypothesis, JudgedScenario, MethodWords, words_of

Estimate = JudgedScenario | JudgedAverage
AVERAGE = "Average"  # names the row of `across: mean`
_LONGEST_DETAIL = 400  # a detail may quote a program's error output


@dataclass(frozen=True)
class Finding:
    round: Round
    hypothesis: Hypothesis
    judged: JudgedHypothesis
    cases: Mapping[tuple[str, int], Case]

    @cached_property
    def words(self) -> MethodWords:
        """Of the method that was used, which the rules may have chosen from the data."""
        return words_of(self.round, self.hypothesis, self.tested[0].method)

    @property
    def claim(self) -> str:
        return full_stop(self.hypothesis.claim)

    @property
    def verdict(self) -> str:
        return "FAIL (inconclusive)" if self.judged.reason == "inconclusive" else self.judged.verdict

    @property
    def per_seed(self) -> bool:
        return self.words.decided_by == "worst"

    @property
    def has_seed_margin(self) -> bool:
        """Whether single seeds are held against the margin."""
        return self.per_seed or self.words.figure == "share"

    @property
    def by_interval(self) -> bool:
        return self.words.decided_by == "interval"

    @property
    def paired(self) -> bool:
        return self.judged.baseline is not None

    @property
    def label(self) -> str:
        return label_of(self.round, self.judged.metric)

    @property
    def is_binary(self) -> bool:
        return self.round.metric(self.judged.metric).is_binary

    @property
    def unit(self) -> str:
        return unit_of(self.round, self.judged.metric)

    @cached_property
    def noun(self) -> str:
        return unit_noun(self.round, self.round.scenarios_of(self.hypothesis))

    @cached_property
    def scale(self) -> Scale:
        """Of the estimates and their intervals."""
        ends = (row.interval or (None, None) for _, row in self.rows)
        widths = [high - low for low, high in ends if low is not None and high is not None]
        reach = min(filter(None, widths), default=0) / 2
        return Scale(self.words.figure, self.judged.relative, self.unit, self.judged.bounds, reach)

    @cached_property
    def pair_scale(self) -> Scale:
        """Of single seeds."""
        judged = self.judged
        return Scale(
            "change" if self.paired else "value", judged.pair_relative, self.unit, judged.pair_bounds
        )

    @property
    def tested(self) -> tuple[Estimate, ...]:
        """What has a verdict: the average under `across`, and otherwise each scenario."""
        return (self.judged.across,) if self.judged.across else self.judged.scenarios

    @property
    def rows(self) -> list[tuple[str, Estimate]]:
        """Every estimate by its name: any average, and then the scenarios."""
        average = [(AVERAGE, self.judged.across)] if self.judged.across else []
        return [*average, *((scenario.scenario, scenario) for scenario in self.judged.scenarios)]

    @staticmethod
    def interval_name(row: Estimate) -> str:
        return f"{coverage(row)} {'repeated interval' if row.repeated_level else 'interval'}"

    @cached_property
    def interval_label(self) -> str:
        """What all its intervals are. One that was not taken at several looks is a repeated one too."""
        labels = sorted({self.interval_name(row) for row in self.tested}, key=len)
        return f"{labels[-1]} (unadjusted)" if self.judged.adjusted_p is not None else labels[-1]

    def interval(self, row: Estimate, *, level: bool = False) -> str:
        """A row's interval, with its level if asked or if it is not that of `interval_label`."""
        ends, own = self.scale.interval(row.interval), coverage(row)
        return f"{ends} ({own})" if row.interval and (level or own != coverage(self.tested[0])) else ends

    def decisive(self, row: Estimate) -> float | None:
        """The figure that is held against the margin, or whose interval is."""
        return row.worst if self.per_seed else row.estimate

    def shows_median(self, row: Estimate) -> bool:
        """An average over scenarios has only means."""
        return self.words.arm_summary == "median" and isinstance(row, JudgedScenario)

    def danger(self, row: Estimate) -> float:
        """How far past the margin a row reaches, in order to quote the one that is furthest."""
        figure = self.decisive(row)
        if figure is None:
            return -math.inf
        start, end = row.interval if self.by_interval and row.interval else (figure, figure)
        low, high = self.judged.bounds
        gaps = [a - b for a, b in ((low, start), (end, high)) if a is not None and b is not None]
        return max(gaps, default=math.inf)

    @property
    def telling(self) -> Estimate:
        """The row that a summary quotes."""
        return max(self.judged.deciding or self.tested, key=self.danger)


def findings_of(entry: JudgedAttempt) -> list[Finding]:
    """In the file's order; none before the first run."""
    round = entry.round
    judged = {hypothesis.id: hypothesis for hypothesis in entry.verdicts.hypotheses} if entry.verdicts else {}
    return [Finding(round, h, judged[h.id], entry.cases) for h in round.hypotheses if h.id in judged]


def coverage(row: Estimate) -> str:
    """A look's own level is higher, but the interval of whichever look decides holds only at this one."""
    return level_text(row.repeated_level or row.level)


def short_detail(detail: str) -> str:
    return shorten(detail, _LONGEST_DETAIL)


def verdict_text(judged: JudgedHypothesis | Estimate) -> str:
    """`FAIL refuted`; a dash for a scenario that only counts towards an average."""
    if judged.verdict is None:
        return MISSING
    return VerdictText(f"{judged.verdict} {(judged.reason or '').replace('_', ' ')}".rstrip())


def seeds_text(row: Estimate) -> str:
    """`80`, or `20 of 80` where a look came before the last seed."""
    return f"{row.n:,} of {row.planned:,}" if row.n < row.planned else f"{row.n:,}"
