"""What a claim's figures are measured in, and how they are written."""

from dataclasses import dataclass
from typing import Literal

from heldout_reports.numbers import MINUS, fixed, percent, signed

MISSING = "–"
Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Scale:
    """Rounds figures so that none seems to lie on the wrong side of `bounds`."""

    kind: Literal["change", "value", "share"]
    """Candidate against baseline; one arm's own value; or the percentage of seeds that meet a criterion."""
    relative: bool
    metric_unit: str
    bounds: Bounds = (None, None)
    """The figures that pass lie between these; None is an open end."""
    uncertainty: float = 0
    """Of the surest figure, if known. Figures in the metric's unit get two digits of it."""

    @property
    def in_percent(self) -> bool:
        return self.relative or self.kind == "share"

    @property
    def unit(self) -> str:
        """What must be said beside the figures. A percentage carries its own sign."""
        return "" if self.in_percent else self.metric_unit

    @property
    def title(self) -> str:
        return {"change": "Change", "value": "Estimate", "share": "Share"}[self.kind]

    @property
    def margins(self) -> list[float]:
        return [bound for bound in self.bounds if bound is not None]

    def figure(self, value: float | None) -> str:
        """For a table: `−38.2%`, `+0.52`, `0.9412`."""
        if value is None:
            return MISSING
        # Nearly all must not read as all, be it 100% of seeds or a rate of 1.
        bounds = [*self.margins, *{"change": [], "value": [1], "share": [100]}[self.kind]]
        if self.in_percent:
            text = percent(value, bounds)
        else:
            digits = 3 if self.kind == "change" else 4
            text = fixed(value, bounds, self.uncertainty) or signed(value, bounds, digits)
        return text if self.kind == "change" else text.lstrip("+")

    def interval(self, ends: Bounds | None) -> str:
        if ends is None:
            return MISSING
        low, high = map(self.figure, ends)
        if ends[0] is None:
            return "any" if ends[1] is None else f"up to {high}"
        return f"from {low}" if ends[1] is None else f"{low} to {high}"

    def words(self, value: float) -> str:
        """For a sentence: `38.2% lower`, `0.52 ms higher`, `0.9412`."""
        if self.kind != "change":
            return f"{self.figure(value)} {self.unit}".rstrip()
        if not self._size(value).strip("0.%"):
            return "no different"
        return f"{self._size(value)} {self.unit}".rstrip() + (" lower" if value < 0 else " higher")

    def span(self, low: float | None, high: float | None) -> str:
        """For a sentence: `36.0% to 41.0% lower`, `1.2% lower to 3.0% higher`."""
        if low is None or high is None:
            if (end := high if low is None else low) is None:
                return "any"
            # An open end that leads away from no change makes the other end the least size of the change.
            is_least = low is not None if self.kind != "change" else (end < 0) == (low is None)
            if self.words(end) == "no different":
                return "no higher" if low is None else "no lower"
            return f"at {'least' if is_least else 'most'} {self.words(end)}"
        if self.figure(low) == self.figure(high):
            return self.words(low)
        if self.kind != "change":
            return f"{self.figure(low)} to {self.words(high)}"
        if low < 0 < high:
            return f"{self.words(low)} to {self.words(high)}"
        near, far = sorted((low, high), key=abs)
        return f"{self._size(near)} to {self.words(far)}"

    def _size(self, change: float) -> str:
        return self.figure(change).lstrip(f"+{MINUS}")
