"""The claims and the noises that `calibration.py` simulates, each with a known truth."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, stats

from heldout_prereg.spec.schema import Criterion
from heldout_validation.judging.rule import Rule
from heldout_validation.statistics.differences import Floats

Generator = np.random.Generator
Arms = tuple[Floats, Floats]
Draw = Callable[[Generator, str, int, bool], Arms]
"""From a noise, a count, and whether the truth is on the margin or well inside it, to both arms' values."""

SPREAD = 0.04
NOISES = ("normal", "skewed", "blow-ups", "sparse")
# The chance and the size, in units of SPREAD, of a blow-up: with it a value is 1.8 times as large.
BLOW_UP, BLOW_UP_SIZE = 0.02, 15


def noise_of(generator: Generator, noise: str, n: int) -> Floats:
    """With mean 0. Skew and blow-ups go toward the bad side."""
    if noise == "skewed":
        return SPREAD * (generator.standard_exponential(n) - 1)
    normal = generator.standard_normal(n)
    if noise == "blow-ups":
        return SPREAD * (normal + BLOW_UP_SIZE * ((generator.random(n) < BLOW_UP) - BLOW_UP))
    return SPREAD * normal


def noise_cdf(noise: str, value: float) -> float:
    x = value / SPREAD
    if noise == "skewed":
        return float(stats.expon.cdf(x + 1))
    if noise == "blow-ups":
        x += BLOW_UP * BLOW_UP_SIZE
        return float((1 - BLOW_UP) * stats.norm.cdf(x) + BLOW_UP * stats.norm.cdf(x - BLOW_UP_SIZE))
    return float(stats.norm.cdf(x))


def mean_factor(noise: str) -> float:
    """The mean of exp(noise)."""
    if noise == "skewed":
        return math.exp(-SPREAD) / (1 - SPREAD)
    size = SPREAD * BLOW_UP_SIZE * (noise == "blow-ups")
    return math.exp(SPREAD**2 / 2 - BLOW_UP * size) * (1 + BLOW_UP * math.expm1(size))


def counts(generator: Generator, n: int, chance: float, low: int = 5) -> Arms:
    """Whole numbers around 10 that tie, except that with that chance the candidate has one more."""
    baseline = generator.integers(low, 16, n).astype(float)
    return baseline, baseline + (generator.random(n) < chance)


def ratios(generator: Generator, logs: Floats) -> Arms:
    baseline = 100 * np.exp(generator.normal(0, 0.05, len(logs)))
    return baseline, baseline * np.exp(logs)


def geometric(margin: float, inside: float) -> Draw:
    """The mean log ratio is that of `margin` percent, or of `inside`."""

    def draw(generator: Generator, noise: str, n: int, on_margin: bool) -> Arms:
        truth = math.log1p((margin if on_margin else inside) / 100)
        if noise != "sparse":
            return ratios(generator, truth + noise_of(generator, noise, n))
        one_unit = np.log1p(1 / np.arange(5, 16)).mean()
        return counts(generator, n, truth / one_unit if on_margin else 0.0)

    return draw


def arithmetic(generator: Generator, noise: str, n: int, on_margin: bool) -> Arms:
    """The ratio of the means is 1.02, or 0.99."""
    if noise == "sparse":
        return counts(generator, n, 0.2 if on_margin else 0.0)
    shift = math.log((1.02 if on_margin else 0.99) / mean_factor(noise))
    return ratios(generator, shift + noise_of(generator, noise, n))


def one_arm(generator: Generator, noise: str, n: int, on_margin: bool) -> Arms:
    """The mean is 10.2, or 9.9."""
    if noise == "sparse":
        return np.zeros(n), 10.0 + (generator.random(n) < 0.2 * on_margin)
    return np.zeros(n), (10.2 if on_margin else 9.9) + 10 * noise_of(generator, noise, n)


