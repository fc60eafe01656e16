"""Array tools for events that are grouped by flow or by queue."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from heldout_engine.base.units import Array, Bools, Ints


def where(mask: Bools) -> Ints:
    """Indices of the true entries. Gathering by index is several times faster than by mask."""
    return mask.nonzero()[0]


def gather(values: Array, index: Ints) -> Array:
    """As `values[index]`, a third quicker on long arrays. No index may be negative; none is checked."""
    return values.take(index, mode="clip")


def any_true(mask: Bools) -> bool:
    """As `mask.any()`, in a tenth of the time on a short array."""
    return 1 in mask.tobytes()


def sort_stably(key: Ints, bits: int, among: Ints | None = None) -> tuple[Ints, Ints]:
    """The sorted keys and their former places, for keys in 0..2^bits-1. May overwrite `key`.

    `among` gives the places, ascending, of the only keys that take part. With the place packed below the key,
    NumPy's vectorised sort of values does the work of a far slower argsort.
    """
    place_bits = len(key).bit_length()
    key, places = (key, np.arange(len(key))) if among is None else (gather(key, among), among)
    if bits + place_bits > 63:
        order = np.argsort(key, kind="stable")
        return key[order], places[order]
    key <<= place_bits
    key |= places
    key.sort()
    order = key & ((1 << place_bits) - 1)
    key >>= place_bits
    return key, order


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
    bounds = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=bounds[1:])
    return bounds


def places_in_groups(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes laid end to end: each member's group, and its place within it.

    [2, 0, 3] gives the groups [0, 0, 2, 2, 2] and the places [0, 1, 0, 1, 2].
    """
    group = np.arange(len(counts)).repeat(counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts).repeat(counts)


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
        return cls(groups, starts[groups][group] + rank, steps)
