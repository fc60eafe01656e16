"""One judged hypothesis, with what every section and format asks of it."""

import math
from dataclasses import dataclass
from functools import cached_property

from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_prereg.wording import count
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.model.parts import VerdictText
from heldout_reports.model.scale import MISSING, Scale
from heldout_reports.numbers import level_text
from heldout_reports.sections.metrics import unit_of
from heldout_reports.text import shorten
from heldout_validation.judging import Comparison, JudgedHypothesis, MethodWords, words_of

AVERAGE = "Average"  # names the row of `across: mean`
_LONGEST_DETAIL = 400  # a detail may quote a program's error output


@dataclass(frozen=True)
class Finding:
    round: Round
    hypothesis: Hypothesis
    judged: JudgedHypothesis

    @cached_property
    def words(self) -> MethodWords:
        """Of the method that was used, which the rules may have chosen from the data."""
        return words_of(self.round, self.hypothesis, self.tested[0].method)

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
    def unit(self) -> str:
        return unit_of(self.round, self.judged.metric)

    @cached_property
    def scale(self) -> Scale:
        """Of the estimates and their intervals."""
        widths = [row.interval[1] - row.interval[0] for _, row in self.rows if row.interval]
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
    def tested(self) -> tuple[Comparison, ...]:
        """What has a verdict: the average under `across`, and otherwise each scenario."""
        return (self.judged.across,) if self.judged.across else self.judged.scenarios

    @property
    def rows(self) -> list[tuple[str, Comparison]]:
        """Every estimate by its name: any average, and then the scenarios."""
        average = [(AVERAGE, self.judged.across)] if self.judged.across else []
        return [*average, *((scenario.scenario, scenario) for scenario in self.judged.scenarios)]

    @cached_property
    def one_level(self) -> bool:
        """Whether all intervals have the same level. Each look has its own."""
        return len({row.level for _, row in self.rows}) == 1

    @property
    def interval_label(self) -> str:
        label = f"{level_text(self.tested[0].level)} interval" if self.one_level else "Interval"
        return f"{label} (unadjusted)" if self.judged.adjusted_p is not None else label

    def interval(self, row: Comparison, *, level: bool = False) -> str:
        """A row's interval, with its level if asked or if `interval_label` cannot give it."""
        ends = self.scale.interval(row.interval)
        return f"{ends} ({level_text(row.level)})" if row.interval and (level or not self.one_level) else ends

    def decisive(self, row: Comparison) -> float | None:
        """The figure that is held against the margin, or whose interval is."""
        return row.worst if self.per_seed else row.estimate

    def danger(self, row: Comparison) -> float:
        """How far past the margin a row reaches, in order to quote the one that is furthest."""
        figure = self.decisive(row)
        if figure is None:
            return -math.inf
        start, end = row.interval if self.by_interval and row.interval else (figure, figure)
        low, high = self.judged.bounds
        return max(-math.inf if low is None else low - start, -math.inf if high is None else end - high)


def findings_of(entry: JudgedAttempt) -> list[Finding]:
    """In the file's order; none before the first run."""
    round = entry.attempt.registration.spec
    judged = {hypothesis.id: hypothesis for hypothesis in entry.verdicts.hypotheses} if entry.verdicts else {}
    return [Finding(round, h, judged[h.id]) for h in round.hypotheses if h.id in judged]


def short_detail(detail: str) -> str:
    return shorten(detail, _LONGEST_DETAIL)


def verdict_text(judged: JudgedHypothesis | Comparison) -> str:
    """`FAIL refuted`; a dash for a scenario that only counts towards an average."""
    if judged.verdict is None:
        return MISSING
    return VerdictText(f"{judged.verdict} {(judged.reason or '').replace('_', ' ')}".rstrip())


def new_round(seeds: int, purpose: str) -> str:
    """The count rests on a noisy estimate, so a large one is rounded up to two digits: 10,858 is 11,000."""
    step = 10 ** (len(str(seeds)) - 2) if seeds >= 1000 else 1
    about = count(math.ceil(seeds / step) * step, "seed")
    return f"A new round would need about {about} {purpose}, if this estimate is the true value."


def seeds_text(row: Comparison) -> str:
    """`80`, or `20 of 80` where a look came before the last seed."""
    return f"{row.n:,} of {row.planned:,}" if row.n < row.planned else f"{row.n:,}"
