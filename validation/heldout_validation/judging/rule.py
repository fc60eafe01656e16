"""A criterion with all that it takes from its hypothesis and its round."""

from dataclasses import dataclass
from functools import cached_property

from heldout_prereg.spec.schema import Criterion, Hypothesis, Round
from heldout_validation.judging.scale import Scale
from heldout_validation.judging.versions import RULES_VERSION, Rules, rules_of


@dataclass(frozen=True)
class Rule:
    """Everything that decides a comparison, apart from the data."""

    criterion: Criterion
    higher_is_better: bool
    alpha: float
    deterministic: bool
    rules: Rules = rules_of(RULES_VERSION)  # noqa: RUF009 (it is frozen)

    @classmethod
    def of(cls, round: Round, hypothesis: Hypothesis, rules_version: int = RULES_VERSION) -> "Rule":
        higher = hypothesis.better == "higher"
        return cls(hypothesis.criterion, higher, round.alpha, round.deterministic, rules_of(rules_version))

    @property
    def relative(self) -> bool:
        return self.criterion.relative

    @property
    def level(self) -> float:
        return round(1 - 2 * self.alpha, 15)

    @property
    def worse(self) -> int:
        """The sign of a change that is bad for the candidate."""
        return -1 if self.higher_is_better else 1

    @cached_property
    def scale(self) -> Scale:
        """Of one pair's change. A change is not mirrored when higher is better; the bounds are."""
        if self.criterion.margin is None:
            return Scale(self.criterion.limits)
        margin = self.criterion.margin.value
        if self.criterion.kind == "within":
            return Scale((0 - margin, margin), self.relative)
        towards = -self.worse if self.criterion.kind == "improves_by" else self.worse
        bound = 0 + towards * margin  # never -0.0
        return Scale((bound, None) if self.higher_is_better else (None, bound), self.relative)

    def holds_for(self, difference: float) -> bool:
        """Whether one figure meets the criterion. The bounds count, but a tie is never an improvement."""
        if self.criterion.kind == "improves_by" and difference == 0:
            return False
        return self.scale.bounds[0] <= difference <= self.scale.bounds[1]
