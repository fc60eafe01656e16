"""Many first-in, first-out lines of whole numbers, worked on all at once."""

import numpy as np

from heldout_engine.base.arrays import group_bounds
from heldout_engine.base.units import Ints


class Lines:
    """Linked lists that share one pool of nodes, so memory follows their total length and not the longest.

    Node i is the handle of line i: it holds no value, and the node after it is the line's first.
    """

    def __init__(self, lines: int) -> None:
        self.length = np.zeros(lines, np.int64)  # per line
        self._last = np.arange(lines)  # per line: its last node, or its handle if it is empty
        self._after = np.zeros(lines, np.int64)  # per node
        self._value = np.zeros(lines, np.int64)  # per node
        self._unused = np.zeros(lines, np.int64)  # a stack of nodes, with room for all
        self._unused_count = 0

    def push(self, line: Ints, value: Ints) -> None:
        """Add each value at the end of its line. Values for one line must be next to each other."""
        if not line.size:
            return
        node = self._new_nodes(len(line))
        self._value[node] = value
        self._after[node[:-1]] = node[1:]  # wrong for a line's last node, whose link is never read
        bounds = group_bounds(line)
        first, ends = bounds[:-1], bounds[1:]
        lines = line[first]
        self._after[self._last[lines]] = node[first]
        self._last[lines] = node[ends - 1]
        self.length[lines] += ends - first

    def pop(self, lines: Ints) -> Ints:
        """Take the first value of each line. The lines must differ, and none may be empty."""
        node = self._after[lines]
        self._after[lines] = self._after[node]
        self.length[lines] -= 1
        emptied = lines.compress(self._last[lines] == node)
        self._last[emptied] = emptied
        self._release(node)
        return self._value[node]

    def _release(self, node: Ints) -> None:
        self._unused[self._unused_count : self._unused_count + len(node)] = node
        self._unused_count += len(node)

    def _new_nodes(self, count: int) -> Ints:
        if count > self._unused_count:
            old = len(self._after)
            more = (0, old + count)
            self._after, self._value = np.pad(self._after, more), np.pad(self._value, more)
            self._unused = np.pad(self._unused, more)
            self._release(np.arange(old, len(self._after)))
        self._unused_count -= count
        return self._unused[self._unused_count : self._unused_count + count].copy()
