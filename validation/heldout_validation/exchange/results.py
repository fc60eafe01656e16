"""Reading the results of runs that were made elsewhere. A file is taken whole or not at all."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import abridged
from heldout_validation.exchange.numbers import NumberReader
from heldout_validation.exchange.table import Table, column_key, read_table
from heldout_validation.processes.process_group import ERROR_TAIL_CHARACTERS
from heldout_validation.runners.metrics import NUMBER, metrics_by_scenario

MAX_PROBLEMS_SHOWN = 10
# How R, pandas, SQL and people write an empty cell.
NOTHING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "false"})


def read_results(
    path: Path, round: Round, plan: Sequence[Run], existing: Mapping[str, Result]
) -> list[Result]:
    """The new results. An InputError lists the rows that are unplanned, repeated, unreadable or answered."""
    table = read_table(path)
    reader = _RowReader(table, round, plan)
    results: dict[str, Result] = {}
    unchanged = 0
    problems: list[str] = []
    for line, cells in reader.rows:
        try:
            if (result := reader.read(line, cells)) is None:
                continue
            before = existing.get(result.run_id)
            if before is not None and before == result:
                unchanged += 1
            elif before is None or not before.final:
                results[result.run_id] = result
            else:
                raise ValueError(
                    f"{result.run_id} already has another result, and a result is never overwritten"
                )
        except ValueError as problem:
            problems.append(str(table.error(line, str(problem))))
    if problems:
        raise InputError("\n".join(abridged(problems, MAX_PROBLEMS_SHOWN)))
    if not results and not unchanged:
        raise table.error(table.header_line, "no row below this header holds a result")
    return list(results.values())


class _RowReader:
    """Turns one row at a time into a result. A ValueError says what is wrong with the row."""

    def __init__(self, table: Table, round: Round, plan: Sequence[Run]) -> None:
        self._table = table
        self._runs = {run.run_id.casefold(): run for run in plan}
        self._needed = metrics_by_scenario(round)
        self._first_line: dict[str, int] = {}
        self._columns = {name: table.column(name) for name in ("run_id", "scenario", "arm", "seed")}
        self._metrics = {name: table.column(name) for name in round.metrics}
        found = [column for column in self._metrics.values() if column is not None]
        if len(set(found)) < len(found):
            raise table.error(table.header_line, "one column fits two metrics; spell their names exactly")
        error_is_metric = "error" in map(column_key, round.metrics)
        self._error = table.column("failure" if error_is_metric else "error")
        if self._error in found:
            self._error = None
        if not found and self._error is None:
            raise table.error(table.header_line, self._no_column(next(iter(self._metrics))))
        self.rows = [(line, cells) for line, cells in table.rows if not self._is_comment(cells)]
        columns = [[_cell(cells, column) for _, cells in self.rows] for column in found]
        self._numbers = NumberReader(columns, table.delimiter)

    def read(self, line: int, cells: list[str]) -> Result | None:
        """None for a row of the plan that has not been filled in."""
        self._check_width(cells)
        run = self._planned_run(line, cells)
        texts = {name: _cell(cells, self._metrics[name]) for name in self._needed[run.scenario]}
        error = _cell(cells, self._error)
        if error.casefold() not in NOTHING:
            if any(text.casefold().lstrip("+-") not in NOTHING for text in texts.values()):
                hint = " (is that a decimal comma without quotes?)" if error.isdigit() else ""
                raise ValueError(
                    f"{run.run_id} has both a value and the error {error[:50]!r}{hint}; keep one"
                )
            return Result(run.run_id, "error", {}, error[-ERROR_TAIL_CHARACTERS:])
        for name in texts:
            if self._metrics[name] is None:
                raise ValueError(self._no_column(name))
        if texts and not any(texts.values()):
            return None
        return Result(run.run_id, "ok", {name: self._number(name, text) for name, text in texts.items()})

    def _is_comment(self, cells: list[str]) -> bool:
        """A row that names a planned run is none, though it may begin with `#1` or `#N/A`."""
        return cells[0].startswith("#") and _cell(cells, self._columns["run_id"]).casefold() not in self._runs

    def _check_width(self, cells: list[str]) -> None:
        width = len(self._table.header)
        if len(cells) <= width:
            return
        split_number = self._table.delimiter == "," and any(
            left.lstrip("+-").isdigit() and right.isdigit() for left, right in itertools.pairwise(cells)
        )
        if split_number or any(cells[width:]):
            hint = "; a number with a decimal comma needs quotes here" if split_number else ""
            raise ValueError(f"this row has {len(cells)} cells, but the header has {width}{hint}")

    def _planned_run(self, line: int, cells: list[str]) -> Run:
        run_id = _cell(cells, self._columns["run_id"])
        if (run := self._runs.get(run_id.casefold())) is None:
            cause = f"unplanned run {run_id[:80]!r}: it is not in the plan of the latest freeze"
            raise ValueError(cause if run_id else "this row has no run_id")
        if (first := self._first_line.setdefault(run.run_id, line)) != line:
            raise ValueError(f"{run.run_id} is repeated: it is also on line {first}")
        for name, planned in (("scenario", run.scenario), ("arm", run.arm), ("seed", str(run.seed))):
            given = _cell(cells, self._columns[name])
            if given and not _agrees(given, planned):
                raise ValueError(
                    f"the plan gives {run.run_id} the {name} {planned}, but this row says {given[:80]!r}"
                )
        return run

    def _number(self, name: str, text: str) -> float | None:
        if not text:
            raise ValueError(f"{name} is empty, though other metrics of this run are filled in")
        try:
            return self._numbers.read(text)
        except ValueError as problem:
            raise ValueError(f"{name}: {problem}") from None

    def _no_column(self, metric: str) -> str:
        return f"no column for the metric {metric}; the header has: {', '.join(self._table.header)[:300]}"


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _agrees(given: str, planned: str) -> bool:
    """Allowing for what a spreadsheet does to a cell: 010 becomes 10, and 1234567 may become 1,234,567."""
    if given == planned or column_key(given.removeprefix("'")) == column_key(planned):
        return True
    spellings = (given.replace(",", "."), re.sub(r"[.,'\s](?=\d{3})", "", given))
    return bool(NUMBER.fullmatch(planned)) and any(
        NUMBER.fullmatch(text) and float(text) == float(planned) for text in spellings
    )
