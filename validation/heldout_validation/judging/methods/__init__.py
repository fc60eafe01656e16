"""The statistical methods, one object each, and the choice among them.

To add a test, subclass `Method` in a module here and name it in `TESTS`. `check`, `pilot`, the verdicts and
the reports need nothing else.
"""

from typing import NamedTuple

from heldout_prereg.errors import InputError
from heldout_prereg.spec.checks import suggestion
from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_validation.judging.methods.base import Method, MethodWords
from heldout_validation.judging.methods.bounded import Bounded
from heldout_validation.judging.methods.figures import Point, WorstSeed
from heldout_validation.judging.methods.rates import Rate, RateDifference, Share
from heldout_validation.judging.methods.student import Fieller, Student, Welch
from heldout_validation.judging.methods.wilcoxon import Wilcoxon
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample

__all__ = [
    "TESTS",
    "Method",
    "MethodWords",
    "holm_family",
    "method_for",
    "scales_of",
    "unknown_test",
    "words_of",
]

TESTS: dict[str, type[Method]] = {method.name: method for method in (Student, Wilcoxon, Point, Bounded)}
"""What a criterion's `test` may name."""

# These follow from other keys of the file, or from the data.
_IMPLIED: dict[str, type[Method]] = {
    method.name: method for method in (WorstSeed, Share, Rate, RateDifference, Welch, Fieller)
}


def unknown_test(name: str) -> str | None:
    return None if name in TESTS else f"there is no test {name!r}; {suggestion(name, TESTS)}"


def method_for(rule: Rule, sample: Sample | None = None) -> Method:
    """The method that the rule asks for, or the exact one if the sample turns out to be binary.

    Raises InputError for an unknown test. `combinations.refusals` must have found nothing else in the rule.
    """
    criterion = rule.criterion
    if cause := unknown_test(criterion.test):
        raise InputError(cause)
    test, binary = TESTS[criterion.test], rule.binary if sample is None else sample.binary
    if criterion.kind == "worst_seed":
        return WorstSeed(rule)
    if criterion.share_of_seeds is not None:
        return Share(rule)
    if rule.across:
        return Welch(rule)
    if criterion.average == "arithmetic" and rule.relative:
        return Fieller(rule)
    if binary and not test.takes_binary and not rule.relative:
        return Rate(rule) if rule.one_arm else RateDifference(rule)
    return test(rule)


def words_of(round: Round, hypothesis: Hypothesis, method: str | None = None) -> MethodWords:
    """The words for the method that the hypothesis asks for, or for the one named in a verdict on it."""
    rule = Rule.of(round, hypothesis)
    return (method_for(rule) if method is None else (TESTS | _IMPLIED)[method](rule)).words


class Scales(NamedTuple):
    """What a hypothesis's figures are held against, as in the fields of a JudgedHypothesis."""

    relative: bool
    bounds: tuple[float | None, float | None]
    pair_relative: bool
    pair_bounds: tuple[float | None, float | None]


def scales_of(round: Round, hypothesis: Hypothesis) -> Scales:
    method = method_for(rule := Rule.of(round, hypothesis))
    relative = rule.relative and method.words.figure == "change"
    return Scales(relative, method.scale.change_bounds, rule.relative, rule.scale.change_bounds)


def holm_family(round: Round) -> list[Hypothesis]:
    """The hypotheses that are corrected together: under `correction: holm`, all that have a p."""
    return [h for h in round.hypotheses if round.correction == "holm" and method_for(Rule.of(round, h)).has_p]
