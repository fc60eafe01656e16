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
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.versions import KNOWN_RULES
from heldout_validation.statistics.power import fewest_seeds, t_power

LOOKS, MOST = (10, 20, 40), 80
Table = Iterator[list[object]]
"""The header, and then the rows."""


class Rates(NamedTuple):
    passed: float
    unwarned: float
    """Passed, and without a warning."""
    seeds: float
    """Per scenario, on average."""


def study(design: Design, scenarios: list[Arms]) -> tuple[bool, bool, int]:
    """Whether it passes, whether it does so without a warning, and the seeds that it takes."""
    for look, seeds in enumerate(design.seeds):
        parts = [
            Sample.of(design.rule, old[:n], new[:n]) for (old, new), n in zip(scenarios, seeds, strict=True)
        ]
        sample = Sample.joining(parts) if design.rule.across else parts[0]
        method = design.method(look, sample)
        # Most looks cannot pass, as their p shows at a fraction of an interval's cost. That they could refute
        # is left out, which can only add passes and seeds.
        if method.has_p and any(
            method.p_value(sample, *side) > method.rule.alpha for side in method.scale.sides
        ):
            continue
        if method.assess(sample).failure is None:
            return True, not (method.has_p and any(method.doubts(sample))), sample.seeds
    return False, False, sample.seeds


def simulate(design: Design, draw: Callable[[Generator, int], Arms], studies: int, name: str) -> Rates:
    generator, totals = np.random.default_rng(zlib.crc32(name.encode())), design.seeds[-1]
    outcomes = [study(design, [draw(generator, n) for n in totals]) for _ in range(studies)]
    return Rates(*np.mean(outcomes, axis=0))


def rates(claim: Claim, noise: str, n: int, studies: int, *, on_margin: bool, spending: str = "") -> Rates:
    """With looks if `spending` is given."""
    design = Design.of(claim.rule, [n] * claim.scenarios, LOOKS if spending else (), spending)
    name = f"{claim.label} {noise} {n} {on_margin}"
    return simulate(design, lambda generator, n: claim.draw(generator, noise, n, on_margin), studies, name)


def wrong_passes(studies: int) -> Table:
    yield ["wrong passes at 5, 20 and 80 seeds", *NOISES]
    for claim in CLAIMS:

        def cell(noise: str, n: int, claim: Claim = claim) -> str:
            if not Design.of(claim.rule, [n], (), "").method(0).could_pass(n):
                return "–"
            return f"{100 * rates(claim, noise, n, studies, on_margin=True).passed:.1f}"

        yield [claim.label, *(" / ".join(cell(noise, n) for n in (5, 20, MOST)) for noise in NOISES)]


def power(studies: int) -> Table:
    yield ["power at 20 and 80 seeds", *NOISES]
    for claim in CLAIMS:
        found = [
            [rates(claim, noise, n, studies // 4, on_margin=False) for n in (20, MOST)] for noise in NOISES
        ]
        yield [claim.label, *(" / ".join(f"{100 * each.passed:.0f}" for each in cell) for cell in found)]


def looks(studies: int) -> Table:
    yield ["wrong passes with looks", *NOISES, "normal, `obrien-fleming`"]
    designs = [*((noise, "pocock") for noise in NOISES), ("normal", "obrien-fleming")]
    for claim in _with_looks():
        found = [rates(claim, noise, MOST, studies, on_margin=True, spending=how) for noise, how in designs]
        yield [claim.label, *(f"{100 * each.passed:.1f}" for each in found)]


def savings(studies: int) -> Table:
    yield ["power, and mean seeds", "no looks", "`pocock`", "`obrien-fleming`"]
    example = Claim("`t`, −5% against `improves_by: 2%`", {"improves_by": "2%"}, geometric(-2, -5))
    for claim in (example, *_with_looks()):
        designs = ("", "pocock", "obrien-fleming")
        found = [rates(claim, "normal", MOST, studies // 4, on_margin=False, spending=how) for how in designs]
        yield [claim.label, *(f"{each.passed:.0%}, {each.seeds:.0f}" for each in found)]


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
            simulate(Design.of(replace(rule, rules=KNOWN_RULES[version]), [n], (), ""), draw, studies, label)
            for version in (1, 2)
        )
        yield [label, n, *(f"{share:.1%}" for share in (old.passed, new.passed, new.unwarned))]


def bounded(studies: int) -> Table:
    yield ["`{improves_by: 2%, test: bounded, cap: 100%}` on 20 seeds", "passes"]
    rule = Claim("", {"improves_by": "2%", "test": "bounded", "cap": "100%"}, geometric(0, 0)).rule

    def clear(generator: Generator, n: int) -> Arms:
        return ratios(generator, generator.normal(math.log(0.78), 0.08, n))

    def hostile(generator: Generator, n: int) -> Arms:
        usual = (math.log(0.98) - 0.3 * math.log(2)) / 0.7
        return ratios(generator, np.where(generator.random(n) < 0.3, math.log(2), usual))

    for label, draw in (("−22%, with a spread of 8%", clear), ("−2%, with 30% of pairs at the cap", hostile)):
        yield [label, f"{simulate(Design.of(rule, [20], (), ''), draw, studies, label).passed:.1%}"]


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
            ranges = [_pilot(claim, claim.rule, generator, scenarios, seeds) for _ in range(studies // 8)]
            low, likely, high = np.array(ranges).T
            first, last = np.quantile(likely, [0.1, 0.9], method="nearest")
            single = f"{first:,.0f} to {last:,.0f}".replace("inf", "no count")
            shares = ((low <= needed) & (needed <= high), needed > high, np.isinf(high))
            yield [scenarios, seeds, needed, single, *(f"{share.mean():.0%}" for share in shares)]


def _pilot(claim: Claim, rule: Rule, generator: Generator, scenarios: int, seeds: int) -> list[float]:
    samples = [Sample.of(rule, *claim.draw(generator, "normal", seeds, False)) for _ in range(scenarios)]
    found = PowerModel(samples).seed_range()
    return [count or math.inf for count in (found.low, found.likely, found.high)]


@cache
def _with_looks() -> list[Claim]:
    return [claim for claim in CLAIMS if len(Design.of(claim.rule, [MOST], LOOKS, "").seeds) > 1]


TABLES = {table.__name__: table for table in (wrong_passes, power, rules, bounded, looks, savings, pilots)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the calibration tables.")
    parser.add_argument(
        "tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; default: all"
    )
    parser.add_argument(
        "--studies", type=int, default=4000, help="simulated studies per rate of wrong passes"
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
