"""Reading the results of runs that were made elsewhere. A file is taken whole or not at all."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import CAME_EMPTY, Result, Run
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import count, listing
from heldout_validation.exchange.doubts import doubts
from heldout_validation.exchange.numbers import Ambiguous, DecimalMark, Evidence, NumberReader
from heldout_validation.exchange.rows import Row, RowReader
from heldout_validation.exchange.table import Table
from heldout_validation.runners.metrics import MAX_OTHER_METRICS
from heldout_validation.runners.states import NOTHING

MAX_PROBLEMS_SHOWN = 10

_BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_EMPTY_CELLS = (
    "empty cells count as not yet run. pandas writes NaN as an empty cell: if a run gave no finite value, "
    'write NaN, as `to_csv(na_rep="NaN")` does'
)


@dataclass(frozen=True)
class ArmRange:
    """The values of one judged metric that a file gives for one arm, over all scenarios.

    Attributes:
        metric: The metric's name.
        arm: The arm's name.
        values: How many finite values there are.
        lowest: The least of them, or None if there is none.
        highest: The greatest of them, or None if there is none.
        not_finite: How many are NaN or infinite.
    """

    metric: str
    arm: str
    values: int
    lowest: float | None
    highest: float | None
    not_finite: int


@dataclass(frozen=True)
class Imported:
    """What was read from a file of results.

    Attributes:
        rows: How many rows name a run. The next four add up to this.
        answers: How many give a run its final result.
        repeated: How many give an answer that is already on record.
        errors: How many say that their run failed or has not finished.
        empty: How many have no values, and so count as not yet run.
        ranges: What to hold against one's own figures, by metric and arm.
        warnings: What may have been meant another way.
        results: What the record is to get.
    """

    rows: int
    answers: int
    repeated: int
    errors: int
    empty: int
    ranges: tuple[ArmRange, ...]
    warnings: tuple[str, ...]
    results: tuple[Result, ...] = field(repr=False)


def read_results(
    path: Path,
    round: Round,
    plan: Sequence[Run],
    existing: Mapping[str, Result],
    decimal: DecimalMark | None = None,
) -> Imported:
    """An InputError lists the first rows that are unplanned, repeated, unreadable or answered otherwise."""
    table = Table(path)
    reader, problems, warnings = RowReader(table, round, plan), _Problems(table), []
    rows: list[Row] = []  # at most one for each planned run, however long the file is
    for line, cells in table.rows():
        with problems.at(line):
            if row := reader.read(line, cells):
                if table.is_open_ended and (doubt := reader.doubt_about_the_end(row, rows)):
                    warnings.append(str(table.error(line, doubt)))
                rows.append(row)

    answers = _Answers(round, reader, rows, table.delimiter, decimal, existing)
    read: list[tuple[Run, Result]] = []
    new: list[Result] = []
    for row in rows:
        with problems.at(row.line):
            result = Result(row.run.run_id, "error", {}, row.error) if row.error else answers.of(row)
            read.append((row.run, result))
            if _is_new(result, existing.get(result.run_id), reader.judged[row.run.scenario]):
                new.append(result)
    problems.raise_any()

    empty = [row for row in rows if row.error == CAME_EMPTY]
    if len(empty) == len(rows):
        hint = f"; {_EMPTY_CELLS}" if rows else ""
        raise table.error(table.header_line, f"no row below this header holds a result{hint}")
    if empty:
        cause = f"{count(len(empty), 'row')} came empty, and {_EMPTY_CELLS}"
        warnings.append(str(table.error(empty[0].line, cause)))
    if left_out := answers.left_out():
        warnings.append(
            f"{path}: left out what is ambiguous or no number in the unjudged {listing(left_out)}"
        )
    warnings += doubts(table, reader, rows)
    final, fresh = sum(row.error is None for row in rows), sum(result.final for result in new)
    return Imported(
        rows=len(rows),
        answers=fresh,
        repeated=final - fresh,
        errors=len(rows) - final - len(empty),
        empty=len(empty),
        ranges=_ranges(round, read),
        warnings=tuple(warnings),
        results=tuple(new),
    )


class _Problems:
    """Collects what is wrong with rows, and gives up once there is more than anyone would read."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._found: dict[int, str] = {}

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        try:
            yield
        except ValueError as problem:
            if len(self._found) == MAX_PROBLEMS_SHOWN:
                self.raise_any("and more; the rest of the file was not checked")
            self._found[line] = str(self._table.error(line, str(problem)))

    def raise_any(self, *ending: str) -> None:
        if self._found:
            raise InputError("\n".join([*(self._found[line] for line in sorted(self._found)), *ending]))


