"""The paired comparison of two plain arrays, outside any study."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from heldout_prereg.errors import InputError
from heldout_prereg.spec.schema import Criterion
from heldout_prereg.spec.source import dotted, first_fault
from heldout_validation.judging.feasibility import margin_fault, too_few_pairs
from heldout_validation.judging.judged import Comparison
from heldout_validation.judging.methods import Method, method_for, unknown_test
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.verdict import judge_sample
from heldout_validation.statistics.differences import Floats


def compare(
    baseline: ArrayLike,
    candidate: ArrayLike,
    criterion: Mapping[str, object],
    *,
    better: Literal["lower", "higher"],
    alpha: float = 0.05,
    deterministic: bool = False,
) -> Comparison:
    """Judge two arrays, paired by position, by the rules of a study. Nothing is frozen or recorded.

    `criterion` is written as in a hypothesis file: `{"within": "2%", "test": "wilcoxon"}`.
    Raises InputError for values that cannot be judged and for a criterion that no outcome could pass.
    """
    if better not in ("lower", "higher"):
        raise InputError(f"better: must be 'lower' or 'higher', not {better!r}")
    if not isinstance(alpha, float) or not 0 < alpha <= 0.1:
        raise InputError(f"alpha: must be above 0 and at most 0.1, not {alpha!r}")
    if deterministic not in (True, False):
        raise InputError(f"deterministic: must be True or False, not {deterministic!r}")
    rule = Rule(_criterion(criterion), better == "higher", alpha, deterministic)
    if cause := unknown_test(rule.criterion.test):
        raise InputError(f"criterion.test: {cause}")
    method = method_for(rule)
    if cause := margin_fault(method):
        raise InputError(f"criterion: {cause}")
    first, second = _values("baseline", baseline, method), _values("candidate", candidate, method)
    if len(first) != len(second):
        raise InputError(f"baseline has {len(first)} values and candidate {len(second)}: they must pair up")
    if len(first) < method.fewest_pairs:
        raise InputError(f"{too_few_pairs(method)}, not {len(first)}")
    return judge_sample(Sample.of(rule, first, second))


def _criterion(written: Mapping[str, object]) -> Criterion:
    try:
        return Criterion.model_validate(written)
    except ValidationError as error:
        path, cause = first_fault(error, Criterion)
        raise InputError(f"{dotted(('criterion', *path))}: {cause}") from None


def _values(name: str, given: ArrayLike, method: Method) -> Floats:
    try:
        # A masked entry becomes NaN and is refused, where a plain conversion would use what lies under it.
        values: Floats = np.ma.filled(np.ma.asarray(given, dtype=np.float64), np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name}: must be a sequence of numbers: {error}") from None
    if values.ndim != 1 or not values.size:
        raise InputError(f"{name}: must hold one number per pair, but has the shape {values.shape}")
    for place, value in enumerate(values.tolist()):
        if fault := method.fault(value):
            raise InputError(f"{name}[{place}] is {value:g}, {fault}")
    return values
