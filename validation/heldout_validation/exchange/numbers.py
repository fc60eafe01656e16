"""Numbers as spreadsheets write them: with a decimal point or comma, perhaps with grouped digits."""

import itertools
import re
from collections.abc import Sequence

from heldout_validation.runners.metrics import NON_FINITE, NUMBER, finite_or_none

_OTHER_MARK = {".": ",", ",": "."}
# 1,234 is either a little over one or over a thousand.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_HUNDREDS = re.compile(r"[+-]?[1-9]\d\d")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")  # noqa: RUF001


class NumberReader:
    """Reads the numbers of one file. Its unambiguous cells decide how the ambiguous ones are meant."""

    def __init__(self, columns: Sequence[Sequence[str]], delimiter: str) -> None:
        self._decimal_marks: set[str] = set()
        self._group_marks: set[str] = set()
        for cell in map(_ascii_signs, itertools.chain(*columns)):
            if _AMBIGUOUS.fullmatch(cell):
                continue
            if grouped := _GROUPED.fullmatch(cell):
                self._group_marks.add(grouped[2])
                self._decimal_marks.update(grouped[3] or _OTHER_MARK.get(grouped[2], ""))
            elif NUMBER.fullmatch(cell.replace(",", ".")):
                self._decimal_marks.update(mark for mark in _OTHER_MARK if mark in cell)
        if not self._decimal_marks and not any(map(_may_straddle_a_thousand, columns)):
            # Semicolons are what spreadsheets use where the comma is the decimal mark.
            self._decimal_marks = {"," if delimiter == ";" else "."}

    def read(self, cell: str) -> float | None:
        """None for a value that is not finite. A ValueError says why the cell cannot be read."""
        text = _ascii_signs(cell)
        if NON_FINITE.fullmatch(text):
            return None
        if ambiguous := _AMBIGUOUS.fullmatch(text):
            mark = ambiguous[1]
            as_decimal, as_grouped = text.replace(mark, "."), text.replace(mark, "")
            if mark in self._group_marks and mark not in self._decimal_marks:
                return float(as_grouped)
            if self._decimal_marks == {mark}:
                return float(as_decimal)
            raise ValueError(
                f"{cell} is ambiguous: {mark!r} may be a decimal mark or a thousands separator; "
                f"write {text}0 or {as_grouped}"
            )
        if grouped := _GROUPED.fullmatch(text):
            text = f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or 0}"
        text = text.replace(",", ".")
        if not NUMBER.fullmatch(text):
            raise ValueError(
                f"{cell[:50]!r} is not a number; write a plain number, NaN for a run that gave "
                "no finite value, or nothing for a run that has no result yet"
            )
        return finite_or_none(text)


def _may_straddle_a_thousand(column: Sequence[str]) -> bool:
    """Such as 998 beside 1.002."""
    cells = list(map(_ascii_signs, column))
    return any(map(_HUNDREDS.fullmatch, cells)) and any(map(_AMBIGUOUS.fullmatch, cells))


def _ascii_signs(cell: str) -> str:
    return cell.replace("−", "-")
