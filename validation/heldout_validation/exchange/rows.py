"""What each row of a results file says: of which run, and whether that run answered, failed or is to come."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from heldout_prereg.plan.runs import CAME_EMPTY, Run
from heldout_prereg.spec.schema import Round
from heldout_validation.exchange.table import Table, column_key
from heldout_validation.processes.process_group import ERROR_TAIL_CHARACTERS
from heldout_validation.runners.external import RUN_COLUMNS
from heldout_validation.runners.metrics import MAX_OTHER_NAME, NUMBER, metrics_by_scenario
from heldout_validation.runners.states import NOTHING, is_failed, is_nothing, is_whole, names_a_state

# So many characters of a decimal fraction make it precise enough, wherever it was cut.
_AMPLE_LENGTH = 9


@dataclass(frozen=True, slots=True)
class Row:
    """`error` is None if the run answered. The cells stay text until all rows show how to read them."""

    line: int
    run: Run
    cells: list[str]
    error: str | None

    def cell(self, column: int | None) -> str:
        return _cell(self.cells, column)


class RowReader:
    """Finds the columns, and then takes one row at a time. A ValueError says what is wrong with a row."""

    def __init__(self, table: Table, round: Round, plan: Sequence[Run]) -> None:
        self._table = table
        self._runs = {run.run_id.casefold(): run for run in plan}
        self._first_line: dict[str, int] = {}
        self._columns = {name: table.column(name) for name in RUN_COLUMNS}
        self.judged = metrics_by_scenario(round)
        # The columns that may hold numbers, by metric: those that the hypothesis file names, then all others.
        self.metrics = {
            name: found for name in round.all_metrics if (found := table.column(name)) is not None
        }
        taken = set(self.metrics.values())
        if len(taken) < len(self.metrics):
            raise table.error(table.header_line, "one column fits two metrics; spell their names exactly")
        error = table.column("failure" if "error" in map(column_key, round.all_metrics) else "error")
        self._error = None if error in taken else error
        self.states = [index for index in (*table.like("status"), *table.like("state")) if index not in taken]
        if self.metrics.keys().isdisjoint(round.metrics) and self._error is None:
            raise table.error(table.header_line, self._no_column(round.metrics[0]))
        self._parameters = {
            cell: round.parameters(*cell) for cell in {(run.scenario, run.arm) for run in plan}
        }
        self.taken = {*taken, self._error, *self.states, *self._columns.values()}
        others = self._other_columns(self.taken)
        self.others = set(others.values())  # the columns that neither the file nor the plan names
        self.metrics |= others
        # Such as `run_status`. It may as well be `random_state`, so only a word of failure there counts.
        self._other_states = [index for title, index in others.items() if names_a_state(title)]

    def parameters(self, run: Run) -> Mapping[str, Any]:
        return self._parameters[run.scenario, run.arm]

    def read(self, line: int, cells: list[str]) -> Row | None:
        """None for a comment. A row that names a planned run is none, though it begin with `#1` or `#N/A`."""
        if cells[0].startswith("#") and _cell(cells, self._columns["run_id"]).casefold() not in self._runs:
            return None
        self._check_width(cells)
        run = self._planned_run(line, cells)
        return Row(line, run, cells, self._error_of(run, cells))

    def doubt_about_the_end(self, last: Row, earlier: Sequence[Row]) -> str | None:
        """For a last row without a line end, as editors and spreadsheets save it, but a broken copy too.

        Raises ValueError if it looks cut. Returns a warning if it ends in a number, where nobody can be sure.
        """
        column = len(self._table.header) - 1
        text = last.cell(column)
        cut = len(last.cells) <= column or (column in self.states and not is_whole(text))
        judged = any(self.metrics.get(name) == column for name in self.judged[last.run.scenario])
        is_number = judged and last.error is None and not text.isalpha() and len(last.cells) == column + 1
        if is_number:
            answered = [row for row in earlier if row.error is None]
            peers = [row for row in answered if row.run.arm == last.run.arm] or answered
            cut = _is_shorter_than_all(text, [row.cell(column) for row in peers])
        if cut:
            raise ValueError(
                "this last row may have been cut short, and the file has no final line end; copy the file "
                "again or, if the row is whole, end it with a line break"
            )
        return (
            f"the file has no final line end; make sure that {text} was not cut short" if is_number else None
        )

    def _other_columns(self, taken: set[int | None]) -> dict[str, int]:
        names = {name for parameters in self._parameters.values() for name in parameters}
        known = set(
            map(column_key, [*RUN_COLUMNS, *self.metrics, *names, *(f"parameter.{n}" for n in names)])
        )
        uses = Counter(self._table.header)
        return {
            title: index
            for index, title in enumerate(self._table.header)
            if index not in taken
            and column_key(title) not in known
            and uses[title] == 1
            and 0 < len(title) <= MAX_OTHER_NAME
            and not title.startswith("Unnamed: ")  # the row numbers of pandas
        }

    def _error_of(self, run: Run, cells: list[str]) -> str | None:
        error = _cell(cells, self._error)
        if is_nothing(error):
            error = ""
        if state := self._bad_state(run, cells):
            return f"{state}\n{error[-ERROR_TAIL_CHARACTERS:]}".strip()
        texts = [_cell(cells, self.metrics.get(name)) for name in self.judged[run.scenario]]
        if error:
            if any(text.casefold().lstrip("+-") not in NOTHING for text in texts):
                split = self.splits_a_number(cells[: (self._error or 0) + 1][-2:])
                hint = " (is that a decimal comma without quotes?)" if split else ""
                raise ValueError(
                    f"{run.run_id} has both a value and the error {error[:50]!r}{hint}; keep one"
                )
            return error[-ERROR_TAIL_CHARACTERS:]
        for name in self.judged[run.scenario]:
            if name not in self.metrics:
                raise ValueError(self._no_column(name))
        return CAME_EMPTY if texts and not any(texts) else None

    def _bad_state(self, run: Run, cells: list[str]) -> str | None:
        for column in (*self.states, *self._other_states):
            title, state = self._table.header[column], _cell(cells, column)
            if self.parameters(run).get(title) == state:
                continue  # the plan's own column for a parameter of that name
            if is_failed(state):
                return f"{title} is {state[:80]}"
        return None

    def _check_width(self, cells: list[str]) -> None:
        width = len(self._table.header)
        if len(cells) > width and ((split := self.splits_a_number(cells)) or any(cells[width:])):
            hint = "; a number with a decimal comma needs quotes here" if split else ""
            raise ValueError(f"this row has {len(cells)} cells, but the header has {width}{hint}")

    def splits_a_number(self, cells: list[str]) -> bool:
        return self._table.delimiter == "," and any(
            left.lstrip("+-").isdigit() and right.isdigit() for left, right in itertools.pairwise(cells)
        )

    def _planned_run(self, line: int, cells: list[str]) -> Run:
        run_id = _cell(cells, self._columns["run_id"])
        if (run := self._runs.get(run_id.casefold())) is None:
            cause = f"unplanned run {run_id[:80]!r}: it is not in the plan of the latest freeze"
            raise ValueError(cause if run_id else "this row has no run_id")
        if (first := self._first_line.setdefault(run.run_id, line)) != line:
            raise ValueError(f"{run.run_id} is repeated: it is also on line {first}")
        for name, planned in (("scenario", run.scenario), ("arm", run.arm), ("seed", str(run.seed))):
            given = _cell(cells, self._columns[name])
            if given and not agrees(given, planned):
                raise ValueError(
                    f"the plan gives {run.run_id} the {name} {planned}, but this row says {given[:80]!r}"
                )
        return run

    def _no_column(self, metric: str) -> str:
        return f"no column for the metric {metric}; the header has: {', '.join(self._table.header)[:300]}"


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _is_shorter_than_all(number: str, others: Sequence[str]) -> bool:
    if len(number) >= _AMPLE_LENGTH and "." in number and not any("e" in other.lower() for other in others):
        return False
    return all(len(number) < len(other) for other in others)


def agrees(given: str, planned: str) -> bool:
    """Allowing for what a spreadsheet does to a cell: 010 becomes 10, and 1234567 may become 1,234,567."""
    if given == planned or column_key(given.removeprefix("'")) == column_key(planned):
        return True
    spellings = (given.replace(",", "."), re.sub(r"[.,'\s](?=\d{3})", "", given))
    return bool(NUMBER.fullmatch(planned)) and any(
        NUMBER.fullmatch(text) and float(text) == float(planned) for text in spellings
    )
