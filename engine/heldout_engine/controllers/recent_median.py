"""The median of each flow's latest values, for controllers that filter a signal."""

from typing import Any

import numpy as np

from heldout_engine.base.errors import EngineError
from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Bools, Floats, Ints

MAX_HISTORY = 1024
_ONE, _HALF = np.array(1), np.array(0.5)  # as arrays, which NumPy need not convert on every call


class RecentMedian:
    """Keeps each flow's latest values in the controller's state, and gives their median.

    Values are kept in single precision, which halves the cost of sorting and resolves a ten-millionth.

    Args:
        history: How many values a flow keeps, from 1 to 1,024.
        name: What its state is called in `flows`. Two medians in one controller need two names.

    Raises:
        EngineError: If `history` is not such a number.

    Example:
        >>> class Filtered(Nscc):
        ...     recent = RecentMedian(8)
        ...     def state(self):
        ...         return super().state() | self.recent.state()
        ...     def delay_signal(self, flows, acks):
        ...         return self.recent.update(flows, acks.delay_us, where=~acks.nack)
    """

    def __init__(self, history: int, name: str = "recent") -> None:
        if history not in range(1, MAX_HISTORY + 1):
            raise EngineError(f"history must be a whole number between 1 and {MAX_HISTORY}, not {history}")
        history = int(history)
        self._values, self._count = f"{name}_values", f"{name}_count"
        # A flow's values go round a ring, newest first. The ring is stored twice in a row, so that the latest
        # values always lie side by side. It has a spare place for a value that does not count.
        self._history, self._places = np.array(history), np.array(history + 1)
        # Row n turns all but n values into infinity, which sorts last.
        counted = np.arange(history) < np.arange(history + 1)[:, None]
        self._padding = np.where(counted, -np.inf, np.inf).astype(np.float32)

    def state(self) -> dict[str, Any]:
        """What to add to the controller's `state()`."""
        return {self._values: np.zeros(2 * self._places, np.float32), self._count: 0}

    def update(self, flows: Flows, values: Floats, where: Bools, latest: Ints | None = None) -> Floats:
        """Add a value to some flows, and return every flow's median.

        Args:
            flows: As the controller received them.
            values: One for each flow.
            where: The flows whose value counts, such as `~acks.nack`.
            latest: For each flow, a whole number: take at most so many values, but at least one.

        Returns:
            The middle value, or the mean of the middle two; 0 for a flow that has none yet.
        """
        rings, count = getattr(flows, self._values), getattr(flows, self._count)
        kept = rings.reshape(-1)
        place = np.arange(0, kept.size, rings.shape[1]) + ~count % self._places
        kept[place] = kept[place + self._places] = values
        count += where

        taken = np.minimum(count, self._history)
        taken = np.maximum(taken if latest is None else np.minimum(taken, latest).astype(np.int64), _ONE)
        widest = int(taken[taken.argmax()])
        # Row i of this view is kept[i : i + widest].
        every_run = np.ndarray((kept.size - widest + 1, widest), kept.dtype, kept, strides=kept.strides * 2)
        recent = every_run[place + ~where]
        np.maximum(recent, self._padding[taken, :widest], out=recent)
        recent.sort()

        ordered, upper = recent.reshape(-1), np.arange(0, recent.size, widest) + (taken >> _ONE)
        median: Floats = (ordered[upper - (~taken & _ONE)].astype(float) + ordered[upper]) * _HALF
        return median
