"""The result log: every start of a run, and every answer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from heldout_prereg.errors import IntegrityError
from heldout_prereg.plan.runs import Plan, Result, Run, result_entry
from heldout_prereg.record.journal import Journal


class ResultLog:
    """The append-only log of an attempt: every start of a run, and every answer."""

    def __init__(self, path: Path, origin: str, plan: Sequence[Run]) -> None:
        self.journal = Journal(path, origin)
        self.results: dict[str, Result] = {}  # the latest of each run
        self.starts: Counter[str] = Counter()
        self.plan = Plan(plan)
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
