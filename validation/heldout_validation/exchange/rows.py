"""What each row of a table says: of which run, and whether that run answered, failed or is to come."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from heldout_prereg.plan.runs import CAME_EMPTY, Run
from heldout_prereg.spec.schema import Round
from heldout_validation.exchange.plan import Settings
from heldout_validation.exchange.table import Table, column_key
from heldout_validation.processes.process_group import ERROR_TAIL_CHARACTERS
from heldout_validation.runners.external import RUN_COLUMNS
from heldout_validation.runners.metrics import NUMBER, metrics_by_scenario
from heldout_validation.runners.states import NOTHING, is_failed, is_finished, is_nothing, names_a_state

MAX_ROWS_PER_RUN = 100


@dataclass(frozen=True, slots=True)
class Row:
    """The cells stay text until all rows show how to read them. A row `is_open` if it has no line end."""

    line: int
    run: Run
    cells: list[str]
    is_open: bool

    def cell(self, column: int | None) -> str:
        return _cell(self.cells, column)


class RowReader:
    """Finds the columns, and then takes one row at a time. A ValueError says what is wrong with a row."""

    def __init__(self, table: Table, round: Round, plan: Sequence[Run], settings: Settings) -> None:
        self.table, self.settings = table, settings
        self._is_strict = round.format > 1
        self._runs = {run.run_id.casefold(): run for run in plan}
        self._rows_of: Counter[str] = Counter()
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
        if self._columns["run_id"] is None:
            raise table.error(table.header_line, self._no_column("run_id"))
        if self.metrics.keys().isdisjoint(round.metrics) and self._error is None:
            raise table.error(table.header_line, self._no_column(round.metrics[0]))
        self._plain_states = {*table.like("status"), *table.like("state")} - taken
        self.taken = {*taken, self._error, *self._plain_states, *self._columns.values()}
        others = self._other_columns(settings.names(plan))
        self.others = set(others.values())  # the columns that neither the file nor the plan names
        self.metrics |= others
        # For each column of states, whether it shows the tracker's word for a finished run.
        self.states: dict[int, bool] = {}

    def read(self, line: int, cells: list[str]) -> Row | None:
        """None for a comment. A row that names a planned run is none, though it begin with `#1` or `#N/A`."""
        if cells[0].startswith("#") and self.run_id(cells).casefold() not in self._runs:
            return None
        width = len(self.table.header)
        if len(cells) > width and ((split := self.splits_a_number(cells)) or any(cells[width:])):
            hint = "; a number with a decimal comma needs quotes here" if split else ""
            raise ValueError(f"this row has {len(cells)} cells, but the header has {width}{hint}")
        return Row(line, self._planned_run(cells), cells, self.table.is_open_ended)

    def run_id(self, cells: list[str]) -> str:
        return _cell(cells, self._columns["run_id"])

    def find_states(self, rows: Sequence[Row]) -> None:
        """A column that is named as one of states is one, if it holds words."""
        for column, title in enumerate(self.table.header):
            if column in self._plain_states:
                self.states[column] = any(map(is_finished, {row.cell(column) for row in rows}))
            elif column in self.others and names_a_state(title):
                words = words_in(rows, column)
                # Format 1 has always passed over such a one as `hidden_state`, unless it knew a word there.
                is_asked = self._is_strict and not all(map(is_nothing, words))
                is_status = column_key(title).endswith("status")
                if any(is_asked or is_status or is_failed(word) or is_finished(word) for word in words):
                    self.states[column] = any(map(is_finished, words))

    def unfinished(self, row: Row) -> Iterator[tuple[int, str]]:
        """The columns, with their cells, that do not plainly call the run finished."""
        for column, shows_finished in self.states.items():
            state, title = row.cell(column), self.table.header[column]
            # Some writers give a state only to a run that failed.
            if (state or shows_finished) and not is_finished(state):
                settings = self.settings.of(row.run).items()
                if not any(title.endswith(name) and text == state for name, text in settings):
                    yield column, state

    def error_of(self, row: Row) -> str | None:
        """None if the run answered."""
        error = "" if is_nothing(row.cell(self._error)) else row.cell(self._error)
        texts = self.judged_cells(row)
        # Format 1 has always taken the values beside a state that it did not know.
        may_doubt = not self._is_strict and self._rows_of[row.run.run_id] == 1
        for column, state in self.unfinished(row):
            is_not_the_word = self.states[column] and not may_doubt
            if is_failed(state) or (is_not_the_word if any(texts) else state):
                cause = f"{self.table.header[column]} is {state[:80] or 'empty'}"
                return f"{cause}\n{error[-ERROR_TAIL_CHARACTERS:]}".strip()
        if error:
            if any(text.casefold().lstrip("+-") not in NOTHING for text in texts):
                split = self.splits_a_number(row.cells[: (self._error or 0) + 1][-2:])
                hint = " (is that a decimal comma without quotes?)" if split else ""
                raise ValueError(
                    f"{row.run.run_id} has both a value and the error {error[:50]!r}{hint}; keep one"
                )
            return error[-ERROR_TAIL_CHARACTERS:]
        for name in self.judged[row.run.scenario]:
            if name not in self.metrics:
                raise ValueError(self._no_column(name))
        return CAME_EMPTY if texts and not any(texts) else None

    def judged_cells(self, row: Row) -> list[str]:
        return [row.cell(self.metrics.get(name)) for name in self.judged[row.run.scenario]]

    def splits_a_number(self, cells: list[str]) -> bool:
        return self.table.delimiter == "," and any(
            left.lstrip("+-").isdigit() and right.isdigit() for left, right in itertools.pairwise(cells)
        )

    def _other_columns(self, names: Sequence[str]) -> dict[str, int]:
        known = set(
            map(column_key, [*RUN_COLUMNS, *self.metrics, *names, *(f"parameter.{n}" for n in names)])
        )
        uses = Counter(self.table.header)
        return {
            title: index
            for index, title in enumerate(self.table.header)
            if title
            and index not in self.taken
            and column_key(title) not in known
            and uses[title] == 1
            and not title.startswith("Unnamed: ")  # the row numbers of pandas
        }

    def _planned_run(self, cells: list[str]) -> Run:
        run_id = self.run_id(cells)
        if (run := self._runs.get(run_id.casefold())) is None:
            cause = f"unplanned run {run_id[:80]!r}: it is not in the plan of the latest freeze"
            if not self._rows_of:
                cause += "; if another column holds the plan's ids, name it with `--column run_id=COLUMN`"
            raise ValueError(cause if run_id else "this row has no run_id")
        self._rows_of[run.run_id] += 1
        if self._rows_of[run.run_id] > MAX_ROWS_PER_RUN:
            raise ValueError(f"{run.run_id} is repeated: the limit is {MAX_ROWS_PER_RUN} rows for one run")
        for name, planned in (("scenario", run.scenario), ("arm", run.arm), ("seed", str(run.seed))):
            given = _cell(cells, self._columns[name])
            if given and not agrees(given, planned):
                raise ValueError(
                    f"the plan gives {run.run_id} the {name} {planned}, but this row says {given[:80]!r}"
                )
        return run

    def _no_column(self, name: str) -> str:
        return (
            f"no column for {name if name in RUN_COLUMNS else f'the metric {name}'}; name it with `--column "
            f"{name}=COLUMN`. The header has: {', '.join(filter(None, self.table.header))[:1000]}"
        )


def words_in(rows: Sequence[Row], column: int) -> set[str]:
    return {text for row in rows if (text := row.cell(column))[:1].isalpha()}


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def agrees(given: str, planned: str, *, rel_tol: float = 0.0) -> bool:
    """Allowing for what a spreadsheet does to a cell: 010 becomes 10, and 1234567 may become 1,234,567."""
    if given == planned or column_key(given.removeprefix("'")) == column_key(planned):
        return True
    spellings = (given.replace(",", "."), re.sub(r"[.,'\s](?=\d{3})", "", given))
    return bool(NUMBER.fullmatch(planned)) and any(
        NUMBER.fullmatch(text) and math.isclose(float(text), float(planned), rel_tol=rel_tol)
        for text in spellings
    )
