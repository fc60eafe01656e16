"""Metrics of `type: curve`: each arm's mean and spread, step by step."""

from collections.abc import Sequence

import numpy as np

from heldout_reports.charts.panels import Band, curve_chart
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.model.parts import Files
from heldout_reports.sections import metrics

Curve = Sequence[float | None]
_LARGEST = 1e150  # so that no square overflows


def curve_figures(entry: JudgedAttempt, files: Files) -> list[str]:
    """A chart for each such metric and scenario."""
    attempt, round = entry.attempt, entry.attempt.registration.spec
    found: dict[tuple[str, str], dict[str, list[Curve]]] = {}
    for run in attempt.plan:
        for metric, curve in result.curves.items() if (result := attempt.results.get(run.run_id)) else ():
            found.setdefault((metric, run.scenario), {}).setdefault(run.arm, []).append(curve)
    charts = []
    for metric, scenario in sorted(found, key=lambda key: key[0]):
        if bands := {arm: band for arm, curves in found[metric, scenario].items() if (band := _band(curves))}:
            where = f", in {scenario}" if len(round.scenarios) > 1 else ""
            charts.append(curve_chart(metrics.full_name(round, metric, unit=True) + where, bands))
    return files.add_figures("curves-1", charts)


def _band(curves: Sequence[Curve]) -> Band:
    """Each step has the runs that have a value there."""
    values = np.full((len(curves), max(map(len, curves))), np.nan)
    for row, curve in zip(values, curves, strict=True):
        row[: len(curve)] = np.array(curve, dtype=np.float64).clip(-_LARGEST, _LARGEST)  # None gives NaN
    known = (column[~np.isnan(column)] for column in values.T)
    return [
        (step, float(at.mean()), float(at.std(ddof=1)) if at.size > 1 else 0.0)
        for step, at in enumerate(known, start=1)
        if at.size
    ]
