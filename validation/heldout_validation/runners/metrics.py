"""From what a user's program answered, or an imported row holds, to a run's result."""

import contextlib
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Round
from heldout_validation.processes.process_group import RunFailed
from heldout_validation.runners.states import hints_at_failure

# Of the numbers that the file does not name, a result keeps this many, with names up to this long.
MAX_OTHER_METRICS = 100
MAX_OTHER_NAME = 100
MAX_CURVE_POINTS = 1000

NON_FINITE = re.compile(r"[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?)", re.IGNORECASE)
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_FORTRAN_NUMBER = re.compile(r"([+-]?\d*\.\d*)[dD]([+-]\d+)", re.ASCII)
# A string, to be stepped over, or a non-finite value as printf and its relatives spell it.
_STRING_OR_NON_FINITE = re.compile(rf'("(?:[^"\\]|\\.)*+"?)|{NON_FINITE.pattern}', re.IGNORECASE)
_JSON_LINE = re.compile(r'^[ \t]*\{".*\}[ \t]*$', re.MULTILINE)


def metrics_by_scenario(round: Round) -> dict[str, list[str]]:
    """The metrics that each scenario's runs must answer with: those that its hypotheses judge."""
    needed: dict[str, dict[str, None]] = {scenario: {} for scenario in round.scenarios}
    for hypothesis in round.hypotheses:
        for scenario in round.scenarios_of(hypothesis):
            needed[scenario][hypothesis.metric] = None
    return {scenario: list(names) for scenario, names in needed.items()}


class Answers:
    """What a round wants from an answer, wherever that comes from.

    A judged metric must be there and be a number, or the run fails. Any other is kept if it is one.

    Attributes:
        measures: What heldout measures itself, by the metric's name.
        named: The file's other metrics.
        strict: An ambiguous number fails its run. Format 1 reads it as the first release did, with a fact.
    """

    def __init__(self, round: Round) -> None:
        self._declared = {name: round.metric(name) for name in round.all_metrics}
        self.measures: dict[str, str] = {
            name: each.measure for name, each in self._declared.items() if each.measure
        }
        self.named = {name: each for name, each in self._declared.items() if not each.measure}
        self.strict = round.format > 1
        self._judged = metrics_by_scenario(round)
        self._needed = {key: [n for n in names if n in self.named] for key, names in self._judged.items()}

    def are_needed(self, scenario: str) -> bool:
        """A program that is only timed need not answer at all."""
        return bool(self._needed[scenario])

    def result(self, run: Run, names: Iterable[str], value_of: Callable[[str], Any]) -> Result:
        """`value_of` gives what was answered for each of `names`, or raises RunFailed."""
        metrics = {name: self._judged_number(name, value_of(name)) for name in self._needed[run.scenario]}
        curves, facts, others = {}, [], 0
        for name in names:
            declared = self.named.get(name)
            has_room = declared or (others < MAX_OTHER_METRICS and len(name) <= MAX_OTHER_NAME)
            if not has_room or name in metrics or name in self.measures:
                continue
            try:
                value = value_of(name)
                if declared and declared.is_curve:
                    points = _as_curve(name, value)
                    curves[name] = points[:MAX_CURVE_POINTS]
                    facts += [Fact("curve-cut", name)] * (len(points) > MAX_CURVE_POINTS)
                    continue
                number = float(value) if isinstance(value, bool) else as_number(name, value)
            except RunFailed:
                facts += [Fact("curve-unreadable", name)] * bool(declared and declared.is_curve)
                continue
            metrics[name] = declared.recorded(number) if declared else finite_or_none(number)
            others += not declared
        return Result(run.run_id, "ok", metrics, facts=tuple(facts), curves=curves)

    def from_mapping(self, run: Run, answer: Any, ambiguous: Iterable[Fact] = ()) -> Result:
        """`ambiguous` has a fact for each key whose value may not be the one meant."""
        if not isinstance(answer, Mapping):
            if self.are_needed(run.scenario):
                raise RunFailed(f"expected a mapping of metrics, got {shorten(answer)}")
            return Result(run.run_id, "ok")
        for name in self._needed[run.scenario]:
            if name not in answer:
                raise RunFailed(f"the answer has no metric {name!r}; it has {shorten(list(answer))}")
        doubts = {fact.subject: fact for fact in ambiguous}

        def value_of(name: str) -> Any:
            if name in doubts and (self.strict or name not in self.named):
                raise RunFailed(f"metric {name!r} is {doubts[name].figures['was']}, which is not a number")
            return answer[name]

        # Text that only looks like a number, such as a commit id, is not taken for one unasked.
        names = [name for name, value in answer.items() if name in self.named or not isinstance(value, str)]
        result = self.result(run, names, value_of)
        facts = [fact for name, fact in doubts.items() if name in result.metrics]
        facts += [
            Fact("answer-says-failed", name[:MAX_OTHER_NAME], {"value": str(value)[:60]})
            for name, value in answer.items()
            if name not in self.named and isinstance(value, str | int) and hints_at_failure(name, str(value))
        ]
        return replace(result, facts=(*result.facts, *facts)) if facts else result

    def from_last_line(self, run: Run, output: str) -> Result:
        earlier, _, line = output.rstrip().rpartition("\n")
        repeated: list[Fact] = []

        def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            found = dict(pairs)
            repeated[:] = [  # The outermost object comes last.
                Fact("ambiguous-value", key, {"was": f"both {shorten(value)} and {shorten(found[key])}"})
                for key, value in pairs
                if found[key] != value
            ]
            return found

        try:
            # Were `nan` a syntax error, the run could be retried until it gave a number.
            answer = json.loads(_STRING_OR_NON_FINITE.sub(_as_json, line), object_pairs_hook=members)
        except (ValueError, RecursionError):
            if not self.are_needed(run.scenario):
                return Result(run.run_id, "ok")
            cause = f"the last line of standard output is not a JSON object: {shorten(line)}"
            if not line:
                cause = "the program printed nothing; its last line should be a JSON object of metrics"
            elif objects := _JSON_LINE.findall(earlier):
                cause += f"; an earlier line is, {shorten(objects[-1])}, but more was printed after it"
            raise RunFailed(cause) from None
        return self.from_mapping(run, answer, repeated)

    def timed_out(self, run: Run) -> Result | None:
        """The final result of a run that ran out of time, if `censor_at` says what that counts as."""
        limits = {
            name: each.censor_at
            for name, each in self._declared.items()
            if each.measure == "wall_s" and each.censor_at is not None
        }
        return (
            Result(run.run_id, "ok", dict.fromkeys(self._judged[run.scenario]) | limits) if limits else None
        )

    def _judged_number(self, name: str, value: Any) -> float | None:
        declared = self.named[name]
        number = float(value) if declared.is_binary and isinstance(value, bool) else as_number(name, value)
        if declared.is_binary and finite_or_none(number) not in (0, 1, None):
            raise RunFailed(f"metric {name!r} is {shorten(value)}, but a binary one is 0, 1, true or false")
        return declared.recorded(number)


