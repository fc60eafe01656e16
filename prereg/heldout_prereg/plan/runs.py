"""Planned runs, their results, and the log that keeps them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from heldout_prereg.errors import IntegrityError
from heldout_prereg.record.journal import Journal

Status = Literal["ok", "unfinished", "error"]


@dataclass(frozen=True, slots=True)
class Run:
    run_id: str
    scenario: str
    arm: str
    seed: int


@dataclass(frozen=True, slots=True)
class Result:
    """What one run gave. A metric is None where the answer was not a finite number.

    `ok` and `unfinished` are final. `error` (a crash, a timeout, no answer) may be tried again.
    """

    run_id: str
    status: Status
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    error: str | None = None

    @property
    def final(self) -> bool:
        return self.status != "error"


def missing_runs(plan: Iterable[Run], results: Mapping[str, Result]) -> list[Run]:
    """The runs that have no final result."""
    return [run for run in plan if run.run_id not in results or not results[run.run_id].final]


class MemoryLog:
    """Takes results as `ResultLog` does, for runs that stay out of the record."""

    def __init__(self) -> None:
        self.results: dict[str, Result] = {}

    def start(self, runs: Iterable[Run]) -> None:
        pass

    def finish(self, result: Result) -> None:
        self.results[result.run_id] = result


class ResultLog:
    """The append-only log of an attempt: every start of a run, and every answer."""

    def __init__(self, path: Path, origin: str, plan: Sequence[Run]) -> None:
        self.journal = Journal(path, origin)
        self.results: dict[str, Result] = {}  # the latest of each run
        self.starts: Counter[str] = Counter()
        self.plan = tuple(plan)
        self._runs = {run.run_id: run for run in plan}

    def replay(self) -> Iterator[None]:
        """Read the log from disk, pausing after each line."""
        for entry in self.journal.read():
            try:
                self._replay(entry)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise IntegrityError(
                    f"{self.journal.path}:{self.journal.lines}: not a valid entry: {error}"
                ) from None
            yield

    def start(self, runs: Iterable[Run]) -> None:
        run_ids = [self._open_run(run.run_id).run_id for run in runs]
        self.journal.append({"start": run_ids})
        self.starts.update(run_ids)

    def finish(self, result: Result) -> None:
        entry = self._entry(result)
        self.journal.append(entry)
        self.results[result.run_id] = Result(result.run_id, result.status, entry["metrics"], result.error)

    def _replay(self, entry: dict[str, Any]) -> None:
        if "start" in entry:
            self.starts.update(self._open_run(run_id).run_id for run_id in entry["start"])
            return
        run_id = self._open_run(entry["run_id"]).run_id
        result = Result(run_id, entry["status"], entry["metrics"], entry.get("error"))
        if any(entry[key] != value for key, value in self._entry(result).items()):
            raise ValueError(f"it does not match run {run_id} of the plan")
        self.results[run_id] = result

    def _open_run(self, run_id: str) -> Run:
        if run_id not in self._runs:
            raise ValueError(f"run {run_id} is not in the plan")
        if run_id in self.results and self.results[run_id].final:
            raise ValueError(f"run {run_id} already has its final result")
        return self._runs[run_id]

    def _entry(self, result: Result) -> dict[str, Any]:
        run = self._open_run(result.run_id)
        if run.run_id not in self.starts:
            raise ValueError(f"run {run.run_id} was never started")
        if result.status not in ("ok", "unfinished", "error"):
            raise ValueError(f"unknown status {result.status!r}")
        return result_entry(run, result)


def result_entry(run: Run, result: Result) -> dict[str, Any]:
    """A result as the record stores it."""
    metrics = {
        name: float(value) if value is not None and math.isfinite(value) else None
        for name, value in result.metrics.items()
    }
    entry = {"run_id": run.run_id, "scenario": run.scenario, "arm": run.arm, "seed": run.seed}
    return (
        entry
        | {"status": result.status, "metrics": metrics}
        | ({"error": result.error} if result.error else {})
    )
