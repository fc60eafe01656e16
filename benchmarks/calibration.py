"""Error rates of the verdict rules and coverage of the pilot's range, by seeded simulation.

    python benchmarks/calibration.py [--studies 10000]

Prints the tables of docs/statistics.md.
"""

import argparse
import math
from collections.abc import Callable

import numpy as np

from heldout_prereg.spec.schema import Criterion
from heldout_validation.judging.methods import method_for
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics.differences import Floats
from heldout_validation.statistics.power import fewest_seeds, t_power

Noise = Callable[[np.random.Generator, int], Floats]

SEED_COUNTS = (3, 5, 20, 100)
TESTS = ("t", "wilcoxon", "point")
SPREAD = 0.04
# The true change in percent that sits exactly on each criterion's margin of 2%.
ON_THE_MARGIN = {"improves_by": -2, "no_worse_than": 2, "within": 2}
# Each has mean 0. The first three have standard deviation 1.
NOISES: dict[str, Noise] = {
    "normal": lambda generator, n: generator.standard_normal(n),
    "heavy tails": lambda generator, n: generator.standard_t(3, n) / math.sqrt(3),
    "skewed": lambda generator, n: generator.standard_exponential(n) - 1,
    "rare blow-ups": lambda generator, n: (
        generator.standard_normal(n) + 25 * (generator.random(n) < 0.02) - 0.5
    ),
}


def rule_for(kind: str, test: str) -> Rule:
    criterion = Criterion.model_validate({kind: "2%", "test": test})
    return Rule(criterion, higher_is_better=False, alpha=0.05, deterministic=False)


def draw(generator: np.random.Generator, rule: Rule, percent: float, noise: str, n: int) -> Sample:
    baseline = 100 * np.exp(generator.normal(0, 0.05, n))
    candidate = baseline * (1 + percent / 100) * np.exp(SPREAD * NOISES[noise](generator, n))
    return Sample.of(rule, baseline, candidate)


def pass_rate(kind: str, test: str, noise: str, n: int, studies: int) -> str:
    rule, generator = rule_for(kind, test), np.random.default_rng(n)
    if n < method_for(rule).fewest_pairs:
        return "refused"
    samples = (draw(generator, rule, ON_THE_MARGIN[kind], noise, n) for _ in range(studies))
    return f"{np.mean([method_for(rule).assess(sample).failure is None for sample in samples]):.1%}"


def pilot_row(scenarios: int, design_seeds: int, pilots: int) -> list[object]:
    """Pilots of a true change of -4.25% against `improves_by: 2%`, for which one scenario needs 20 seeds."""
    rule, generator, percent = rule_for("improves_by", "t"), np.random.default_rng(design_seeds), -4.25
    models = [
        PowerModel([draw(generator, rule, percent, "normal", design_seeds) for _ in range(scenarios)], 0)
        for _ in range(pilots)
    ]
    standardised_margins = np.full((1, scenarios), (math.log(0.98) - math.log1p(percent / 100)) / SPREAD)
    needed = fewest_seeds(lambda n: t_power(standardised_margins, np.array(n), 0.05).prod(), 2) or math.inf
    ranges = [model.seed_range() for model in models]
    low, likely, high = np.array([[n or math.inf for n in (r.low, r.likely, r.high)] for r in ranges]).T
    first, last = np.quantile(likely, [0.1, 0.9], method="nearest")
    single = f"{first:,.0f} to {last:,.0f}".replace("inf", "no count")
    shares = ((low <= needed) & (needed <= high), needed > high, np.isinf(high))
    return [scenarios, design_seeds, needed, single, *(f"{share.mean():.0%}" for share in shares)]


def print_header(*cells: object) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the calibration tables.")
    parser.add_argument("--studies", type=int, default=10_000, help="simulated studies per rate")
    parser.add_argument("--pilots", type=int, default=1000, help="simulated pilots per row")
    arguments = parser.parse_args()
    counts = [f"{n} seeds" for n in SEED_COUNTS]

    def rates(kind: str, test: str, noise: str) -> list[str]:
        return [pass_rate(kind, test, noise, n, arguments.studies) for n in SEED_COUNTS]

    print_header("criterion", "test", *counts)
    for kind in ON_THE_MARGIN:
        for test in TESTS:
            print_row(f"`{kind}`", f"`{test}`", *rates(kind, test, "normal"))
    print_header("noise", "test", *counts)
    for noise in list(NOISES)[1:]:
        for test in TESTS:
            print_row(noise, f"`{test}`", *rates("no_worse_than", test, noise))
    print_header(
        "scenarios", "design seeds", "true need", "single figure", "in range", "above range", "no upper end"
    )
    for scenarios in (1, 5):
        for design_seeds in (3, 10, 30):
            print_row(*pilot_row(scenarios, design_seeds, arguments.pilots))


if __name__ == "__main__":
    main()
