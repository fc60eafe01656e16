"""What an entry of `cases` draws: ranges, choices and a pool, wherever they stand among its parameters.

Stored rounds depend on each value that `draw` gives, so never change one. docs/reference/record.md
specifies them.
"""

import json
import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

from heldout_prereg.spec.document import KeyPath, dotted
from heldout_prereg.spec.fields import Parameters, parse_percent
from heldout_prereg.spec.values import suggestion
from heldout_prereg.wording import listing

RANGES = ("uniform", "log_uniform", "integers", "log_integers")
KINDS = (*RANGES, "choice", "pool")
MAX_END = 1e15  # so that every whole number of a range is exact as a float, too

_POOL_KEYS = ("pool", "design", "id", "group_by")
_ROW_FILES = (".jsonl", ".ndjson", ".csv", ".tsv")
# Unlike those of the C library, these logarithms and powers are correctly rounded on every platform.
_DECIMAL = Context(prec=30, rounding="ROUND_HALF_EVEN", Emin=-999, Emax=999, traps=[])


class BadCase(ValueError):
    """A fault in an entry of `cases`, at `path` within it."""

    def __init__(self, path: KeyPath, cause: str) -> None:
        super().__init__(cause)
        self.path = path


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`. `kind` is one of `RANGES`."""

    kind: str
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.kind.replace('_', '-')} {self.low:,.15g} to {self.high:,.15g}"

    @property
    def is_log(self) -> bool:
        return self.kind.startswith("log_")

    @property
    def ends(self) -> tuple[Any, ...]:
        return self.low, self.high

    def draw(self, bits: int) -> float:
        """The value for a hash of 256 bits."""
        if self.kind == "integers":
            return self.low + bits % int(self.high - self.low + 1)
        share = (bits >> 203) / 2**53
        if self.kind == "uniform":
            return min(self.low + (self.high - self.low) * share, self.high)
        exact = _DECIMAL.multiply(
            Decimal(self.low), _DECIMAL.exp(_DECIMAL.multiply(self._span, Decimal(share)))
        )
        return min(int(exact) if self.kind == "log_integers" else float(exact), self.high)

    @cached_property
    def _span(self) -> Decimal:
        """Whole numbers are rounded down, so the last one needs the stretch up to the next."""
        top = self.high + 1 if self.kind == "log_integers" else self.high
        return _DECIMAL.ln(_DECIMAL.divide(Decimal(top), Decimal(self.low)))


@dataclass(frozen=True)
class Choice:
    """One of `options`, each as likely as any other."""

    options: tuple[Any, ...]

    def __str__(self) -> str:
        """Every option in full, since together they are what a claim covers."""
        times = Counter(repr(each) if isinstance(each, float) else spelt(each) for each in self.options)
        named = [f"{text} (weight {weight})" if weight > 1 else text for text, weight in times.items()]
        return f"one of {listing(named, len(named))}"

    @property
    def ends(self) -> tuple[Any, ...]:
        return self.options

    def draw(self, bits: int) -> Any:
        return self.options[bits % len(self.options)]


@dataclass(frozen=True)
class Pool:
    """The rows of a file, or the files of a glob. `design` is in percent."""

    path: str
    design: float = 20.0
    id: str | None = None
    group_by: str | None = None

    def __str__(self) -> str:
        if self.group_by:
            return f"the rows of {self.path}, in groups by {self.group_by}"
        return f"the {'files' if self.is_glob else 'rows of'} {self.path}"

    @property
    def is_glob(self) -> bool:
        return re.search(r"[*?\[]", self.path) is not None


Drawn = Range | Choice | Pool


def drawn_in(entry: Parameters) -> dict[str, Drawn]:
    """What the entry draws, by dotted key, in the file's order. Raises BadCase."""
    drawn: dict[str, Drawn] = {}
    for path, written in (found for key in entry for found in distributions(entry[key], (key,), strict=True)):
        if dotted(path) in drawn:
            raise BadCase(path, "another drawn key has this name too; rename one")
        if "pool" in written and any(isinstance(other, Pool) for other in drawn.values()):
            raise BadCase(path, "one scenario has one pool; join the two files, or make two scenarios")
        drawn[dotted(path)] = _pool(written, path) if "pool" in written else _distribution(written, path)
    if not drawn:
        cause = "nothing is drawn here: give a key a range, as in {load: {uniform: [0.2, 0.9]}}, or a pool"
        raise BadCase((), f"{cause}, as in {{item: {{pool: test.jsonl}}}}; fixed values go under `scenarios`")
    return drawn


def filled(written: Any, values: Mapping[str, Any], path: KeyPath = ()) -> Any:
    """An entry of `cases`, with one case's value in place of each distribution."""
    if isinstance(written, list):
        return [filled(member, values, (*path, index)) for index, member in enumerate(written)]
    if not isinstance(written, dict):
        return written
    if path and written.keys() & KINDS:
        return values[dotted(path)]
    return {key: filled(member, values, (*path, key)) for key, member in written.items()}


def distributions(
    written: Any, path: KeyPath, *, strict: bool = False
) -> Iterator[tuple[KeyPath, Parameters]]:
    """With `strict`, a mapping that has the shape of a distribution must be a known one."""
    if isinstance(written, dict) and written.keys() & KINDS:
        yield path, written
    elif isinstance(written, dict | list):
        members = written if isinstance(written, dict) else dict(enumerate(written))
        for key, member in members.items():
            is_plain_list = isinstance(member, list) and not any(isinstance(each, dict) for each in member)
            if strict and isinstance(key, str) and len(members) == 1 and is_plain_list:
                advice = f"{suggestion(key, KINDS)} (a fixed list here is written {{choice: [[...]]}})"
                raise BadCase((*path, key), f"unknown distribution; {advice}")
            yield from distributions(member, (*path, key), strict=strict)


def spelt(value: object) -> str:
    """A drawn value, short enough for a sentence."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) <= MAX_END else f"{value:.4g}"
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)


def _distribution(written: Parameters, path: KeyPath) -> Range | Choice:
    kind = next(key for key in written if key in KINDS)
    for key in written:
        if key != kind:
            raise BadCase((*path, key), f"`{kind}` stands alone in its mapping; drop this key")
    path, given = (*path, kind), written[kind]
    if kind != "choice":
        return _range(kind, given, path)
    if not isinstance(given, list) or not given:
        raise BadCase(path, "needs a list of at least one value, as in [fifo, sharing]")
    for inner, _ in distributions(given, path):
        raise BadCase(inner, "a choice holds fixed values; for each kind of range, make an entry of its own")
    return Choice(tuple(given))


def _range(kind: str, ends: object, path: KeyPath) -> Range:
    is_whole = kind.endswith("integers")
    if not isinstance(ends, list) or len(ends) != 2 or any(type(end) not in (int, float) for end in ends):
        example = "[2, 32]" if is_whole else "[0.2, 0.9]"
        raise BadCase(path, f"must be two plain numbers, as in {example}, not {spelt(ends)[:100]}")
    low, high = ends
    if max(abs(low), abs(high)) > MAX_END:
        raise BadCase(path, f"the limit for an end of a range is ±{MAX_END:g}")
    if low > high:
        raise BadCase(path, f"the range runs backwards; write [{high}, {low}]")
    if low == high and not is_whole:
        raise BadCase(path, f"the range is empty; for a fixed value, write just {low}")
    if kind.startswith("log_") and low <= 0:
        raise BadCase(path, "a logarithmic range must lie above 0")
    if is_whole and (low != math.floor(low) or high != math.floor(high)):
        raise BadCase(path, "both ends must be whole numbers; `uniform` and `log_uniform` draw fractions")
    return Range(kind, int(low), int(high)) if is_whole else Range(kind, float(low), float(high))


def _pool(written: Parameters, path: KeyPath) -> Pool:
    for key, value in written.items():
        if key not in _POOL_KEYS:
            raise BadCase((*path, key), f"unknown key of a pool; {suggestion(key, _POOL_KEYS)}")
        if key != "design" and not (isinstance(value, str) and value and value.isprintable()):
            what = "a file or a glob" if key == "pool" else "one column"
            raise BadCase((*path, key), f"must name {what}; quote a name that looks like a number")
    try:
        design = parse_percent(written.get("design", "20%"), "20%")
    except ValueError as error:
        raise BadCase((*path, "design"), str(error)) from None
    if design >= 100:
        raise BadCase((*path, "design"), "must be below 100%, or no item is held out")
    pool = Pool(posixpath.normpath(written["pool"]), design, written.get("id"), written.get("group_by"))
    if PureWindowsPath(pool.path).anchor:
        raise BadCase((*path, "pool"), "give the path from the study's folder, so that a clone finds it too")
    if pool.is_glob and (pool.id or pool.group_by):
        raise BadCase(path, "a glob's files have no columns; for `id` or `group_by`, list them in a CSV file")
    if not pool.is_glob and not pool.path.lower().endswith(_ROW_FILES):
        cause = f"a pool is a {', '.join(_ROW_FILES)} file with one item in each row, or a glob"
        raise BadCase((*path, "pool"), f"{cause} such as instances/*.tsp")
    return pool
