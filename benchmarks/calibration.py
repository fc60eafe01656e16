"""Wrong passes and power of every method, fixed and with looks, by seeded simulation.

    python benchmarks/calibration.py [--studies 4000] [TABLE ...]

Prints the tables of docs/statistics.md. Each study is judged by the code that judges a round.
"""

import argparse
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from calibration_claims import CLAIMS, NOISES, SPREAD, Arms, Claim, Generator, counts, geometric, ratios

from heldout_validation.judging.looks import Design
from heldout_validation.judging.methods import Method, method_for
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.versions import KNOWN_RULES
from heldout_validation.statistics.power import fewest_seeds, t_power
from heldout_validation.statistics.spending import SPENDING

LOOKS, MOST = (10, 20, 40), 80
Table = Iterator[list[object]]
"""The header, and then the rows."""


class Rates(NamedTuple):
    passed: float
    unwarned: float
    """Passed, and without a warning."""
    seeds: float
    """Per scenario, on average."""


class Simulation:
    """Studies under several designs at once, which share their draws and so the work on each sample."""

    def __init__(self, rule: Rule, designs: list[Design]) -> None:
        self.rule, self.designs = rule, designs
        self._methods: dict[tuple[int, int, bool], Method] = {}

    def rates(self, draw: Callable[[Generator, int], Arms], studies: int, name: str) -> list[Rates]:
        generator = np.random.default_rng(zlib.crc32(name.encode()))
        totals = max(design.seeds[-1] for design in self.designs)
        outcomes = [self._study([draw(generator, n) for n in totals]) for _ in range(studies)]
        return [Rates(*means) for means in np.mean(outcomes, axis=0)]

    def _study(self, scenarios: list[Arms]) -> list[Rates]:
        @cache
        def first(n: int) -> tuple[Sample, float]:
            parts = [Sample.of(self.rule, old[:n], new[:n]) for old, new in scenarios]
            sample = Sample.joining(parts) if self.rule.across else parts[0]
            method = method_for(self.rule, sample)
            return sample, max(method.p_value(sample, *side) for side in method.scale.sides) * method.has_p

        return [self._outcome(place, first) for place in range(len(self.designs))]

    def _outcome(self, place: int, first: Callable[[int], tuple[Sample, float]]) -> Rates:
        design = self.designs[place]
        for look, seeds in enumerate(design.seeds):
            sample, p_value = first(seeds[0])
            if (key := (place, look, sample.binary)) not in self._methods:
                self._methods[key] = design.method(look, sample)
            method = self._methods[key]
            # Most looks cannot pass, as their p shows at a fraction of an interval's cost. That they could
            # refute is left out, which can only add passes and seeds.
            if p_value <= method.rule.alpha and method.assess(sample).failure is None:
                return Rates(True, not (method.has_p and any(method.doubts(sample))), sample.seeds)
        return Rates(False, False, sample.seeds)


def fixed(rule: Rule, n: int, draw: Callable[[Generator, int], Arms], studies: int, name: str) -> Rates:
    return Simulation(rule, [Design.of(rule, [n], (), "")]).rates(draw, studies, name)[0]


@cache
def rates(claim: Claim, noise: str, studies: int, *, on_margin: bool) -> dict[int | str, Rates]:
    """By count of seeds, if that is not refused, and by spending function, if the claim can have looks."""
    rule = claim.rule
    sizes = [n for n in (5, 20, MOST) if method_for(rule).could_pass(n) and (on_margin or n > 5)]
    designs: dict[int | str, Design] = {n: Design.of(rule, [n] * claim.scenarios, (), "") for n in sizes}
    if method_for(rule).has_p and (on_margin or noise == "normal"):
        designs |= {how: Design.of(rule, [MOST] * claim.scenarios, LOOKS, how) for how in SPENDING}
    studies //= (1 if noise == "normal" else 2) * (1 if on_margin else 4)
    found = Simulation(rule, list(designs.values())).rates(
        lambda generator, n: claim.draw(generator, noise, n, on_margin), studies, f"{claim.label} {noise}"
    )
    return dict(zip(designs, found, strict=True))


def percents(found: dict[int | str, Rates], *designs: int | str, digits: int = 1) -> str:
    return " / ".join(f"{100 * found[key].passed:.{digits}f}" if key in found else "–" for key in designs)


def wrong_passes(studies: int) -> Table:
    yield ["wrong passes at 5, 20 and 80 seeds", *NOISES]
    for claim in CLAIMS:
        found = (rates(claim, noise, studies, on_margin=True) for noise in NOISES)
        yield [claim.label, *(percents(each, 5, 20, MOST) for each in found)]


def power(studies: int) -> Table:
    yield ["power at 20 and 80 seeds", *NOISES]
    for claim in CLAIMS:
        found = (rates(claim, noise, studies, on_margin=False) for noise in NOISES)
        yield [claim.label, *(percents(each, 20, MOST, digits=0) for each in found)]


def looks(studies: int) -> Table:
    yield ["wrong passes with looks, by `pocock` and `obrien-fleming`", *NOISES]
    for claim in _with_looks():
        found = (rates(claim, noise, studies, on_margin=True) for noise in NOISES)
        yield [claim.label, *(percents(each, *SPENDING) for each in found)]


