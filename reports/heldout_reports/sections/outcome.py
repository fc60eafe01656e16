"""A hypothesis's outcome in a few plain sentences: what happened, and what a pass needed."""

import math
from collections.abc import Iterator

from heldout_prereg.wording import count
from heldout_reports.model.parts import Prose
from heldout_reports.numbers import exact, number
from heldout_reports.sections import metrics
from heldout_reports.sections.findings import Estimate, Finding, short_detail
from heldout_reports.sections.sentences import ON, demand, with_arms
from heldout_validation.judging import JudgedScenario


def outcome(finding: Finding) -> str:
    """Such as: Latency was 38% lower with new than with old (90% interval: 36% to 41% lower). To pass..."""
    return Prose(" ".join(_sentences(finding)))


def _sentences(finding: Finding) -> Iterator[str]:
    judged, telling = finding.judged, finding.telling
    figure = finding.decisive(telling)
    if figure is None:
        yield short_detail(telling.detail or judged.detail or "Some runs have no result.")
        return
    if judged.verdict == "INCOMPLETE":
        yield "Some runs have no result yet."
    all_passed = all(row.verdict == "PASS" for row in finding.tested)
    if finding.per_seed:
        yield _worst_pair(finding, telling, figure)
    elif all_passed and len(finding.tested) > 1:
        yield from _every_scenario(finding, telling)
    else:
        yield _one_estimate(finding, telling, figure)
    yield f"To pass, {_needed(finding)}."
    if judged.reason == "inconclusive":
        yield "The result is inconclusive."
    elif judged.reason == "refuted" and finding.by_interval:
        yield "The claim is refuted."
    if _too_good(finding, telling):
        yield "The change is for the better, but the margin holds both ways."
    if detail := judged.detail or (judged.verdict != "PASS" and telling.detail):
        yield short_detail(detail)
    if judged.seeds_needed:
        yield new_round(judged.seeds_needed, finding.noun)


def new_round(seeds: int, noun: str = "seed") -> str:
    """The count rests on a noisy estimate, so a large one is rounded up to two digits: 10,858 is 11,000."""
    step = 10 ** (len(str(seeds)) - 2) if seeds >= 1000 else 1
    need = f"A new round would need about {count(math.ceil(seeds / step) * step, noun)} per scenario"
    return f"{need} for 80% power, if this estimate is the true value."


def _statement(finding: Finding, amount: str) -> str:
    """The metric's `amount`, as a sentence without its full stop."""
    round, hypothesis, metric = finding.round, finding.hypothesis, finding.judged.metric
    subject = metrics.opening(round, metric, finding.label)
    if finding.words.arm_summary == "median" and finding.words.decided_by == "estimate":
        subject = f"The median of {finding.label}"
    if finding.scale.kind == "share":
        noun, needs = finding.noun, demand(round, hypothesis)
        return f"{subject} was {needs} {with_arms(round, hypothesis)} {ON[noun]} {amount} of {noun}s"
    return f"{subject} was {amount} {with_arms(round, hypothesis, measured=True)}"


def _one_estimate(finding: Finding, row: Estimate, figure: float) -> str:
    text = _statement(finding, finding.scale.words(figure))
    if not isinstance(row, JudgedScenario):
        text += f", on average over {count(len(finding.judged.scenarios), 'scenario')}"
    elif len(finding.round.scenarios) > 1:
        text += f", in {row.scenario}"
    text += _uncertainty(finding, row)
    failed = [other.reason for other in finding.tested if other.verdict == "FAIL"]
    if len(failed) > 1:
        unsure = failed.count("inconclusive")
        text += f", one of {len(failed):,} scenarios that did not pass"
        text += f" ({unsure:,} inconclusive)" if 0 < unsure < len(failed) else ""
    return f"{text}."


def _every_scenario(finding: Finding, closest: Estimate) -> Iterator[str]:
    estimates = sorted(row.estimate for row in finding.tested if row.estimate is not None)
    scale, least, most = finding.scale, estimates[0], estimates[-1]
    # A bare range would be read as an interval.
    alike = scale.figure(least) == scale.figure(most)
    where = f"in each of {len(estimates):,} scenarios" if alike else "depending on the scenario"
    yield f"{_statement(finding, scale.span(least, most))}, {where}."
    if all(row.all_tied for row in finding.tested):
        return
    if finding.by_interval and isinstance(closest, JudgedScenario) and closest.estimate is not None:
        estimate = f"{scale.words(closest.estimate)}{_uncertainty(finding, closest)}"
        yield f"Nearest the margin was {closest.scenario}: {estimate}."


def _worst_pair(finding: Finding, row: Estimate, figure: float) -> str:
    judged = finding.judged
    whole = judged.pair_count > 1 and all(scenario.worst is not None for scenario in judged.scenarios)
    pair = f"the worst of {judged.pair_count:,} pairs" if whole else "one pair"
    where = f" ({row.scenario})" if isinstance(row, JudgedScenario) and judged.scenarios[1:] else ""
    return f"{_statement(finding, finding.scale.words(figure))} in {pair}{where}."


def _uncertainty(finding: Finding, row: Estimate) -> str:
    if not finding.by_interval or row.interval is None:
        return ""
    unadjusted = "" if finding.judged.adjusted_p is None else "unadjusted "
    parts = [f"{unadjusted}{finding.interval_name(row)}: {finding.scale.span(*row.interval)}"]
    if row.standard_error and finding.scale.kind == "value":
        error = metrics.with_unit(number(row.standard_error, 2), finding.unit)
        parts.append(f"Monte Carlo standard error {error}")
    if row.n < row.planned:
        noun = "pairs" if finding.judged.across and finding.paired else f"{finding.noun}s"
        parts.append(f"after {row.n:,} of {row.planned:,} {noun}")
    return f" ({'; '.join(parts)})"


def _needed(finding: Finding) -> str:
    share, several = finding.hypothesis.criterion.share_of_seeds, len(finding.tested) > 1
    needs = f"it had to be {demand(finding.round, finding.hypothesis)}"
    if share is not None:
        needs = f"that share had to be above {exact(share)}%"
    if finding.per_seed:
        return f"{needs} in every pair"
    if not finding.by_interval:
        return f"{needs} in every scenario" if several else needs
    holm = "" if finding.judged.adjusted_p is None else ", and to hold after Holm's correction"
    return f"{needs} over the whole interval{', in every scenario' if several else ''}{holm}"


def _too_good(finding: Finding, row: Estimate) -> bool:
    """Whether a two-sided claim fails on the side that a reader would take for a success."""
    low, high = finding.judged.bounds
    if finding.scale.kind != "change" or low is None or high is None or row.estimate is None:
        return False
    beyond = row.estimate < low if finding.hypothesis.better == "lower" else row.estimate > high
    return beyond and finding.judged.verdict == "FAIL"
