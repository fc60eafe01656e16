"""The median of each flow's latest values, for controllers that filter a signal."""

from typing import Any

import numpy as np

from heldout_engine.base.errors import EngineError
from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Bools, Floats, Ints

MAX_HISTORY = 1024
_HALF = np.array(0.5)  # as an array, which NumPy need not convert on every call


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
        self._places = np.array(history + 1)
        # Tables by the number of values: that number held to at least 1, and where the middle two lie.
        self._held = np.maximum(np.arange(history + 1), 1)
        self._lower, self._upper = (self._held - 1) // 2, self._held // 2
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
            latest: Integers, one for each flow: take at most so many values, but at least one.

        Returns:
            The middle value, or the mean of the middle two; 0 for a flow that has none yet.
        """
        rings, count = getattr(flows, self._values), getattr(flows, self._count)
        kept = rings.ravel()  # a view
        place = np.arange(0, kept.size, rings.shape[1]) + ~count % self._places
        kept[place] = kept[place + self._places] = values
        count += where

        taken = self._held.take(count if latest is None else np.minimum(count, latest), mode="clip")
        widest = int(taken[taken.argmax()])
        # Row i of this view is kept[i : i + widest].
        every_run = np.ndarray((kept.size - widest + 1, widest), kept.dtype, kept, strides=kept.strides * 2)
        recent = every_run[place + ~where]
        np.maximum(recent, self._padding[taken, :widest], out=recent)
        recent.sort()

        ordered, first = recent.ravel(), np.arange(0, recent.size, widest)
        lower, upper = ordered[first + self._lower[taken]], ordered[first + self._upper[taken]]
        median: Floats = (lower.astype(float) + upper.astype(float)) * _HALF
        return median
