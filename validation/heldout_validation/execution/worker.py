"""Carrying out groups on this machine."""

import weakref
from collections.abc import Sequence
from typing import Any

from heldout_engine import MODEL_VERSION
from heldout_prereg.errors import IntegrityError
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.record.pins import PinSet, PinWatch
from heldout_validation.processes.process_group import ProcessGroup
from heldout_validation.runners import Runner


class LocalWorker:
    """One group at a time in one process group. A Dask worker keeps one of these for each of its threads.

    With `pins`, it hands back no result that was made while a pinned file differed or was written.
    """

    lost = False

    def __init__(self, runner: Runner, pins: PinSet | None = None) -> None:
        self._runner = runner
        self._pins = pins
        self._watch: PinWatch | None = None
        self._processes = ProcessGroup(runner.folder)
        # All that tells a Dask worker of its client's death is that the worker is dropped.
        weakref.finalize(self, self._processes.reset)

    def __reduce__(self) -> tuple[Any, ...]:
        """Processes stay where they are; a copy starts its own."""
        return LocalWorker, (self._runner, self._pins)

    def prepare(self) -> None:
        """Make sure that this machine has the frozen code."""
        if (needed := self._runner.model_version) not in (None, MODEL_VERSION):
            raise IntegrityError(
                f"the engine's model version is {MODEL_VERSION}, but the round needs {needed}"
            )
        if not self._runner.folder.is_dir():
            raise IntegrityError(f"there is no study folder at {self._runner.folder}")
        self._watch = PinWatch(self._pins) if self._pins else None
        self._runner.discard_bytecode()

    def perform(self, runs: Sequence[Run]) -> list[Result]:
        results = self._runner.attempt(runs, self._processes)
        if self._watch:
            self._watch.check()
        return results

    def abort(self) -> None:
        self._processes.abort()

    def close(self) -> None:
        self._processes.reset()
