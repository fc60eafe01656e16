"""Traffic that a user's function makes from the seed."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout_engine.base import values
from heldout_engine.base.errors import EngineError, unknown
from heldout_engine.base.units import MAX_FLOWS, MAX_HOSTS, MAX_PACKETS, MICROSECOND, MSS, Floats, Ints
from heldout_engine.base.user_code import UserCode, load
from heldout_engine.model.matrix import Matrix

_NEEDED = ("source", "destination", "size")
_OPTIONAL = {"start_us": 0, "elephant": False}


@dataclass(frozen=True)
class Generated:
    """Calls `function(seed=..., hosts=..., **options)`, which returns a table of flows."""

    hosts: int
    code: UserCode
    options: Mapping[str, Any]
    time_limit_us: float

    def matrix(self, seed: int) -> Matrix:
        with self.code.blamed():
            # A copy, or a function that changes a list among its options would carry that to the next seed.
            flows = self.code.value(seed=seed, hosts=self.hosts, **deepcopy(dict(self.options)))
            return self._checked(_columns(flows))

    def check_repeatable(self) -> None:
        """Refuse a function that does not take all its randomness from the seed."""
        first, *_, again = (self.matrix(seed) for seed in (1, 2, 3, 1))
        for column in ("source", "destination", "size", "start", "elephant"):
            if not np.array_equal(getattr(first, column), getattr(again, column)):
                raise EngineError(
                    f"{self.code.file}: the same seed gave different flows, so the arms would not share "
                    "them; draw from np.random.default_rng(seed) alone",
                    self.code.key,
                )

    def _checked(self, columns: dict[str, Floats]) -> Matrix:
        elephant = _whole(columns, "elephant", 0, 1) == 1
        if elephant.all():
            raise EngineError("a run needs at least one flow that is not an elephant")
        columns["size"] = np.where(
            elephant, 1, columns["size"]
        )  # an elephant has no end, so any size will do
        source, destination = (_whole(columns, end, 0, self.hosts - 1) for end in ("source", "destination"))
        if (same := np.flatnonzero(source == destination)).size:
            raise EngineError(f"flow {same[0]} goes from host {source[same[0]]} to itself")
        start = columns["start_us"]
        if (wrong := np.flatnonzero(~((start >= 0) & (start < self.time_limit_us)))).size:
            raise EngineError(
                f"flow {wrong[0]}: start_us must lie between 0 and time_limit_us ({self.time_limit_us:,}), "
                f"not {start[wrong[0]]:g}"
            )
        size = _whole(columns, "size", 1, MAX_PACKETS * MSS)
        matrix = Matrix.simultaneous(self.hosts, source, destination, size)
        return replace(matrix, start=(start * MICROSECOND).round().astype(np.int64), elephant=elephant)


def parse_generated(traffic: Mapping[str, Any], folder: Path, time_limit_us: float) -> Generated:
    """Every key but `generator` and `hosts` is an option for the function."""
    options = dict(traffic)
    if "hosts" not in options:
        raise EngineError("a generator needs 'hosts', from which the topology follows", ("traffic",))
    if "seed" in options:
        raise EngineError("the generator gets each run's own seed; leave this key out", ("traffic", "seed"))
    hosts = values.whole(options.pop("hosts"), 2, MAX_HOSTS, "traffic", "hosts")
    code = load(folder, options.pop("generator"), ("traffic", "generator"))
    return Generated(hosts, code, options, time_limit_us)


def _columns(flows: Any) -> dict[str, Floats]:
    """From a mapping of columns, a DataFrame or a list of rows. A single value serves every flow."""
    if isinstance(flows, list | tuple) and all(isinstance(row, Mapping) for row in flows):
        names = dict.fromkeys([*_NEEDED, *(name for row in flows for name in row)])
        flows = {name: [row.get(name, _OPTIONAL.get(name)) for row in flows] for name in names}
    if not hasattr(flows, "keys"):
        raise EngineError(
            f"return a mapping with the columns {', '.join(_NEEDED)}, not {type(flows).__name__}"
        )
    given = _OPTIONAL | dict(flows)
    for name in given:
        if name not in (*_NEEDED, *_OPTIONAL):
            raise unknown("column", name, [*_NEEDED, *_OPTIONAL])
    for name in _NEEDED:
        if name not in given:
            raise EngineError(f"the flows have no column {name!r}")
    columns = {name: np.asarray(column, float) for name, column in given.items()}
    shapes = {name: column.shape for name, column in columns.items() if column.ndim}
    if len(set(shapes.values())) > 1 or any(len(shape) > 1 for shape in shapes.values()):
        raise EngineError(f"each column must hold one value per flow, but their shapes are {shapes}")
    (count,) = next(iter(shapes.values()), (1,))
    if count > MAX_FLOWS:
        raise EngineError(f"these are {count:,} flows; the limit is {MAX_FLOWS:,}")
    return {name: np.broadcast_to(column, count) for name, column in columns.items()}


def _whole(columns: Mapping[str, Floats], name: str, low: int, high: int) -> Ints:
    column = columns[name]
    if (wrong := np.flatnonzero(~((column >= low) & (column <= high) & (column == column.round())))).size:
        raise EngineError(
            f"flow {wrong[0]}: {name} must be a whole number from {low} to {high:,}, "
            f"not {column[wrong[0]]:.15g}"
        )
    return column.astype(np.int64)
