"""Array tools for events that are grouped by flow or by queue."""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from timeit import repeat
from typing import Self

import numpy as np

from heldout_engine.base.units import Array, Bools, Ints

_TRIAL_KEYS = 2000  # fewer are left to NumPy's own sort


def where(mask: Bools) -> Ints:
    """Indices of the true entries. Gathering by index is several times faster than by mask."""
    return mask.nonzero()[0]


def gather(values: Array, index: Ints, axis: int = 0) -> Array:
    """As `values[index]`, a third quicker on long arrays. Each index must be in range; none is checked."""
    return values.take(index, axis, None, "wrap")


def any_true(mask: Bools) -> bool:
    """As `mask.any()`, in a tenth of the time on a short array."""
    return 1 in mask.tobytes()


def running_maximum(values: Ints, out: Ints | None = None) -> Ints:
    """Of whole numbers. `np.maximum` gives the same, by vector code that is slow at one element a time."""
    return np.fmax.accumulate(values, out=out)


def sort_stably(key: Ints, bits: int) -> tuple[Ints, Ints]:
    """The sorted keys and their former places, for keys in 0..2^bits-1. May overwrite `key`.

    With the place packed below the key, NumPy's vectorised sort does the work of a far slower argsort.
    """
    place_bits = len(key).bit_length()
    if bits + place_bits > 63:
        order = np.argsort(key, kind="stable")
        return key[order], order
    key <<= place_bits
    key |= np.arange(len(key))
    if len(key) > _TRIAL_KEYS and _radix_is_quicker():
        key = radix_sorted(key, bits + place_bits)
    else:
        key.sort()
    order = key & ((1 << place_bits) - 1)
    key >>= place_bits
    return key, order


def radix_sorted(key: Ints, bits: int) -> Ints:
    """As `np.sort`, for keys in 0..2^bits-1. Two passes over their top 32 bits leave little for the last."""
    for shift in (max(bits - 32, 0), max(bits - 16, 0)):
        key = gather(key, (key >> shift).astype(np.uint16).argsort(kind="stable"))
    key.sort(kind="stable")
    return key


@cache
def _radix_is_quicker() -> bool:
    """Whether `radix_sorted` beats NumPy's own sort on this processor. Only speed depends on the answer.

    On AMD's Zen 4, one slow AVX-512 instruction makes that sort take five times as long as it should.
    """
    key = np.arange(_TRIAL_KEYS) ** 3 * 2654435761 % 2**40
    sorts = (lambda: radix_sorted(key, 40), lambda: np.sort(key))
    radix, own = (min(repeat(sort, number=1, repeat=3)) for sort in sorts)
    return radix < own


def group_starts(keys: Array) -> Bools:
    """Marks the first of each stretch of equal keys."""
    first = np.empty(len(keys), bool)
    first[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first


def group_bounds(keys: Array) -> Ints:
    """Where each stretch of equal keys begins, and last of all where the final one ends."""
    edges = np.empty(len(keys) + 1, bool)
    edges[0] = edges[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=edges[1:-1])
    return where(edges)


def offsets(counts: Array) -> Ints:
    """0, then the running total: the bounds of groups with these sizes."""
    bounds = np.empty(len(counts) + 1, np.int64)
    bounds[0] = 0
    counts.cumsum(out=bounds[1:])
    return bounds


def places_in_groups(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes laid end to end: each member's group, and its place within it.

    [2, 0, 3] gives the groups [0, 0, 2, 2, 2] and the places [0, 1, 0, 1, 2].
    """
    group = np.arange(len(counts)).repeat(counts)
    return group, np.arange(len(group)) - gather(offsets(counts), group)


@dataclass(frozen=True, slots=True)
class Ranks:
    """Grouped events in rank order: every group's first event, then every second one, and so on.

    A rule that is sequential within a group then takes one array step per rank. Groups are put longest first,
    so the groups that take part in a rank are always a prefix, and their state is a slice, not a gather.

    Groups of 1, 3 and 2 events hold the places [0], [1, 2, 3] and [4, 5]. Then `groups` is [1, 2, 0], and
    `order` is [1, 4, 0, 2, 5, 3]: ranks of three events, two and one.
    """

    groups: Ints  # those with an event, longest first
    order: Ints  # for each event in rank order, its place in group order
    group: Ints  # for each event in rank order, its group's place in `groups`
    steps: list[tuple[slice, slice]]  # per rank: its groups within `groups`, its events within `order`

    @classmethod
    def of(cls, starts: Ints, counts: Ints) -> Self:
        """For groups whose events begin at `starts`. At least one count must be positive."""
        sizes = np.bincount(counts)[:0:-1].cumsum()[::-1]  # per rank, the groups that reach it
        listed = sizes.tolist()
        _, groups = sort_stably(len(sizes) - counts, len(sizes).bit_length())
        groups = groups[: sizes[0]]
        rank, group = places_in_groups(sizes)
        bounds = [0, *accumulate(listed)]
        steps = list(zip(map(slice, listed), map(slice, bounds, bounds[1:]), strict=True))
        return cls(groups, gather(gather(starts, groups), group) + rank, group, steps)
