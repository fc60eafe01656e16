"""Criteria in words, and other pieces of sentences. All are plain text; each format escapes them."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from heldout_prereg.plan.runs import Case
from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_prereg.wording import listing
from heldout_reports.numbers import exact, level_text
from heldout_reports.sections import metrics
from heldout_reports.text import one_line
from heldout_validation.judging import words_of

_Text = TypeVar("_Text")
ON = {"seed": "on", "case": "in", "item": "on"}
_TENTHS = {50.0: "five", 60.0: "six", 70.0: "seven", 80.0: "eight", 90.0: "nine"}


def criterion_sentence(round: Round, hypothesis: Hypothesis) -> str:
    """What the hypothesis needs in order to pass, as one sentence."""
    words, share = words_of(round, hypothesis), hypothesis.criterion.share_of_seeds
    metric = metrics.opening(round, hypothesis.metric, metrics.full_name(round, hypothesis.metric))
    needs = f"{metric} must be {demand(round, hypothesis)} {with_arms(round, hypothesis)}"
    noun = unit_noun(round, round.scenarios_of(hypothesis))
    if share is not None:
        needs += f" {_more_than(share, noun)}"
    if words.decided_by == "worst":
        needs, test = f"{needs} {ON[noun]} every single {noun}", ""
    elif words.decided_by == "estimate":
        test = f", judged by the {words.arm_summary}s alone"
    else:
        # With looks, the level of a single claim depends on how many share the error rate.
        divided = round.seeds.looks and round.correction == "holm"
        level = "" if divided else f"{level_text(1 - 2 * round.alpha)} "
        test = f", judged by the whole {level}{'repeated ' if round.seeds.looks else ''}{words.interval_name}"
        test += " at some planned look" if round.seeds.looks else ""
        if round.correction == "holm":
            test += f" and {'Bonferroni' if divided else 'Holm'}'s correction"
    proviso = f"; {words.proviso}" if words.proviso else ""
    if (limit := round.metric(hypothesis.metric).censor_at) is not None:
        proviso += f"; values above {exact(limit)} count as {exact(limit)}"
    return one_line(f"{needs}, {_where(round, hypothesis)}{test}{proviso}.")


def unit_noun(round: Round, scenarios: Collection[str] = ()) -> str:
    """What a reader counts in those scenarios, or in all: `item` or `case` if each seed is one, or `seed`."""
    scenarios = scenarios or round.scenarios
    if all(name in round.pools for name in scenarios):
        return "item"
    return "case" if all(name in round.drawn for name in scenarios) else "seed"


def _more_than(share: float, noun: str) -> str:
    if noun == "case" and share in _TENTHS:
        return f"in more than {_TENTHS[share]} cases of ten"
    return f"{ON[noun]} more than {exact(share)}% of all {noun}s"


def demand(round: Round, hypothesis: Hypothesis) -> str:
    """What the metric must be: `more than 2% lower`, `within ±5 ms`, `at most 0.1`."""
    criterion, words = hypothesis.criterion, words_of(round, hypothesis)
    unit = metrics.unit_of(round, hypothesis.metric)
    # An interval must clear its margin, while a single figure may lie on it.
    strict = words.decided_by == "interval" and words.figure != "share"
    if criterion.margin is None:
        return metrics.with_unit(_fixed_range(*criterion.limits, strict=strict), unit)
    margin = criterion.margin
    size = f"{exact(margin.value)}%" if margin.relative else metrics.with_unit(exact(margin.value), unit)
    better, worse = ("lower", "higher") if hypothesis.better == "lower" else ("higher", "lower")
    if criterion.kind == "within":
        return f"within ±{size}"
    if margin.value == 0:
        return better if strict or criterion.kind == "improves_by" else f"no {worse}"
    if criterion.kind == "improves_by":
        return f"{'more than' if strict else 'at least'} {size} {better}"
    return f"{'less than' if strict else 'at most'} {size} {worse}"


def with_arms(round: Round, hypothesis: Hypothesis, *, measured: bool = False) -> str:
    """What follows a demand, or a `measured` amount: `with new than with old`."""
    if (baseline := round.baseline_of(hypothesis)) is None:
        return f"with {hypothesis.candidate}"
    if hypothesis.criterion.kind == "within" and not measured:
        return f"with {hypothesis.candidate}, compared with {baseline}"
    return f"with {hypothesis.candidate} than with {baseline}"


def _fixed_range(low: float | None, high: float | None, *, strict: bool) -> str:
    if low is not None and high is not None:
        return f"between {exact(low)} and {exact(high)}"
    if low is not None:
        return f"{'above' if strict else 'at least'} {exact(low)}"
    return f"{'below' if strict else 'at most'} {exact(high or 0)}"


def _where(round: Round, hypothesis: Hypothesis) -> str:
    scenarios = round.scenarios_of(hypothesis)
    named = hypothesis.scenarios or scenarios  # as in the file, where a sweep stands for its scenarios
    places = listing((n if n in round.scenarios else f"each scenario of {n}" for n in named), len(named))
    if len(scenarios) == len(round.scenarios) > 2:
        places = f"{'' if hypothesis.across else 'each of '}the {len(scenarios):,} scenarios"
    return f"{'on average over' if hypothesis.across else 'in'} {places}"


def case_text(case: Case, item_names: Mapping[str, str]) -> str:
    name = item_names.get(str(case.item))
    return f"{case} ({name})" if name else str(case)


def shared(texts: Mapping[str, Iterable[_Text]]) -> dict[_Text, list[str]]:
    """For each text, the names that have it, so that it can be said once for them all."""
    names: dict[_Text, list[str]] = {}
    for name, own in texts.items():
        for text in own:
            names.setdefault(text, []).append(name)
    return names


def full_stop(text: str) -> str:
    """A user's phrase as a sentence that another can follow."""
    return text if text.rstrip("\"'”)").endswith((".", "!", "?", "…", "。")) else f"{text}."