def share(on_the_margin: float) -> Draw:
    """A change of at most +2% on that share of the seeds, or on 98%."""
    limits = {
        (noise, clean): optimize.brentq(
            lambda x, noise=noise, clean=clean: noise_cdf(noise, x) - clean, -1, 1
        )
        for noise in NOISES
        for clean in (on_the_margin, 0.98)
    }

    def draw(generator: Generator, noise: str, n: int, on_margin: bool) -> Arms:
        clean = on_the_margin if on_margin else 0.98
        if noise == "sparse":
            return counts(generator, n, 1 - clean)
        return ratios(generator, math.log(1.02) - limits[noise, clean] + noise_of(generator, noise, n))

    return draw


# For outcomes of 0 or 1, a noise is how often a pair is mended (1 to 0). It is broken (0 to 1) 0.1 more often
# on the margin, and 0.1 less often inside it. Of the other pairs, some fail in both arms.
MENDED_AND_BOTH = {"normal": (0.2, 0.25), "skewed": (0.03, 0.8), "blow-ups": (0.0, 0.2), "sparse": (0.0, 0.0)}


def paired_events(generator: Generator, noise: str, n: int, on_margin: bool) -> Arms:
    mended, both = MENDED_AND_BOTH[noise]
    broken = mended + 0.1 if on_margin else max(mended - 0.1, 0)
    kind = generator.choice(4, n, p=[mended, broken, both, 1 - mended - broken - both])
    return np.isin(kind, (0, 2)).astype(float), np.isin(kind, (1, 2)).astype(float)


def events(on_the_margin: float) -> Draw:
    """That rate, or 0.02, whatever the noise."""

    def draw(generator: Generator, noise: str, n: int, on_margin: bool) -> Arms:
        return np.zeros(n), (generator.random(n) < (on_the_margin if on_margin else 0.02)).astype(float)

    return draw


@dataclass(frozen=True, eq=False)
class Claim:
    label: str
    criterion: Mapping[str, object]
    draws: Sequence[Draw]
    """One for each scenario. More than one are averaged."""
    binary: bool = False
    """Whether the metric is declared so."""
    cases: bool = False

    @cached_property
    def rule(self) -> Rule:
        criterion, across = Criterion.model_validate(self.criterion), len(self.draws) > 1
        shape = {"binary": self.binary, "across": across, "has_cases": self.cases}
        return Rule(criterion, False, alpha=0.05, deterministic=False, **shape)


NOT_WORSE = {"no_worse_than": "2%"}
SHARE = NOT_WORSE | {"share_of_seeds": "80%"}
RATE_NOT_WORSE = {"no_worse_than": {"absolute": 0.1}}
CLAIMS = (
    Claim("`t`", NOT_WORSE, [geometric(2, -1)]),
    Claim("`t`, on cases", NOT_WORSE, [geometric(2, -1)], cases=True),
    Claim("`t`, `within`", {"within": "2%"}, [geometric(2, 0)]),
    Claim("`wilcoxon`", NOT_WORSE | {"test": "wilcoxon"}, [geometric(2, -1)]),
    Claim("`point`", NOT_WORSE | {"test": "point"}, [arithmetic]),
    Claim("`average: arithmetic`", NOT_WORSE | {"average": "arithmetic"}, [arithmetic]),
    Claim("`across: mean`", NOT_WORSE, [geometric(2, -1)] * 3),
    Claim("one arm", {"at_most": 10.2}, [one_arm]),
    Claim("`bounded`", NOT_WORSE | {"test": "bounded", "cap": "120%"}, [geometric(2, -15)]),
    Claim("`share_of_seeds`", SHARE, [share(0.8)]),
    Claim("`share_of_seeds`, `across`", SHARE, [share(0.7), share(0.8), share(0.9)]),
    Claim("binary", RATE_NOT_WORSE, [paired_events], binary=True),
    Claim("binary, not declared", RATE_NOT_WORSE, [paired_events]),
    Claim("binary, one arm", {"at_most": 0.2}, [events(0.2)], binary=True),
    Claim(
        "binary, one arm, `across`", {"at_most": 0.2}, [events(0.1), events(0.2), events(0.3)], binary=True
    ),
)
