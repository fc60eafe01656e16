"""The rows of a pool's file, in JSON lines or CSV, each with the number of its line."""

import csv
import itertools
import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from heldout_prereg.files import located, read_lines

MAX_POOL_BYTES = 1_000_000_000
MAX_ROW_DEPTH = 100

Row = dict[str, Any]

_DELIMITERS = {".csv": ",;\t", ".tsv": "\t,;"}  # the commonest in the header counts, or else the first


def read_rows(path: Path, name: str) -> Iterator[tuple[int, Row]]:
    """`name` is the pool's, whose suffix a copy in the record does not have."""
    suffix = PurePosixPath(name.lower()).suffix
    lines = read_lines(path, "pool", MAX_POOL_BYTES, "; put large items in files, and name those in the rows")
    # Files that were joined with cat bring their byte order marks along.
    lines = (line.removeprefix("\ufeff") for line in lines)
    return _csv_rows(path, lines, _DELIMITERS[suffix]) if suffix in _DELIMITERS else _json_rows(path, lines)


def _json_rows(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(lines, 1):
        if line.isspace() or not line:
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = f"this line is not valid JSON ({getattr(error, 'msg', 'too large or too deeply nested')})"
            raise located(path, number, f"{cause}; each line must hold one whole object") from None
        if not isinstance(row, dict):
            raise located(path, number, 'each line must hold one object, as in {"text": "...", "label": 1}')
        if line.count("[") + line.count("{") > MAX_ROW_DEPTH and _is_too_deep(row):
            raise located(path, number, f"the limit for nesting is {MAX_ROW_DEPTH} levels")
        yield number, row


def _is_too_deep(value: object, levels: int = MAX_ROW_DEPTH) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(not levels or _is_too_deep(member, levels - 1) for member in members)


def _csv_rows(path: Path, lines: Iterator[str], delimiters: str) -> Iterator[tuple[int, Row]]:
    """Cells stay text, as they were written. Empty rows and repeats of the header are no items."""
    first = next(lines, "")
    delimiter = max(delimiters, key=first.count)
    is_padded = f"{delimiter} " in first  # otherwise a cell's leading space is a part of its text
    reader = csv.reader(
        itertools.chain([first], lines), delimiter=delimiter, skipinitialspace=is_padded, strict=True
    )
    number = 1  # where the row that is being read begins
    try:
        header = _header(path, next(reader, []))
        number = reader.line_num + 1
        for cells in reader:
            bare = _bare(cells)
            if bare and bare != header:
                if not len(bare) <= len(header) <= len(cells):
                    cause = f"this row has {len(cells)} cells, but the header has {len(header)}"
                    advice = f"line 1 must name the columns, and a cell that holds {delimiter!r} needs quotes"
                    raise located(path, number, f"{cause}; {advice}")
                yield number, dict(zip(header, cells, strict=False))
            number = reader.line_num + 1
    except csv.Error as error:
        raise located(path, number, f"this row is not valid CSV ({error})") from None


def _header(path: Path, cells: list[str]) -> list[str]:
    names = _bare(cells)
    if not names:
        raise located(path, 1, "the first line must name the columns")
    if "" in names:
        cause = f"column {names.index('') + 1} has no name; name it, or drop it if it only numbers the rows"
        raise located(path, 1, cause)
    if len(set(names)) < len(names):
        raise located(path, 1, "two columns have the same name; the first line must name each one")
    return names


def _bare(cells: list[str]) -> list[str]:
    """Stripped, and without the empty cells that spreadsheets leave at the end of a row."""
    bare = [cell.strip() for cell in cells]
    while bare and not bare[-1]:
        bare.pop()
    return bare
