"""The versions of the verdict rules. A stored round is judged by the version that it was frozen with."""

from dataclasses import dataclass, replace

from heldout_prereg.errors import InputError


@dataclass(frozen=True)
class Rules:
    """What sets one version apart from the others. A released version never changes."""

    detects_binary: bool = False
    """A metric that holds only 0 and 1 is binary, declared or not."""
    widens_sparse: bool = False
    """The t interval is wider for whole numbers that mostly tie."""
    warns: bool = False
    """A pass carries a warning where the plain means or the skew speak against it."""
    trusts_declarations: bool = False
    """`type: number` is never binary, and constant `deterministic` results are neither binary nor sparse."""
    confirms_binary: bool = False
    """A metric that is only guessed to be binary, if it varies, must pass `t` too."""
    pools_rates: bool = False
    """Under `across`, one arm's guessed rate is pooled as a declared one is."""
    opens_uncapped_end: bool = False
    """Under `bounded`, the interval has no end on a side that the claim does not cap."""
    corrects_refutation: bool = False
    """A scenario refutes at alpha over the number of its hypothesis's scenarios."""
    corrects_skew_of_cases: bool = False
    """On cases, the p of a test built on `t` is no less than after Hall's correction for skew."""


_SECOND = Rules(detects_binary=True, widens_sparse=True, warns=True)
_THIRD = replace(
    _SECOND,
    trusts_declarations=True,
    confirms_binary=True,
    pools_rates=True,
    opens_uncapped_end=True,
    corrects_refutation=True,
    corrects_skew_of_cases=True,
)
KNOWN_RULES = {1: Rules(), 2: _SECOND, 3: _THIRD}

# For new freezes, and part of their digest. It rises whenever the same results could get another verdict.
RULES_VERSION = max(KNOWN_RULES)


def rules_of(version: int) -> Rules:
    if version not in KNOWN_RULES:
        raise InputError(
            f"this round was frozen under version {version} of the verdict rules, which this release does "
            "not have; upgrade heldout"
        )
    return KNOWN_RULES[version]
