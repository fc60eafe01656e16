"""The runs that wait for a worker."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from heldout_prereg.plan.runs import Run
from heldout_validation.runners.base import RunGroup

Grouping = Callable[[Sequence[Run], int], list[RunGroup]]
"""Cuts runs into groups for a number of workers, in the order in which they should start."""


class Backlog:
    """A queue of groups that can grow and be cut anew, with the count of what is done."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping
        self._groups: deque[RunGroup] = deque()
        self._ungrouped: list[Run] = []
        self._known: set[str] = set()
        self._work = self._done_work = 0.0
        self.done = 0

    def __bool__(self) -> bool:
        return bool(self._groups or self._ungrouped)

    @property
    def total(self) -> int:
        return len(self._known)

    @property
    def fraction(self) -> float:
        """Runs that are not yet grouped are taken to be as long as the others."""
        if self.done == self.total:
            return 1.0
        return self._done_work / self._work * (1 - len(self._ungrouped) / self.total) if self._work else 0.0

    def add(self, runs: Iterable[Run]) -> None:
        """Runs that it has had before are left out."""
        for run in runs:
            if run.run_id not in self._known:
                self._known.add(run.run_id)
                self._ungrouped.append(run)

    def regroup(self, workers: int) -> None:
        runs = [run for group in self._groups for run in group.runs] + self._ungrouped
        self._work -= sum(group.work for group in self._groups)
        self._groups, self._ungrouped = deque(self._grouping(runs, workers)), []
        self._work += sum(group.work for group in self._groups)

    def take(self, idle_workers: int) -> RunGroup:
        # New runs are grouped as late as possible, so that those of several scenarios can share a group.
        if not self._groups:
            self.regroup(idle_workers)
        return self._groups.popleft()

    def give_back(self, group: RunGroup) -> None:
        self._groups.appendleft(group)

    def finish(self, group: RunGroup) -> None:
        self.done += len(group.runs)
        self._done_work += group.work