def as_number(name: str, value: Any) -> float:
    """It need not be finite. Raises RunFailed unless the whole of `value` is a number."""
    if value is None:  # JavaScript and Rust write a NaN as null.
        return math.nan
    if isinstance(value, str):
        if fortran := _FORTRAN_NUMBER.fullmatch(value):
            return float(f"{fortran[1]}e{fortran[2]}")
        if NUMBER.fullmatch(value) or NON_FINITE.fullmatch(value):
            return float(value.partition("(")[0])
    elif type(value) in (int, float):
        try:
            return float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    advice = f"; for a yes or no, declare `metrics: {{{name}: {{type: binary}}}}`" * isinstance(value, bool)
    raise RunFailed(f"metric {name!r} is {shorten(value)}, which is not a number{advice}")


def finite_or_none(number: float | str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


def shorten(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 200 else f"{text[:200]}..."


def _as_curve(name: str, value: Any) -> list[float | None]:
    """From a list, or from one in JSON, as a cell or a pattern gives it."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(_STRING_OR_NON_FINITE.sub(_as_json, value))
    if not isinstance(value, list):
        raise RunFailed(f"metric {name!r} is {shorten(value)}, which is not a list")
    return [finite_or_none(as_number(name, point)) for point in value[: MAX_CURVE_POINTS + 1]]


def _as_json(found: re.Match[str]) -> str:
    """A string as it is, and a non-finite value as Python's JSON reader takes it."""
    if found[1]:
        return found[1]
    return "null" if "nan" in found[0].lower() else json.dumps(float(found[0]))
