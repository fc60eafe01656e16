"""Signs that a row which was taken as an answer is none, or was misread. Each may also be innocent."""

from collections import Counter
from collections.abc import Iterator, Sequence

from heldout_prereg.notices import Fact
from heldout_validation.exchange.rows import Row, RowReader, agrees, words_in
from heldout_validation.runners.metrics import NUMBER
from heldout_validation.runners.states import hints_at_failure, is_finished, is_nothing

# So many characters of a decimal fraction make it precise enough, wherever it was cut.
_AMPLE_LENGTH = 9
# A spreadsheet rounds the digits of a drawn value.
_ROUNDING = 1e-5


class Doubts:
    """`rows` are all that answered."""

    def __init__(self, reader: RowReader, rows: Sequence[Row]) -> None:
        self._reader, self._rows, self._header = reader, rows, reader.table.header
        self._numbers = Counter(
            column for row in rows for column in reader.others if NUMBER.fullmatch(row.cell(column))
        )
        self._last_number = max(self._numbers, default=-1)
        self._untaken = {title: at for at, title in enumerate(self._header) if at not in reader.taken}
        others = sorted(reader.others - reader.states.keys())
        # Whatever its name, a column that calls some runs finished says something of the others.
        self._with_finished = {at for at in others if any(map(is_finished, words_in(rows, at)))}
        # Asking once for each column spares asking for each of its cells.
        self._about_failure = [
            at
            for at in others
            if at in self._with_finished
            or any(hints_at_failure(self._header[at], text) for text in ("failed", "no", "1"))
        ]

    def of(self, row: Row) -> Iterator[Fact]:
        if row.is_open:
            yield from self._cut_short(row)
        for column, state in self._reader.unfinished(row):
            yield Fact("row-state-unclear", self._header[column], {"text": state[:40]})
        for column in self._about_failure:
            text = row.cell(column)
            is_other_word = column in self._with_finished and not (is_finished(text) or is_nothing(text))
            if is_other_word or hints_at_failure(self._header[column], text):
                yield Fact("row-sign-of-failure", self._header[column], {"text": text[:40]})
        yield from self._shifted_cells(row)
        yield from self._other_settings(row)

    def _cut_short(self, last: Row) -> Iterator[Fact]:
        """Editors and spreadsheets save a last row without a line end, but a broken copy ends so too."""
        column = len(self._header) - 1
        text, title = last.cell(column), self._header[column]
        is_judged = column in map(self._reader.metrics.get, self._reader.judged[last.run.scenario])
        if len(last.cells) <= column or column in dict(self._reader.unfinished(last)):
            yield Fact("row-cut-short", title)
        elif is_judged and len(last.cells) == column + 1 and not text.isalpha():
            peers = [row for row in self._rows[:-1] if row.run.arm == last.run.arm] or self._rows[:-1]
            is_short = _is_shorter_than_all(text, [row.cell(column) for row in peers])
            yield Fact("row-cut-short" if is_short else "row-without-line-end", title, {"text": text})

    def _shifted_cells(self, row: Row) -> Iterator[Fact]:
        """Some writers leave empty cells off a row's end, so its length alone shows nothing."""
        if len(row.cells) <= self._last_number:
            yield Fact("row-too-short", self._header[self._last_number])
        for name in self._reader.judged[row.run.scenario]:
            column = self._reader.metrics[name]
            pair = row.cells[column : column + 2]
            has_room = column + 1 in self._reader.others and self._numbers[column + 1] < len(self._rows)
            if has_room and self._reader.splits_a_number(pair):
                yield Fact("row-number-split", name, {"read": pair[0], "text": ",".join(pair)})

    def _other_settings(self, row: Row) -> Iterator[Fact]:
        """A column of that name may also hold what was measured."""
        for name, planned in self._reader.settings.of(row.run).items():
            given = row.cell(self._untaken.get(f"parameter.{name}", self._untaken.get(name)))
            # Lists and mappings come back in the spelling of whatever has read them.
            if not given or planned.startswith(("[", "{")) or planned == "null":
                continue
            if not agrees(given, planned.strip(), rel_tol=0 if planned.isdigit() else _ROUNDING):
                yield Fact("row-other-parameter", name, {"planned": planned[:80], "text": given[:80]})


def _is_shorter_than_all(number: str, others: Sequence[str]) -> bool:
    if len(number) >= _AMPLE_LENGTH and "." in number and not any("e" in other.lower() for other in others):
        return False
    return all(len(number) < len(other) for other in others)
