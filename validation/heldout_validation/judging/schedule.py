"""Which runs a round wants next. The answer depends on the results alone, never on their order."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Round
from heldout_validation.judging.claims import Claim, claims_of
from heldout_validation.judging.pairing import ResultTable


@dataclass(eq=False)
class _Progress:
    """A claim at one of its looks, which lacks so many results."""

    claim: Claim
    look: int = 0
    lacking: int = 0


class RunSchedule:
    """Follows a round's looks while results arrive in `results`, which it only reads."""

    def __init__(
        self, round: Round, plan: Sequence[Run], results: Mapping[str, Result], rules_version: int
    ) -> None:
        self._plan, self._results, self._table = plan, results, ResultTable(plan, results)
        self._waiting: defaultdict[str, list[_Progress]] = defaultdict(list)  # by run_id
        self._arms = tuple(round.arms)
        # Every scenario runs to its first look, also one that no hypothesis names.
        first = round.seeds.looks[0] if round.seeds.looks else len(plan)
        self._reach = {name: min(first, self._table.seed_count(name)) for name in round.scenarios}
        if round.seeds.looks:
            for claims in claims_of(round, rules_version, self._table.seed_count).values():
                for claim in claims:
                    self._advance(_Progress(claim))

    def wanted(self) -> list[Run]:
        """The runs without a final result that the looks so far need, in the plan's order."""
        needed = {run.run_id for name, seeds in self._reach.items() for run in self._runs(name, 0, seeds)}
        return [run for run in self._plan if run.run_id in needed and not self._is_final(run.run_id)]

    def after(self, run_id: str) -> list[Run]:
        """The runs that are wanted only now that this one has its result. None is given twice."""
        new: list[Run] = []
        for progress in self._waiting.pop(run_id, []) if self._is_final(run_id) else []:
            progress.lacking -= 1
            if not progress.lacking:
                new += self._advance(progress)
        return [run for run in new if not self._is_final(run.run_id)]

    def _advance(self, progress: _Progress) -> list[Run]:
        """Take every look that has its results. Returns the runs that this adds."""
        claim, new = progress.claim, []
        while True:
            seeds = dict(zip(claim.scenarios, claim.design.seeds[progress.look], strict=True))
            for scenario, count in seeds.items():
                new += self._runs(scenario, self._reach[scenario], count)
                self._reach[scenario] = max(self._reach[scenario], count)
            if progress.look == len(claim.design.seeds) - 1:
                return new
            for scenario, count in seeds.items():
                for run in self._table.runs(scenario, claim.arms, 0, count):
                    if not self._is_final(run.run_id):
                        self._waiting[run.run_id].append(progress)
                        progress.lacking += 1
            if progress.lacking or not claim.look(progress.look, self._table).goes_on:
                return new
            progress.look += 1

    def _runs(self, scenario: str, start: int, stop: int) -> list[Run]:
        return self._table.runs(scenario, self._arms, start, stop)

    def _is_final(self, run_id: str) -> bool:
        return run_id in self._results and self._results[run_id].final

    @property
    def seeds_used(self) -> Mapping[str, int]:
        """By scenario: how many of its seeds the looks so far need."""
        return self._reach

    @property
    def runs_saved(self) -> int:
        """The planned runs beyond the last look of each scenario whose claims are all settled."""
        going_on = {
            name for waiting in self._waiting.values() for each in waiting for name in each.claim.scenarios
        }
        unused = (
            self._table.seed_count(name) - seeds
            for name, seeds in self._reach.items()
            if name not in going_on
        )
        return len(self._arms) * sum(unused)


def wanted_runs(
    round: Round, plan: Sequence[Run], results: Mapping[str, Result], rules_version: int
) -> list[Run]:
    """The runs without a final result that the next looks need. The round is finished when there are none."""
    return RunSchedule(round, plan, results, rules_version).wanted()
