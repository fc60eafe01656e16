"""Random draws as hashes of (seed, purpose, flow, counter).

No stream is shared, so a run draws the same numbers alone or in any batch, and two arms share their luck.
"""

from enum import IntEnum

import numpy as np

from heldout_engine.base.units import Array, Ints, Keys

# SplitMix64's constants, as arrays, which NumPy need not convert on every call.
_STEP, _FIRST, _SECOND, _30, _27, _31 = (
    np.array(value, np.uint64)
    for value in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 30, 27, 31)
)


class Purpose(IntEnum):
    PLACEMENT = 1
    FLOW = 2
    ROUTE = 3
    ENTROPY = 4
    QUEUE = 5
    REQUEST = 6
    HEADER = 7
    FAULT = 8
    PULL = 9


def draw(key: Keys, counter: Array | int) -> Keys:
    """64 random bits per key and counter (SplitMix64). The result serves as a key in turn."""
    bits = np.array(counter, np.uint64, ndmin=1) * _STEP + key
    bits ^= bits >> _30
    bits *= _FIRST
    bits ^= bits >> _27
    bits *= _SECOND
    bits ^= bits >> _31
    return bits


def seed_key(seed: int, purpose: Purpose) -> Keys:
    return draw(draw(np.array([seed], np.uint64), 1), purpose)


def below(bits: Keys, limit: int) -> Ints:
    """Uniform in 0..limit-1, for a limit under 2³¹."""
    return ((bits >> np.uint64(32)).view(np.int64) * limit) >> 32


def shuffled(seed: int, count: int) -> Ints:
    return np.argsort(draw(seed_key(seed, Purpose.PLACEMENT), np.arange(count)), kind="stable")
