"""Criteria in words. All sentences here are plain text; templates escape them."""

from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_prereg.wording import listing
from heldout_reports.numbers import exact
from heldout_reports.text import one_line
from heldout_validation.judging import words_of
from heldout_validation.runners.traits import traits_of


def criterion_sentence(round: Round, hypothesis: Hypothesis) -> str:
    """What the hypothesis needs in order to pass, as one sentence."""
    criterion, scenarios = hypothesis.criterion, round.scenarios_of(hypothesis)
    everywhere = len(scenarios) == len(round.scenarios) > 2
    where = f"each of the {len(scenarios):,} scenarios" if everywhere else listing(scenarios, len(scenarios))
    rival = f"{round.baseline_of(hypothesis)} on {hypothesis.metric}"
    directed = f"{rival} ({hypothesis.better} is better)"
    size = margin_text(round, hypothesis) + (" of the baseline" if criterion.margin.relative else "")
    zero, strict = criterion.margin.value == 0, by_interval(round, hypothesis)

    if criterion.kind == "within":
        demand = f"match {rival} to within ±{size}"
    elif criterion.kind == "improves_by" or (zero and strict):
        amount = "any amount" if zero else f"{'more than' if strict else 'at least'} {size}"
        demand = f"beat {directed} by {amount}"
    elif strict:
        demand = f"not trail {directed} by as much as {size}"
    else:
        demand = f"not trail {directed}" + ("" if zero else f" by more than {size}")

    words = words_of(round, hypothesis)
    if words.decided_by == "worst":
        test = " on any single seed"
    elif words.decided_by == "estimate":
        test = f", judged by the arms' {words.arm_summary}s alone"
    else:
        test = f", judged by the whole {interval_name(round, hypothesis)}"
        test += " and Holm's correction" if round.correction == "holm" else ""
    return one_line(f"In {where}, {hypothesis.candidate} must {demand}{test}.")


def by_interval(round: Round, hypothesis: Hypothesis) -> bool:
    """Whether an interval decides the verdict, rather than a single figure."""
    return words_of(round, hypothesis).decided_by == "interval"


def by_point(round: Round, hypothesis: Hypothesis) -> bool:
    """Whether the arms' means or medians alone decide the verdict."""
    return words_of(round, hypothesis).decided_by == "estimate"


def level_text(round: Round) -> str:
    return f"{exact(100 - 200 * round.alpha)}%"


def interval_name(round: Round, hypothesis: Hypothesis) -> str:
    return f"{level_text(round)} {words_of(round, hypothesis).interval_name}"


def margin_text(round: Round, hypothesis: Hypothesis) -> str:
    margin = hypothesis.criterion.margin
    return f"{exact(margin.value)}%" if margin.relative else with_unit(exact(margin.value), round, hypothesis)


def describe_metric(round: Round, metric: str) -> tuple[str, str]:
    """What the metric measures, and its unit. Both are empty where only the user knows."""
    known = traits_of(round).metrics.get(metric)
    return (known.label, known.unit) if known else ("", "")


def with_unit(figure: str, round: Round, hypothesis: Hypothesis) -> str:
    return f"{figure} {describe_metric(round, hypothesis.metric)[1]}".rstrip()


def full_stop(text: str) -> str:
    """A user's phrase as a sentence that another can follow."""
    return text if text.rstrip("\"'”)").endswith((".", "!", "?", "…", "。")) else f"{text}."
