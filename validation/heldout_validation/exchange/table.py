"""Finding the table in a CSV file, as a program or a spreadsheet saved it, and reading it row by row."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from heldout_prereg.errors import InputError
from heldout_prereg.files import MAX_LINE_LENGTH, located, read_lines

MAX_FILE_BYTES = 200_000_000
MAX_LINES_ABOVE_HEADER = 100
DELIMITERS = ",;\t|"


class Table:
    """The table whose header is the first line with a `run_id` column."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines = read_lines(path, "results file", MAX_FILE_BYTES, "; import it in several batches")
        self.header_line, self.delimiter, self.header = self._find_header()
        self.is_open_ended = False  # whether the latest row has no line end
        self._line = self.header_line + 1  # where the row that is being read begins
        self._row_length = 0

    def error(self, line: int, cause: str) -> InputError:
        return located(self.path, line, cause)

    def column(self, name: str) -> int | None:
        """The column of that name, or else the one that differs only in letter case and spacing."""
        found = [index for index, title in enumerate(self.header) if title == name] or self.like(name)
        if len(found) > 1:
            raise self.error(self.header_line, f"{len(found)} columns are called {name}; keep one")
        return found[0] if found else None

    def like(self, name: str) -> list[int]:
        return [index for index, title in enumerate(self.header) if column_key(title) == column_key(name)]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and the stripped cells of each row that has any."""
        reader = csv.reader(self._measured(), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for raw in reader:
                cells = _stripped(raw)
                # The header comes again where batches were joined with cat.
                if any(cells) and cells != self.header:
                    yield self._line, cells
                self._line, self._row_length = self.header_line + reader.line_num + 1, 0
        except csv.Error as error:
            cause = f"this row is not valid CSV ({error}); check its quotation marks"
            raise self.error(self._line, cause) from None

    def _measured(self) -> Iterator[str]:
        for line in self._lines:
            self._row_length += len(line)  # quoted line breaks let one row span any number of lines
            if self._row_length > MAX_LINE_LENGTH:
                raise self.error(self._line, f"the limit for a row is {MAX_LINE_LENGTH:,} characters")
            self.is_open_ended = not line.endswith("\n")
            yield line

    def _find_header(self) -> tuple[int, str, list[str]]:
        for number in range(1, MAX_LINES_ABOVE_HEADER + 2):
            line = next(self._lines, "")[: csv.field_size_limit()]
            for delimiter in DELIMITERS:
                cells = _stripped(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
                if len(cells) > 1 and column_key("run_id") in map(column_key, cells):
                    return number, delimiter, cells
        raise self.error(
            1,
            "found no header with a run_id column and a column per metric, "
            "separated by commas, semicolons or tabs",
        )


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip().removeprefix("\ufeff") for cell in cells]
