"""The result log: every start of a run, and every answer."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from heldout_prereg.errors import IntegrityError
from heldout_prereg.plan.runs import CAME_EMPTY, Plan, Result, Run
from heldout_prereg.record.chain import Course
from heldout_prereg.record.journal import Appender, Journal, Line


class ResultLog:
    """The state that some `lines` of a journal give, which further starts and results are added to."""

    def __init__(self, journal: Journal, lines: Sequence[Line], plan: Plan) -> None:
        self.plan = plan
        self.results: dict[str, Result] = {}  # the latest of each run
        self.starts: Counter[str] = Counter()
        self.came_empty: set[str] = set()
        self.appender = Appender(journal, lines[-1].hash if lines else journal.origin)
        self._runs = {run.run_id: run for run in plan}
        for line in lines:
            try:
                self._replay(line.entry())
            except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
                raise IntegrityError(f"{journal.path}:{line.number}: not a valid entry: {error}") from None

    def start(self, runs: Iterable[Run], after: str | None = None) -> None:
        """`after` is the hash of the ledger's `start` line, if these are the first runs since."""
        run_ids = [self._open_run(run.run_id).run_id for run in runs]
        self.appender.append({"start": run_ids, **({"after": after} if after else {})})
        self.starts.update(run_ids)

    def finish(self, result: Result) -> None:
        entry = self._entry(result)
        self.appender.append(entry)
        self._keep(Result(result.run_id, result.status, entry["metrics"], result.error))

    def _replay(self, entry: dict[str, Any]) -> None:
        if "start" in entry:
            self.starts.update(self._open_run(run_id).run_id for run_id in entry["start"])
            return
        run_id = self._open_run(entry["run_id"]).run_id
        result = Result(run_id, entry["status"], entry["metrics"], entry.get("error"))
        if any(entry[key] != value for key, value in self._entry(result).items()):
            raise ValueError(f"it does not match run {run_id} of the plan")
        self._keep(result)

    def _keep(self, result: Result) -> None:
        self.results[result.run_id] = result
        if result.error == CAME_EMPTY:
            self.came_empty.add(result.run_id)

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


def lines_of(course: Course, journal: Journal) -> list[Line]:
    """The lines of a result log that this course of its ledger wrote, held against each checkpoint."""
    checkpoints = course.checkpoints
    if not checkpoints:
        return []
    # A log is made before the first start that format 2 records, so even a kill cannot explain its absence.
    if not journal.path.exists() and checkpoints[-1].format > 1:
        raise IntegrityError(f"{journal.path}: lines are missing: runs were started, but the file is gone")
    last = checkpoints[-1]
    lines = journal.course(last.head) if last.head in journal.lines else []
    heads = [journal.origin, *(line.hash for line in lines)]
    for checkpoint in reversed(checkpoints):
        if heads[checkpoint.lines : checkpoint.lines + 1] != [checkpoint.head]:
            how = (
                "lines are missing" if len(journal.lines) < checkpoint.lines else "the results were rewritten"
            )
            raise IntegrityError(
                f"{journal.path}: {how}: it differs from the {checkpoint.lines} lines that the ledger noted "
                f"at {checkpoint.time}"
            )
    if course.is_running:
        # Runs that have not stopped may have written past the last checkpoint.
        head, after = last.head, last.hash if last.event == "start" and last.format > 1 else None
        while line := next((each for each in journal.followers[head] if _after(each) == after), None):
            lines.append(line)
            head, after = line.hash, None
    return lines


def _after(line: Line) -> object:
    try:
        return line.entry().get("after")
    except ValueError:
        return None  # the replay says what is wrong with it
