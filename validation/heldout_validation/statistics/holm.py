"""Holm's step-down correction, which SciPy lacks."""

from collections.abc import Mapping


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """The adjusted p of each member of a family."""
    adjusted, largest = {}, 0.0
    for step, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - step) * p_values[name])
        adjusted[name] = min(largest, 1.0)
    return adjusted
