"""Refuses the combinations of keys that have no sound method, and says what to write instead."""

from collections.abc import Iterator

from heldout_prereg.spec.document import KeyPath
from heldout_validation.judging.methods import TESTS, method_for, unknown_test
from heldout_validation.judging.rule import Rule

Refusals = Iterator[tuple[KeyPath, str]]

_RATE_BOUNDS = "95% is `at_least: 0.95`, and 1% is `at_most: 0.01`"


def refusals(rule: Rule) -> Refusals:
    """Each with its key path in the hypothesis. Only the first is reliable."""
    if cause := unknown_test(rule.criterion.test):
        yield ("criterion", "test"), cause
    yield from _margin(rule)
    yield from _options(rule)
    yield from _across(rule)
    yield from _binary(rule)
    if cause := method_for(rule).refusal():
        yield ("criterion",), cause


def _margin(rule: Rule) -> Refusals:
    criterion, (low, high) = rule.criterion, rule.scale.change_bounds
    path = ("criterion", criterion.kind)
    if rule.relative and low is not None and low <= -100:
        yield path, _cannot_drop(-low, "pass" if criterion.kind == "improves_by" else "fall below that bound")
    if rule.relative and high is not None and high <= -100:
        yield path, _cannot_drop(-high, "pass")
    if low == high and method_for(rule).has_p and criterion.share_of_seeds is None:
        cause = (
            "no interval lies inside a margin of zero, so no outcome could pass; "
            "give the largest change that would not matter"
        )
        yield path, cause


def _cannot_drop(percent: float, outcome: str) -> str:
    return (
        f"a positive value cannot drop by {percent:g}%, so no outcome could {outcome}; "
        "use less than 100%, or an absolute margin"
    )


def _options(rule: Rule) -> Refusals:
    criterion, test = rule.criterion, TESTS[rule.criterion.test]
    given = [key for key in ("share_of_seeds", "average", "cap") if getattr(criterion, key) is not None]
    for key in given:
        path = ("criterion", key)
        if criterion.kind == "worst_seed":
            yield path, f"`worst_seed` judges every pair alone; drop `{key}`, or write `no_worse_than`"
        if key not in test.options:
            takers = " or ".join(f"`test: {name}`" for name, each in TESTS.items() if key in each.options)
            yield path, f"`{key}` does not go with `test: {test.name}`; drop it, or use {takers}"
        if key != "share_of_seeds" and "share_of_seeds" in given:
            yield path, "`share_of_seeds` counts seeds and takes no average; drop one of the two"
    if criterion.kind == "worst_seed" and "cap" in test.options:
        yield (
            ("criterion", "test"),
            "`worst_seed` judges every pair alone; drop `test`, or write `no_worse_than`",
        )
    if criterion.average == "geometric" and not rule.relative:
        yield ("criterion", "average"), "a geometric average needs a margin in percent; drop `average`"


def _across(rule: Rule) -> Refusals:
    if not rule.across:
        return
    criterion, path = rule.criterion, ("across",)
    instead = "or drop `across` to make the claim in each scenario"
    if criterion.kind == "worst_seed":
        yield path, f"`worst_seed` has no average over scenarios; write `no_worse_than`, {instead}"
    if criterion.test != "t":
        yield path, f"only `test: t` averages over scenarios; use that, {instead}"
    if criterion.share_of_seeds is not None:
        yield path, f"no exact method averages shares over scenarios; drop `share_of_seeds`, {instead}"
    if criterion.average == "arithmetic" and rule.relative:
        yield path, f"ratios of means cannot be averaged over scenarios; use an absolute margin, {instead}"
    if rule.binary:
        cause = (
            "no exact method averages rates over scenarios; let one scenario draw its case from the seed, "
            f"{instead}"
        )
        yield path, cause


def _binary(rule: Rule) -> Refusals:
    if not rule.binary:
        return
    criterion, path = rule.criterion, ("criterion", rule.criterion.kind)
    if criterion.margin and criterion.margin.relative:
        cause = (
            "a binary metric needs an absolute margin, a difference of rates: "
            f"{criterion.margin.value:g} percentage points are {{absolute: {criterion.margin.value / 100:g}}}"
        )
        yield path, cause
    if criterion.test != "t" and TESTS[criterion.test].decided_by == "interval":
        yield ("criterion", "test"), "a binary metric has an exact test of its own; drop `test`"
    # Where no interval of a rate decides, a bound counts as met, so that `at_most: 0` is a fair claim.
    of_a_rate = criterion.share_of_seeds is None and method_for(rule).has_p
    sizes = [abs(bound) for _, bound in rule.scale.sides] if criterion.margin else criterion.limits
    if rule.holds_for_any_rate or not all(size is None or 0 <= size <= 1 for size in sizes):
        example = "2 percentage points are {absolute: 0.02}" if criterion.margin else _RATE_BOUNDS
        yield path, f"rates lie between 0 and 1, and a claim must exclude some of them; {example}"
    if of_a_rate and criterion.margin and criterion.margin.value == 1:
        yield path, "no interval lies beyond a difference of 1; 1 percentage point is {absolute: 0.01}"
    if of_a_rate and not all(limit is None or 0 < limit < 1 for limit in criterion.limits):
        cause = (
            "a rate's bound must lie above 0 and below 1, as in `at_least: 0.95` or `at_most: 0.01`; "
            "no sample shows that something always or never happens"
        )
        yield path, cause
