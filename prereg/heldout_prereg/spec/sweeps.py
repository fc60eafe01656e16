"""Sweeps: one scenario for each combination of the listed values."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from heldout_prereg.spec.fields import Parameters
from heldout_prereg.spec.values import MAX_NAME_LENGTH, check_name

MAX_SWEPT = 100_000
MAX_PARAMETER_BYTES = 20_000_000

_Key = tuple[str, ...]


class SweepPoint(NamedTuple):
    """One scenario of a sweep."""

    sweep: str
    values: dict[str, Any]
    """The swept keys with their values here, in the file's order."""
    parameters: Parameters


def expand(sweeps: Mapping[str, Parameters]) -> dict[str, SweepPoint]:
    """The scenarios by name, as in `discipline=fifo load=0.3`. Raises ValueError for a faulty sweep.

    With several sweeps, each name begins with its sweep's. Stored rounds hold these names: never change them.
    """
    _check_size(sweeps)
    points: dict[str, SweepPoint] = {}
    for sweep, grid in sweeps.items():
        for point in _points(sweep, grid):
            # Sorted, since the digest ignores the order of keys, and seeds follow from these names.
            words = [f"{key}={_spelt(value)}" for key, value in sorted(point.values.items())]
            name = " ".join([sweep, *words] if len(sweeps) > 1 else words)
            if len(name) > MAX_NAME_LENGTH:
                raise ValueError(
                    f"the sweep {sweep!r} makes a name of over {MAX_NAME_LENGTH} characters; "
                    "list such scenarios under `scenarios`, with names of your own"
                )
            if check_name(name) in points:
                raise ValueError(f"the sweep {sweep!r} gives the scenario {name!r} twice")
            points[name] = point
    return points


def _check_size(sweeps: Mapping[str, Parameters]) -> None:
    scenarios, size = 0, 0.0
    for sweep, grid in sweeps.items():
        lists = dict(_lists(grid))
        if not lists or not all(lists.values()):
            raise ValueError(f"the sweep {sweep!r} needs lists of values, as in {{load: [0.3, 0.6, 0.9]}}")
        count = math.prod(map(len, lists.values()))
        if (scenarios := scenarios + count) > MAX_SWEPT:
            raise ValueError(f"the limit for all sweeps together is {MAX_SWEPT:,} scenarios")
        unused = sum(len(json.dumps(values)) * (1 - 1 / len(values)) for values in lists.values())
        if (size := size + count * (len(json.dumps(grid)) - unused)) > MAX_PARAMETER_BYTES:
            raise ValueError(f"the limit for all runs' parameters together is {MAX_PARAMETER_BYTES:,} bytes")


def _points(sweep: str, grid: Parameters) -> Iterator[SweepPoint]:
    lists = dict(_lists(grid))
    # A list of one is a fixed value, which would only lengthen the names.
    named = [key for key, values in lists.items() if len(values) > 1] or list(lists)
    uses = Counter(key[-1] for key in named)
    labels = {key: key[-1] if uses[key[-1]] == 1 else ".".join(key) for key in named}
    for combination in itertools.product(*lists.values()):
        chosen = dict(zip(lists, combination, strict=True))
        yield SweepPoint(sweep, {label: chosen[key] for key, label in labels.items()}, _filled(grid, chosen))


def _lists(grid: Parameters, above: _Key = ()) -> Iterator[tuple[_Key, list[Any]]]:
    for key, value in grid.items():
        if isinstance(value, dict):
            yield from _lists(value, (*above, key))
        elif isinstance(value, list):
            yield (*above, key), value


def _filled(grid: Parameters, chosen: Mapping[_Key, Any], above: _Key = ()) -> Parameters:
    return {
        key: _filled(value, chosen, (*above, key))
        if isinstance(value, dict)
        else chosen.get((*above, key), value)
        for key, value in grid.items()
    }


def _spelt(value: object) -> str:
    if isinstance(value, str) and value and value.isprintable() and value == value.strip():
        return value
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
