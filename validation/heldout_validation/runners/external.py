"""The `external` runner: the runs are made elsewhere, from `plan`, and come back through `import`."""

from collections.abc import Sequence
from typing import NoReturn

from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup
from heldout_validation.runners.base import Runner

RUN_COLUMNS = ("run_id", "scenario", "arm", "seed")
NOT_RUN_HERE = (
    "this round's runner is external, so heldout cannot make its runs: "
    "`heldout plan` lists them, and `heldout import` takes their results"
)


class ExternalRunner(Runner):
    def _set_up(self, source: Source) -> None:
        for index, hypothesis in enumerate(source.round.hypotheses):
            if hypothesis.metric.casefold() in RUN_COLUMNS:
                cause = f"{hypothesis.metric} is a column of the plan; give the metric another name"
                raise source.error(("hypotheses", index, "metric"), cause)

    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> NoReturn:
        raise InputError(NOT_RUN_HERE)