def savings(studies: int) -> Table:
    yield ["power (mean seeds), normal noise", "no looks", *(f"`{how}`" for how in SPENDING)]
    example = Claim("`t`, −5% against `improves_by: 2%`", {"improves_by": "2%"}, geometric(-2, -5))
    for claim in (example, *_with_looks()):
        found = rates(claim, "normal", studies, on_margin=False)
        cells = (f"{100 * found[key].passed:.0f} ({found[key].seeds:.0f})" for key in (MOST, *SPENDING))
        yield [claim.label, *cells]


def rules(studies: int) -> Table:
    """What rules 2 changed. Every pass here is wrong."""
    yield ["on the margin", "seeds", "rules 1", "rules 2", "rules 2, and no warning"]

    def events(generator: Generator, n: int) -> Arms:
        luck = generator.random(n)
        return (luck < 0.2).astype(float), (luck < 0.22).astype(float)

    def counted(chance: float) -> Callable[[Generator, int], Arms]:
        return lambda generator, n: counts(generator, n, chance)

    def noisy(noise: str) -> Callable[[Generator, int], Arms]:
        return lambda generator, n: geometric(2, 0)(generator, noise, n, True)

    cases = [
        ("rates of 20% and 22%", {"absolute": 0.02}, events, 40),
        *(
            (f"one more in {c:.0%} of pairs", {"absolute": c}, counted(c), n)
            for c in (0.02, 0.1)
            for n in (20, 80)
        ),
        *((noise, "2%", noisy(noise), 20) for noise in ("normal", "skewed", "blow-ups")),
    ]
    for label, margin, draw, n in cases:
        rule = Claim(label, {"no_worse_than": margin}, geometric(0, 0)).rule
        old, new = (
            fixed(replace(rule, rules=KNOWN_RULES[version]), n, draw, studies, label) for version in (1, 2)
        )
        yield [label, n, *(f"{share:.1%}" for share in (old.passed, new.passed, new.unwarned))]


def bounded(studies: int) -> Table:
    yield ["`{improves_by: 2%, test: bounded, cap: 100%}`, true change", "passes on 20 seeds", "with looks"]
    rule = Claim("", {"improves_by": "2%", "test": "bounded", "cap": "100%"}, geometric(0, 0)).rule

    def clear(generator: Generator, n: int) -> Arms:
        return ratios(generator, generator.normal(math.log(0.78), 0.08, n))

    def hostile(generator: Generator, n: int) -> Arms:
        usual = (math.log(0.98) - 0.3 * math.log(2)) / 0.7
        return ratios(generator, np.where(generator.random(n) < 0.3, math.log(2), usual))

    for label, draw in (("−22%, with a spread of 8%", clear), ("−2%, with 30% of pairs at the cap", hostile)):
        designs = [Design.of(rule, [20], (), ""), Design.of(rule, [MOST], LOOKS, "pocock")]
        found = Simulation(rule, designs).rates(draw, studies // (4 if draw is clear else 1), label)
        yield [label, *(f"{100 * each.passed:.1f}" for each in found)]


def pilots(studies: int) -> Table:
    """Of a true change of -4.25% against `improves_by: 2%`, for which one scenario needs 20 seeds."""
    yield [
        "scenarios",
        "design seeds",
        "true need",
        "single figure",
        "in range",
        "above range",
        "no upper end",
    ]
    claim = Claim("", {"improves_by": "2%"}, geometric(-2, -4.25))
    for scenarios in (1, 5):
        margins = np.full((1, scenarios), (math.log(0.98) - math.log(0.9575)) / SPREAD)
        needed = fewest_seeds(lambda n, margins=margins: t_power(margins, np.array(n), 0.05).prod(), 2)
        for seeds in (3, 10, 30):
            generator = np.random.default_rng(seeds)
            ranges = [_pilot(claim, generator, scenarios, seeds) for _ in range(studies // 8)]
            low, likely, high = np.array(ranges).T
            first, last = np.quantile(likely, [0.1, 0.9], method="nearest")
            single = f"{first:,.0f} to {last:,.0f}".replace("inf", "no count")
            shares = ((low <= needed) & (needed <= high), needed > high, np.isinf(high))
            yield [scenarios, seeds, needed, single, *(f"{share.mean():.0%}" for share in shares)]


def _pilot(claim: Claim, generator: Generator, scenarios: int, seeds: int) -> list[float]:
    samples = [
        Sample.of(claim.rule, *claim.draw(generator, "normal", seeds, False)) for _ in range(scenarios)
    ]
    found = PowerModel(samples).seed_range()
    return [count or math.inf for count in (found.low, found.likely, found.high)]


def _with_looks() -> list[Claim]:
    return [claim for claim in CLAIMS if method_for(claim.rule).has_p]


TABLES = {table.__name__: table for table in (wrong_passes, power, rules, bounded, looks, savings, pilots)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the calibration tables.")
    parser.add_argument(
        "tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; default: all"
    )
    parser.add_argument(
        "--studies", type=int, default=4000, help="per rate of wrong passes under normal noise"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {min(unknown)!r}")
    for name in arguments.tables or TABLES:
        print()
        for place, cells in enumerate(TABLES[name](arguments.studies)):
            for row in [cells, ["---"] * len(cells)] if place == 0 else [cells]:
                print("| " + " | ".join(map(str, row)) + " |", flush=True)


if __name__ == "__main__":
    main()
