"""From what a user's program answered to a run's metrics."""

import contextlib
import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from heldout_prereg.spec.schema import Round
from heldout_validation.processes.process_group import RunFailed
from heldout_validation.runners.states import hints_at_failure

Metrics = dict[str, float | None]

# Of the numbers that the file does not name, a result keeps this many, with names up to this long.
MAX_OTHER_METRICS = 100
MAX_OTHER_NAME = 100

NON_FINITE = re.compile(r"[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?)", re.IGNORECASE)
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_FORTRAN_NUMBER = re.compile(r"([+-]?\d*\.\d*)[dD]([+-]\d+)", re.ASCII)
# A string, to be stepped over, or a non-finite value as printf and its relatives spell it.
_STRING_OR_NON_FINITE = re.compile(rf'("(?:[^"\\]|\\.)*+"?)|{NON_FINITE.pattern}', re.IGNORECASE)


def metrics_by_scenario(round: Round) -> dict[str, list[str]]:
    """The metrics that each scenario's runs must answer with: those that its hypotheses judge."""
    needed: dict[str, dict[str, None]] = {scenario: {} for scenario in round.scenarios}
    for hypothesis in round.hypotheses:
        for scenario in round.scenarios_of(hypothesis):
            needed[scenario][hypothesis.metric] = None
    return {scenario: list(names) for scenario, names in needed.items()}


class Answers:
    """What a round wants from a program's answer.

    A judged metric must be there and be a number, or the run fails. Any other is kept if it is one.
    """

    def __init__(self, round: Round) -> None:
        declared = {name: round.metric(name) for name in round.all_metrics}
        # What heldout measures itself, by the metric's name.
        self.measures: dict[str, str] = {
            name: each.measure for name, each in declared.items() if each.measure
        }
        self.named = [name for name in declared if name not in self.measures]
        self._binary = {name for name, each in declared.items() if each.is_binary}
        self._judged = {
            scenario: [name for name in names if name not in self.measures]
            for scenario, names in metrics_by_scenario(round).items()
        }

    def are_needed(self, scenario: str) -> bool:
        """A program that is only timed need not answer at all."""
        return bool(self._judged[scenario])

    def from_mapping(self, scenario: str, answer: Any) -> Metrics:
        if not isinstance(answer, Mapping) and not self.are_needed(scenario):
            return {}
        _check_names(answer, self._judged[scenario])
        # Text that only looks like a number, such as a commit id, is not taken for one unasked.
        names = [name for name, value in answer.items() if name in self.named or not isinstance(value, str)]
        return self.read(scenario, names, answer.__getitem__)

    def sign_of_failure(self, answer: Any) -> str | None:
        """A warning if the answer seems to say that its run failed, which may also be what is studied."""
        for name, value in answer.items() if isinstance(answer, Mapping) else ():
            is_plain = isinstance(value, str | int)
            if is_plain and name not in self.named and hints_at_failure(name, str(value)):
                return (
                    f"the answer has {name} {shorten(value)}, yet its numbers count. If that run failed, let "
                    f"the program crash or answer NaN; if not, list {name} under `metrics`"
                )
        return None

    def read(self, scenario: str, names: Iterable[str], value_of: Callable[[str], Any]) -> Metrics:
        """`value_of` gives what was answered for each of `names`, or raises RunFailed."""
        metrics = {name: self._judged_number(name, value_of(name)) for name in self._judged[scenario]}
        others = 0
        for name in names:
            is_other = name not in self.named
            has_room = not is_other or (others < MAX_OTHER_METRICS and len(name) <= MAX_OTHER_NAME)
            if has_room and name not in metrics and name not in self.measures:
                with contextlib.suppress(RunFailed):
                    value = value_of(name)
                    metrics[name] = float(value) if isinstance(value, bool) else as_number(name, value)
                    others += is_other
        return metrics

    def measured(self, cost: Mapping[str, float]) -> Metrics:
        return {name: cost[measure] for name, measure in self.measures.items()}

    def _judged_number(self, name: str, value: Any) -> float | None:
        if name not in self._binary:
            return as_number(name, value)
        number = float(value) if isinstance(value, bool) else as_number(name, value)
        if number not in (0, 1, None):
            raise RunFailed(f"metric {name!r} is {shorten(value)}, but a binary one is 0, 1, true or false")
        return number


def from_mapping(answer: Any, names: Sequence[str]) -> Metrics:
    """Exactly `names`, each of which must be a number."""
    _check_names(answer, names)
    return {name: as_number(name, answer[name]) for name in names}


def last_line_as_json(output: str) -> Any:
    line = output.rstrip().rpartition("\n")[2]
    if not line:
        raise RunFailed("the program printed nothing; its last line should be a JSON object of metrics")
    try:
        # Were `nan` a syntax error, the run could be retried until it gave a number.
        text = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or "null", line)
        return json.loads(text, object_pairs_hook=_unambiguous)
    except (ValueError, RecursionError):
        raise RunFailed(f"the last line of standard output is not a JSON object: {shorten(line)}") from None


def as_number(name: str, value: Any) -> float | None:
    """None if it is not finite. Raises RunFailed unless the whole of `value` is a number."""
    # JavaScript and Rust write a NaN as null.
    if value is None or (isinstance(value, str) and NON_FINITE.fullmatch(value)):
        return None
    if isinstance(value, str) and (fortran := _FORTRAN_NUMBER.fullmatch(value)):
        value = f"{fortran[1]}e{fortran[2]}"
    if type(value) in (int, float) or (isinstance(value, str) and NUMBER.fullmatch(value)):
        return finite_or_none(value)
    advice = f"; for a yes or no, declare `metrics: {{{name}: {{type: binary}}}}`" * isinstance(value, bool)
    raise RunFailed(f"metric {name!r} is {shorten(value)}, which is not a number{advice}")


def finite_or_none(number: float | str) -> float | None:
    try:
        value = float(number)
    except OverflowError:
        return None
    return value if math.isfinite(value) else None


def shorten(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 200 else f"{text[:200]}..."


def _check_names(answer: Any, names: Collection[str]) -> None:
    if not isinstance(answer, Mapping):
        raise RunFailed(f"expected a mapping of metrics, got {shorten(answer)}")
    for name in names:
        if name not in answer:
            raise RunFailed(f"the answer has no metric {name!r}; it has {shorten(list(answer))}")


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key with two different values gets a list of them, which is no number."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            members[key] = [members[key], value]
    return members
