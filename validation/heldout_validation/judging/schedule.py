"""Which runs a round wants next."""

from collections.abc import Mapping, Sequence

from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Round


class RunSchedule:
    def __init__(
        self, round: Round, plan: Sequence[Run], results: Mapping[str, Result], rules_version: int
    ) -> None:
        self._plan, self._results = plan, results

    def wanted(self) -> list[Run]:
        return [run for run in self._plan if not (found := self._results.get(run.run_id)) or not found.final]

    def after(self, run_id: str) -> list[Run]:
        return []


def wanted_runs(
    round: Round, plan: Sequence[Run], results: Mapping[str, Result], rules_version: int
) -> list[Run]:
    """The runs without a final result that the next looks need. The round is finished when there are none."""
    return RunSchedule(round, plan, results, rules_version).wanted()
