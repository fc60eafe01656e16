"""A criterion as numbers: which changes pass, and on what scale they are tested."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

from heldout_prereg.spec.schema import Criterion, Hypothesis, Round
from heldout_validation.statistics import signed_rank
from heldout_validation.statistics.differences import LARGEST_VALUE

_LARGEST_LOG = math.log(sys.float_info.max)


@dataclass(frozen=True)
class Rule:
    """Everything that decides a comparison, apart from the data.

    Tests work on *differences*: log ratios under a relative margin. Users see *changes*: percentages.
    Under an absolute margin the two are the same. Neither is mirrored when higher is better; the bounds are.
    """

    criterion: Criterion
    higher_is_better: bool
    alpha: float
    deterministic: bool

    @classmethod
    def of(cls, round: Round, hypothesis: Hypothesis) -> "Rule":
        return cls(hypothesis.criterion, hypothesis.better == "higher", round.alpha, round.deterministic)

    @property
    def relative(self) -> bool:
        return self.criterion.margin.relative

    @property
    def method(self) -> str:
        """What decides: `t`, `wilcoxon`, `point` or `worst_seed`."""
        return "worst_seed" if self.criterion.kind == "worst_seed" else self.criterion.test

    @property
    def has_p(self) -> bool:
        return self.method in ("t", "wilcoxon")

    @property
    def level(self) -> float:
        return round(1 - 2 * self.alpha, 15)

    @property
    def worse(self) -> int:
        """The sign of a change that is bad for the candidate."""
        return -1 if self.higher_is_better else 1

    @property
    def fewest_pairs(self) -> int:
        """Below this, the test has no interval."""
        return {"t": 2, "wilcoxon": signed_rank.fewest_pairs(self.alpha)}.get(self.method, 1)

    @cached_property
    def change_bounds(self) -> tuple[float | None, float | None]:
        """The changes that pass lie between these; None is an open end."""
        margin = self.criterion.margin.value
        if self.criterion.kind == "within":
            return 0 - margin, margin
        towards = -self.worse if self.criterion.kind == "improves_by" else self.worse
        bound = 0 + towards * margin  # never -0.0
        return (bound, None) if self.higher_is_better else (None, bound)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The differences that pass lie between these; an open end is infinite."""
        low, high = self.change_bounds
        return (
            -math.inf if low is None else self._difference(low),
            math.inf if high is None else self._difference(high),
        )

    @cached_property
    def sides(self) -> list[tuple[int, float]]:
        """Each finite bound, after the sign of the way out of it."""
        return [
            (side, bound) for side, bound in zip((-1, 1), self.bounds, strict=True) if math.isfinite(bound)
        ]

    @cached_property
    def thresholds(self) -> dict[float, float]:
        """The differences at which verdicts turn, zero and the bounds, each with its exact change."""
        return {
            self._difference(change): change for change in (0.0, *self.change_bounds) if change is not None
        }

    def admits(self, difference: float) -> bool:
        """Whether a difference, known for certain, meets the criterion."""
        low, high = self.bounds
        # The rules without a test include their bounds, but equal arms are never an improvement.
        if self.has_p or (self.criterion.kind == "improves_by" and difference == 0):
            return low < difference < high
        return low <= difference <= high

    def change(self, difference: float) -> float:
        """A difference as users see it, held finite."""
        if difference in self.thresholds:
            return self.thresholds[difference]
        change = 100 * math.expm1(min(difference, _LARGEST_LOG)) if self.relative else difference
        return max(-sys.float_info.max, min(change, sys.float_info.max))

    def fault(self, value: float) -> str | None:
        """Why a value cannot be judged, as words to follow it; None if it can."""
        if not math.isfinite(value):
            return "which is not a finite number"
        if abs(value) > LARGEST_VALUE:
            return f"which is too large to compute with (the limit is {LARGEST_VALUE:g})"
        if self.relative and value <= 0:
            return (
                "but a relative margin needs positive values; "
                "use an absolute margin, such as {absolute: 0.5}, for this metric"
            )
        return None

    def _difference(self, change: float) -> float:
        return math.log1p(change / 100) if self.relative else change


def holm_family(round: Round) -> list[Hypothesis]:
    """The hypotheses that are corrected together: under `correction: holm`, all that have a p."""
    return [h for h in round.hypotheses if round.correction == "holm" and Rule.of(round, h).has_p]
