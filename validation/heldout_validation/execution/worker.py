"""Carrying out groups of runs on the machine where this code runs: the user's own, or a cluster's node."""

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from heldout_prereg.code.copies import CodeWatch
from heldout_prereg.code.surroundings import Environments
from heldout_prereg.errors import IntegrityError
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.wording import abridged
from heldout_validation.processes.environment import Variables
from heldout_validation.processes.process_group import ProcessGroup
from heldout_validation.runners import Runner

# How long a worker whose runs got a signal from outside waits for its own end.
GRACE_S = 2.0


class LocalWorker:
    """One group of runs at a time, in one process group."""

    lost = False

    def __init__(self, runner: Runner, variables: Variables | None = None) -> None:
        self._runner = runner
        self._processes = ProcessGroup(runner.folder, variables)

    def prepare(self) -> None:
        """Nothing is needed on the machine that made the runner."""

    def perform(self, runs: Sequence[Run]) -> list[Result]:
        # The arms of a timed pair come as one group, but are measured one by one.
        parts = [[run] for run in runs] if self._runner.timed else [runs]
        results = [result for part in parts for result in self._runner.attempt(part, self._processes)]
        if self._processes.was_signalled():
            # What a run says as its job is cancelled is neither its failure nor its answer. If this
            # process is being ended too, the results die with it, and the runs are started again.
            self._processes.aborted.wait(GRACE_S)
        return results

    def abort(self) -> None:
        self._processes.abort()

    def close(self) -> None:
        self._processes.close()


class NodeWorker(LocalWorker):
    """What a Dask worker keeps for each of its threads.

    A node may see other files than the machine that writes the record, so it watches the code itself, and
    holds its packages against that machine's `environments`.
    """

    def __init__(self, runner: Runner, variables: Variables, environments: Environments) -> None:
        super().__init__(runner, variables)
        self._variables = variables
        self._environments = environments
        self._watch: CodeWatch | None = None
        self._facts: tuple[Fact, ...] | None = None  # until it is prepared
        # All that tells a Dask worker of its client's death is that this object is dropped.
        weakref.finalize(self, self._processes.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """Processes stay where they are; a copy starts its own."""
        return NodeWorker, (self._runner, self._variables, self._environments)

    def prepare(self) -> None:
        """Make sure that this machine has the frozen code."""
        if (needed := self._runner.model_version) is not None:
            from heldout_engine import MODEL_VERSION  # Only here, so that other runners do without NumPy.

            if not 1 <= needed <= MODEL_VERSION:
                raise IntegrityError(
                    f"the engine's model version is {MODEL_VERSION}, but the round needs {needed}; "
                    "install the same heldout there as where you give the command"
                )
        if not self._runner.folder.is_dir():
            raise IntegrityError(
                f"there is no study folder at {self._runner.study}; move the study to where every node "
                "sees it at the same path, and run again"
            )
        self._watch = CodeWatch(self._runner.code) if self._runner.code else None
        self._runner.discard_bytecode()
        self._facts = tuple(_differences(self._environments, self._runner.environments()))

    def perform(self, runs: Sequence[Run]) -> list[Result]:
        if self._facts is None:
            self.prepare()  # Short of memory, Dask has put this object on disk, and read back a copy.
        results = super().perform(runs)
        if self._watch:
            self._watch.check()
        return [replace(result, facts=(*result.facts, *(self._facts or ()))) for result in results]


def _differences(at_home: Environments, on_node: Environments) -> Iterator[Fact]:
    """A package that only one side has does no harm: a run that needs it fails."""
    for label, versions in on_node.items():
        home = at_home.get(label, {})
        differing = [name for name, version in sorted(versions.items()) if home.get(name, version) != version]
        if differing and label == "describe":
            yield Fact("worker-description-differs")
        elif differing:
            examples = [f"{name} {versions[name]}, not {home[name]}" for name in differing]
            yield Fact("worker-packages-differ", label, {"versions": "; ".join(abridged(examples, 3))})
