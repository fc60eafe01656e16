"""Signs that a row which was taken as an answer is none, or was misread. Each may also be innocent."""

from collections import Counter
from collections.abc import Iterator, Sequence

from heldout_prereg.wording import count, listing
from heldout_validation.exchange.rows import Row, RowReader, agrees
from heldout_validation.exchange.table import Table
from heldout_validation.runners.command import as_text
from heldout_validation.runners.metrics import NUMBER
from heldout_validation.runners.states import hints_at_failure, is_about_failure, is_finished


def doubts(table: Table, reader: RowReader, rows: Sequence[Row]) -> list[str]:
    """At most one warning of each kind."""
    answered = [row for row in rows if row.error is None]
    warnings = []
    if signs := dict.fromkeys(_signs_of_failure(table, reader, answered)):
        warnings.append(f"{table.path}: the rows with {listing(signs)} are taken as finished runs")
    for kind in (_shifted_cells, _other_parameters):
        if found := dict(kind(table, reader, answered)):
            line = min(found)
            extent = f" ({count(len(found), 'row')} like this)" if len(found) > 1 else ""
            warnings.append(str(table.error(line, found[line] + extent)))
    return warnings


def _signs_of_failure(table: Table, reader: RowReader, rows: Sequence[Row]) -> Iterator[str]:
    for column, title in enumerate(table.header):
        if column in reader.states:
            # Some writers give a state only to a run that failed.
            is_usual = any(is_finished(row.cell(column)) for row in rows)
            for row in rows:
                state = row.cell(column)
                if (state or is_usual) and not is_finished(state) and title not in reader.parameters(row.run):
                    yield f"{title} {state[:40]!r}" if state else f"an empty {title}"
        elif column in reader.others and is_about_failure(title):
            for text in dict.fromkeys(row.cell(column) for row in rows):
                if hints_at_failure(title, text):
                    yield f"{title} {text[:40]!r}"


def _shifted_cells(table: Table, reader: RowReader, rows: Sequence[Row]) -> Iterator[tuple[int, str]]:
    """Some writers leave empty cells off a row's end, so its length alone shows nothing."""
    numeric = Counter(
        column for row in rows for column, text in enumerate(row.cells) if NUMBER.fullmatch(text)
    )
    last_numeric = max((column for column in reader.others if numeric[column]), default=-1)
    for row in rows:
        if len(row.cells) <= last_numeric:
            cause = f"this row ends before {table.header[last_numeric]}, where others have a number"
            yield row.line, f"{cause}; make sure that no cell is missing or split in either"
        for name in reader.judged[row.run.scenario]:
            column = reader.metrics[name]
            pair = row.cells[column : column + 2]
            if (
                column + 1 in reader.others
                and numeric[column + 1] < len(rows)
                and reader.splits_a_number(pair)
            ):
                yield row.line, f"{name} is read as {pair[0]}; if {','.join(pair)} is one number, quote it"


def _other_parameters(table: Table, reader: RowReader, rows: Sequence[Row]) -> Iterator[tuple[int, str]]:
    """A column of that name may also hold what was measured, or what a spreadsheet made of the value."""
    columns = {title: index for index, title in enumerate(table.header) if index not in reader.taken}
    for row in rows:
        for name, value in reader.parameters(row.run).items():
            given = row.cell(columns.get(f"parameter.{name}", columns.get(name)))
            if given and isinstance(value, str | int | float) and not agrees(given, as_text(value)):
                yield row.line, f"the plan has {name} {as_text(value)[:80]}, but this row says {given[:80]!r}"
