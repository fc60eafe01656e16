"""A forest plot: every claim's estimates and intervals, a panel for each claim, with no verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from heldout_reports.charts.changes import WIDTH, Frame, Row, estimate_axis, estimate_panel
from heldout_reports.charts.svg import Axis, document, element


@dataclass(frozen=True)
class Panel:
    """One claim. It has a scale of its own, since claims differ in metric and unit."""

    frame: Frame
    rows: Sequence[Row]

    def axis(self, start: float, end: float) -> Axis:
        return estimate_axis(self.frame, self.rows, start, end)


def forest_chart(panels: Sequence[Panel]) -> str:
    parts, top = [], 0.0
    for panel in panels:
        marks, height = estimate_panel(panel.frame, panel.rows)
        parts.append(element("g", *marks, transform=f"translate(0 {top:g})"))
        top += height
    return document(WIDTH, top, "Forest plot of every claim's estimates and intervals", parts)
