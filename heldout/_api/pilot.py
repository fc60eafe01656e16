"""Trying a round on its design seeds."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from heldout._api.check import load
from heldout._api.report import item_names, refresh_reports
from heldout._api.rounds import JudgingStudy, OnProgress, StrPath, code_digest
from heldout_prereg.canonical import canonical
from heldout_prereg.errors import InputError
from heldout_prereg.notices import Fact, notices, warning_texts
from heldout_prereg.plan.runs import MemoryLog, Result, Run
from heldout_prereg.plan.seeds import design_plan
from heldout_prereg.record.changes import resolved_parameters
from heldout_prereg.spec.schema import Round
from heldout_prereg.study import Study
from heldout_reports import notebook_html, notice_line, pilot_table
from heldout_validation.execution import RunOptions, Slots, execute
from heldout_validation.judging import PilotAssessment, assess_pilot
from heldout_validation.preparation import Prepared, from_folder
from heldout_validation.runners.named_files import Trial
from heldout_validation.runners.units import mixed_units


class PilotStopped(InputError):
    """The pilot ended before all of its runs had, so it was not recorded."""

    exit_code = 3


@dataclass(frozen=True)
class PilotResult(PilotAssessment):
    """A `PilotAssessment` that Rich and Jupyter show as the pilot's table."""

    _round: Round = field(kw_only=True, repr=False, compare=False)
    _item_names: Mapping[str, str] = field(kw_only=True, repr=False, compare=False)

    def __rich__(self) -> RenderableType:
        return pilot_table(self._round, self, self._item_names)

    def _repr_html_(self) -> str:
        return notebook_html(Group(self.__rich__(), *(Text(notice_line(each)) for each in self.notices)))


def pilot(
    file: StrPath,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    cluster: StrPath | None = None,
    slots: Slots | None = None,
    keep_going: bool = False,
    fresh: bool = False,
    on_progress: OnProgress = None,
) -> PilotResult:
    """Run the design seeds, note that in the ledger, and say how many held-out seeds are needed.

    Args:
        file: The hypothesis file, which must name design seeds.
        jobs, scheduler, cluster, slots, keep_going, on_progress: As for `run`.
        fresh: Make every run, even one whose result an earlier pilot has.

    Raises:
        InputError: For a faulty file, a runner whose runs are made elsewhere, or runs that all fail alike.
        IntegrityError: If the study's record is damaged.

    Example:
        >>> for hypothesis in heldout.pilot("round1.yaml").hypotheses:
        ...     print(hypothesis.id, hypothesis.seeds, hypothesis.power)
    """
    source, options = load(file), RunOptions(jobs, scheduler, cluster, slots, keep_going, on_progress)
    round, runs, log = source.round, design_plan(source.round), MemoryLog()
    with from_folder(source, keep_outputs=True) as ready:
        runner, trial = ready.runner, Trial(ready.code.pins)
        if not runner.traits.witnessed:
            raise source.error(("runner",), "a pilot needs a runner that heldout can start itself")
        if not round.seeds.design:
            raise source.error(("seeds",), "a pilot needs design seeds, as in `design: 1-3`")
        for scenario in round.scenarios.keys() - {run.scenario for run in runs}:
            raise source.error(
                round.path_of(scenario), "its pool has no design item for a pilot; raise `design`"
            )
        with JudgingStudy.locked(source.folder) as study:
            study.check_may_try(source)
            reused = {} if fresh else _reusable(study, ready, runs)
            # In place, `trial` tells of a pinned file that the runs write, which no later pilot builds on.
            watch = ready.watch if ready.code.is_copy else None
            stopped = execute(
                runner, [run for run in runs if run.run_id not in reused], log, options, watch=watch
            )
            results = reused | log.results
            facts = ready.lacking(result.error for result in results.values() if result.error)
            if len(results) < len(runs):
                advice = [notice.text for notice in notices(facts)]
                raise PilotStopped("\n".join([f"the pilot was not recorded. {stopped}", *advice]))
            study.writer.add_pilot(round, code_digest(ready), runs, results, reused=len(reused))
            facts += [*source.facts, *runner.facts, *result_facts(ready, runs, results)]
            facts += trial.facts(runner.files_now(), tidy=False)
            for frozen in study.frozen_rounds():
                if frozen.registration.number == round.round:  # its reports count the pilots
                    facts += refresh_reports(frozen)
    if reused:
        facts.append(Fact("pilot-reused", figures={"reused": len(reused), "runs": len(runs)}))
    assessment = assess_pilot(round, runs, results)
    cautions, found = warning_texts(notices(facts)), notices([*facts, *assessment.facts])
    members = vars(replace(assessment, cautions=cautions, notices=found))
    names = item_names(round, runs, lambda pool: source.folder / pool.path)
    return PilotResult(**members, _round=round, _item_names=names)


def result_facts(ready: Prepared, runs: Sequence[Run], results: Mapping[str, Result]) -> list[Fact]:
    """The doubts about a pilot's answers, singly and together."""
    reviewed = ready.runner.review((run, results[run.run_id]) for run in runs)
    return [
        *(fact for each in results.values() for fact in each.facts),
        *mixed_units(results.values()),
        *reviewed,
    ]


def latest_pilot(study: Study, ready: Prepared) -> tuple[Sequence[Run], Mapping[str, Result]] | None:
    """The runs and results of the round's latest pilot that had today's code and parameters."""
    round = ready.source.round
    for stored in reversed(study.pilots(round.round)):
        tried = {s: {a: stored.parameters.get(s, {}).get(a) for a in round.arms} for s in round.scenarios}
        if canonical(tried) == canonical(resolved_parameters(round)) and stored.code == code_digest(ready):
            return stored.runs, stored.results
    return None


def _reusable(study: Study, ready: Prepared, runs: Sequence[Run]) -> dict[str, Result]:
    """Earlier pilots' results for these runs, where nothing that heldout knows of could give another."""
    round, code = ready.source.round, ready.code
    repeatable = all(round.metric(name).is_repeatable for name in round.all_metrics)
    # Runs in place, or with `unpinned`, may read what no hash covers.
    if not (code.is_copy and repeatable) or code.unpinned:
        return {}
    digest, known = code_digest(ready), {}
    for earlier in (each for each in study.pilots() if each.code == digest):
        for run in earlier.runs:
            known[_what_is_run(run, earlier.parameters)] = earlier.results[run.run_id]
    parameters = resolved_parameters(round)
    found = ((run, known.get(_what_is_run(run, parameters))) for run in runs)
    return {
        run.run_id: replace(result, run_id=run.run_id)
        for run, result in found
        if result and result.status == "ok" and {*result.metrics, *result.curves} >= set(round.all_metrics)
    }


def _what_is_run(run: Run, parameters: Mapping[str, Mapping[str, Any]]) -> Hashable:
    """A program can be told its arm's and its scenario's names, so they count too."""
    case = run.case and (canonical(dict(run.case.settings)), run.case.item)
    return run.scenario, run.arm, run.seed, case, canonical(parameters[run.scenario][run.arm])
