"""The rows that a trace gathers, and the limit on them."""

from heldout_engine.base.errors import EngineError
from heldout_engine.base.units import Array

# A row is some 50 bytes, and is held about three times while the table is put together.
MAX_ROWS = 3_000_000

Table = dict[str, Array]


class RowBudget:
    """Counts the rows of all traces of one call."""

    def __init__(self) -> None:
        self._left = MAX_ROWS

    def spend(self, rows: int) -> None:
        self.check(rows)
        self._left -= rows

    def check(self, rows: int) -> None:
        if rows > self._left:
            raise EngineError(
                f"the traces need more than {MAX_ROWS:,} rows, which is about 500 MB; "
                "trace fewer seeds or flows, or queues at a longer interval"
            )
