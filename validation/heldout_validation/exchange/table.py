"""Finding the table in a CSV file, as a program or a spreadsheet saved it."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from heldout_prereg.errors import InputError
from heldout_prereg.files import located, read_lines

MAX_FILE_BYTES = 200_000_000
MAX_LINES_ABOVE_HEADER = 100
DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Table:
    """`rows` holds a line number and the stripped cells of each row that has any."""

    path: Path
    delimiter: str
    header_line: int
    header: list[str]
    rows: list[tuple[int, list[str]]]

    def error(self, line: int, cause: str) -> InputError:
        return located(self.path, line, cause)

    def column(self, name: str) -> int | None:
        """The column of that name, or else the one that differs only in letter case and spacing."""
        found = [index for index, title in enumerate(self.header) if title == name] or [
            index for index, title in enumerate(self.header) if column_key(title) == column_key(name)
        ]
        if len(found) > 1:
            raise self.error(self.header_line, f"{len(found)} columns are called {name}; keep one")
        return found[0] if found else None


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()


def read_table(path: Path) -> Table:
    """The table whose header is the first line with a `run_id` column."""
    lines = read_lines(path, "results file", MAX_FILE_BYTES, "; import it in several batches")
    header_line, delimiter, header = _find_header(path, lines)
    table = Table(path, delimiter, header_line, header, [])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for raw in reader:
            cells = _stripped(raw)
            # The header comes again where batches were joined with cat.
            if any(cells) and cells != header:
                table.rows.append((line, cells))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise table.error(line, f"this row is not valid CSV ({error}); check its quotation marks") from None
    return table


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    for number in range(1, MAX_LINES_ABOVE_HEADER + 2):
        line = next(lines, "")[: csv.field_size_limit()]
        for delimiter in DELIMITERS:
            cells = _stripped(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if len(cells) > 1 and column_key("run_id") in map(column_key, cells):
                return number, delimiter, cells
    raise InputError(
        f"{path}:1: found no header with a run_id column and a column per metric, "
        "separated by commas, semicolons or tabs"
    )


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip().removeprefix("\ufeff") for cell in cells]
