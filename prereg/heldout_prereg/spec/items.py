"""A pool's items, known by their hashes alone: all that a draw needs, and all that the record keeps."""

from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import ceil

from heldout_prereg.spec.cases import Pool

KEY_DIGITS = 16


@dataclass(frozen=True, slots=True)
class Item:
    """One row, group of rows or file of a pool.

    Attributes:
        pool: The pool's path or glob.
        key: The hash of its group's name, or of its id, or else of its content. It decides the side.
        content: The hash of what a run gets.
        place: The number of its first line, or a file's path.
        without_id: Of a row with an `id`: the hash of its other columns.
    """

    pool: str
    key: str
    content: str
    place: str
    without_id: str = ""

    def __str__(self) -> str:
        return self.place if Pool(self.pool).is_glob else f"{self.pool}:{self.place}"


def listing_line(key: str, place: str, content: str, without_id: str) -> str:
    """A pool's listing is these lines, in the order of their keys."""
    return "\t".join(filter(None, (key, place, content if content != key else "", without_id))) + "\n"


class Items:
    """The two sides of a pool, as lines of its listing. Low keys are for design."""

    def __init__(self, pool: Pool, listing: bytes) -> None:
        self._path = pool.path
        lines = _lines(listing)
        bound = ceil(Fraction(repr(pool.design)) / 100 * 16**KEY_DIGITS)
        cut = bisect_left(lines, f"{bound:0{KEY_DIGITS}x}".encode())
        self.design, self.held_out = lines[:cut], lines[cut:]

    def item(self, line: bytes) -> Item:
        key, place, *hashes = line.decode().split("\t")
        content, *without_id = hashes or [key]
        return Item(self._path, key, content, place, *without_id)


@lru_cache(maxsize=2)
def _lines(listing: bytes) -> list[bytes]:
    """The rounds of a study mostly have one listing, and so can share its lines."""
    return listing.splitlines()