class _Answers:
    """Reads a row's numbers. A judged metric must be one; any other column is kept where it holds one."""

    def __init__(
        self,
        round: Round,
        reader: RowReader,
        rows: Sequence[Row],
        delimiter: str,
        decimal: DecimalMark | None,
        existing: Mapping[str, Result],
    ) -> None:
        self._columns, self._judged = reader.metrics, reader.judged
        self._named = set(round.all_metrics)
        self._binary = {name for name in self._named if round.metric(name).is_binary}
        self._numeric, self._unreadable = set(self._named), set[str]()
        own = {
            name: Evidence.of(row.cell(column) for row in rows if not row.error)
            for name, column in self._columns.items()
        }
        # Another column may hold dates or versions, which say nothing about the judged ones.
        shared = functools.reduce(
            operator.or_, (own[name] for name in round.metrics if name in own), Evidence()
        )
        self._numbers = {
            name: NumberReader(
                shared | evidence,
                delimiter,
                decimal,
                [value for result in existing.values() if (value := result.metrics.get(name))],
            )
            for name, evidence in own.items()
        }

    def of(self, row: Row) -> Result:
        metrics = {name: self._judged_number(name, row) for name in self._judged[row.run.scenario]}
        others = 0
        for name, column in self._columns.items():
            text, is_other = row.cell(column), name not in self._named
            if not text or name in metrics or (is_other and others == MAX_OTHER_METRICS):
                continue
            try:
                known = _BOOLEANS.get(text.casefold())
                metrics[name] = self._numbers[name].read(text) if known is None else known
                others += is_other
                self._numeric.add(name)
            except ValueError as problem:
                if text.casefold() not in NOTHING:
                    self._unreadable.add(name)
                if isinstance(problem, Ambiguous):
                    self._numeric.add(name)
        return Result(row.run.run_id, "ok", metrics)

    def left_out(self) -> list[str]:
        """The columns of numbers in which some cell could not be read. A column of text is no loss."""
        return sorted(self._numeric & self._unreadable)

    def _judged_number(self, name: str, row: Row) -> float | None:
        text = row.cell(self._columns[name])
        if not text:
            raise ValueError(f"{name} is empty, though other metrics of this run are not; {_EMPTY_CELLS}")
        if text.casefold() in _BOOLEANS:
            if name in self._binary:
                return _BOOLEANS[text.casefold()]
            raise ValueError(
                f"{name}: {text!r} is not a number, nor is the metric of `type: binary`; write 0 or 1"
            )
        try:
            number = self._numbers[name].read(text)
        except ValueError as problem:
            raise ValueError(f"{name}: {problem}") from None
        if name in self._binary and number not in (0, 1, None):
            raise ValueError(f"{name} is {text}, but a binary metric is 0, 1, true or false")
        return number


def _is_new(result: Result, before: Result | None, judged: Sequence[str]) -> bool:
    if before is None:
        return True
    if result == before or result.error == CAME_EMPTY:
        return False
    if not before.final:
        return True
    if result.final and all(result.metrics[name] == before.metrics.get(name) for name in judged):
        return False
    raise ValueError(f"{result.run_id} already has another result, and a result is never overwritten")


def _ranges(round: Round, read: Sequence[tuple[Run, Result]]) -> tuple[ArmRange, ...]:
    judged = round.metrics
    values: dict[tuple[str, str], list[float | None]] = defaultdict(list)
    for run, result in read:
        for name in judged:
            if name in result.metrics:
                values[name, run.arm].append(result.metrics[name])
    ranges = []
    for name, arm in ((name, arm) for name in judged for arm in round.arms if (name, arm) in values):
        finite = [value for value in values[name, arm] if value is not None]
        lowest, highest = min(finite, default=None), max(finite, default=None)
        ranges.append(ArmRange(name, arm, len(finite), lowest, highest, len(values[name, arm]) - len(finite)))
    return tuple(ranges)
