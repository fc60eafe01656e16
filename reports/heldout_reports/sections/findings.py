"""One judged hypothesis in words and rounded figures, for the report and the terminal alike."""

import math
from dataclasses import dataclass

from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_prereg.wording import count
from heldout_reports import numbers
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.sections.sentences import by_interval, level_text, margin_text, with_unit
from heldout_reports.text import shorten
from heldout_validation.judging import JudgedHypothesis, JudgedScenario, MethodWords, words_of

MISSING = "–"
_LONGEST_DETAIL = 400  # a detail may quote a program's error output


@dataclass(frozen=True)
class Finding:
    round: Round
    hypothesis: Hypothesis
    judged: JudgedHypothesis

    @property
    def words(self) -> MethodWords:
        return words_of(self.round, self.hypothesis)

    @property
    def per_seed(self) -> bool:
        return self.words.decided_by == "worst"

    @property
    def interval_label(self) -> str:
        unadjusted = " (unadjusted)" if self.round.correction == "holm" else ""
        return f"{level_text(self.round)} interval{unadjusted}"

    @property
    def passing_range(self) -> str:
        """`within ±2%`, `below −2%`, `at or above 0%`."""
        low, high = self.judged.bounds
        size = margin_text(self.round, self.hypothesis)
        if low is not None and high is not None:
            return f"within ±{size}"
        side, bound = ("above", low) if high is None else ("below", high)
        no_tie = self.hypothesis.criterion.kind == "improves_by" and not bound
        included = "" if by_interval(self.round, self.hypothesis) or no_tie else "at or "
        sign = "" if not bound else "+" if bound > 0 else numbers.MINUS
        return f"{included}{side} {sign}{size}"

    def decisive(self, scenario: JudgedScenario) -> float | None:
        """The figure that is held against the margin, or whose interval is."""
        return scenario.worst if self.per_seed else scenario.estimate

    def change(self, value: float | None, *, unit: bool = False) -> str:
        if value is None:
            return MISSING
        bounds = [bound for bound in self.judged.bounds if bound is not None]
        if self.judged.relative:
            return numbers.percent(value, bounds)
        figure = numbers.signed(value, bounds)
        return with_unit(figure, self.round, self.hypothesis) if unit else figure

    def interval(self, scenario: JudgedScenario) -> str:
        return MISSING if scenario.interval is None else " to ".join(map(self.change, scenario.interval))

    def sentence(self) -> str:
        """What happened, by how much, and what a pass needed."""
        judged = self.judged
        telling = max(judged.deciding or judged.scenarios, key=self.danger)
        if self.decisive(telling) is None:
            return short_detail(telling.detail or judged.detail or "Some runs have no result.")
        parts = [f"{self._measured(telling)}; passing needed {self._needed()}."]
        if judged.reason == "inconclusive":
            parts.append("That is inconclusive.")
        if self._too_good(telling):
            parts.append("The change is for the better, but the margin holds both ways.")
        if detail := judged.detail or (judged.verdict != "PASS" and telling.detail):
            parts.append(short_detail(detail))
        if judged.seeds_needed:
            parts.append(f"A new round would need about {count(judged.seeds_needed, 'seed')} per scenario.")
        return " ".join(parts)

    def _too_good(self, telling: JudgedScenario) -> bool:
        """Whether a two-sided claim fails on the side that a reader would take for a success."""
        if self.judged.verdict != "FAIL" or self.danger(telling) <= 0 or None in self.judged.bounds:
            return False
        return ((telling.estimate or 0) < 0) == (self.hypothesis.better == "lower")

    def _measured(self, telling: JudgedScenario) -> str:
        judged = self.judged
        arms = f"With {judged.candidate}"
        arms += "" if judged.baseline == self.round.baseline else f" instead of {judged.baseline}"
        figure = self.change(self.decisive(telling), unit=True)
        if self.per_seed:
            whole = judged.pair_count > 1 and all(s.worst is not None for s in judged.scenarios)
            pair = f"the worst of {judged.pair_count:,} pairs" if whole else "one pair"
            return f"{arms}, {pair} changed {judged.metric} by {figure}, in {telling.scenario}"
        median = self.words.arm_summary == "median"
        metric = f"the median of {judged.metric}" if median else judged.metric
        if (judged.verdict == "PASS" or not judged.deciding) and len(judged.scenarios) > 1:
            estimates = sorted(s.estimate for s in judged.scenarios if s.estimate is not None)
            low, high = (self.change(end, unit=True) for end in (estimates[0], estimates[-1]))
            span = low if low == high else f"between {low} and {high}"
            return f"{arms}, {metric} changed by {span} in {count(len(estimates), 'scenario')}"
        text = f"{arms}, {metric} changed by {figure} in {telling.scenario}"
        if by_interval(self.round, self.hypothesis) and telling.interval:
            unadjusted = "unadjusted " if self.round.correction == "holm" else ""
            text += f" ({unadjusted}{level_text(self.round)} interval {self.interval(telling)})"
        failed = sum(scenario.verdict == "FAIL" for scenario in judged.scenarios)
        return f"{text}, one of {failed:,} scenarios that failed" if failed > 1 else text

    def _needed(self) -> str:
        if self.per_seed:
            return f"every pair {self.passing_range}"
        if not by_interval(self.round, self.hypothesis):
            return f"a change {self.passing_range}"
        return f"{'each' if len(self.judged.scenarios) > 1 else 'the whole'} interval {self.passing_range}"

    def danger(self, scenario: JudgedScenario) -> float:
        """How far past the margin a scenario reaches, in order to quote the one that is furthest."""
        figure = self.decisive(scenario)
        if figure is None:
            return -math.inf
        low, high = self.judged.bounds
        return max(-math.inf if low is None else low - figure, -math.inf if high is None else figure - high)


def findings_of(entry: JudgedAttempt) -> list[Finding]:
    """In the file's order; none before the first run."""
    round = entry.attempt.registration.spec
    judged = {hypothesis.id: hypothesis for hypothesis in entry.verdicts.hypotheses} if entry.verdicts else {}
    return [Finding(round, h, judged[h.id]) for h in round.hypotheses if h.id in judged]


def short_detail(detail: str) -> str:
    return shorten(detail, _LONGEST_DETAIL)


def reason_text(judged: JudgedHypothesis | JudgedScenario) -> str:
    return (judged.reason or "").replace("_", " ")
