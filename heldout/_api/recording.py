"""What `run`, `replicate` and `import` share: taking results into the record, judging, sealing, reporting."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import RenderableType

from heldout._api.report import input_of, read_notes, refresh_reports
from heldout._api.rounds import (
    JudgingStudy,
    called_for,
    check_looks,
    environment,
    judge_attempt,
    sealed_form,
    wanted,
)
from heldout_prereg.code.surroundings import Drift
from heldout_prereg.errors import HeldoutError, InputError
from heldout_prereg.notices import Fact, Notice, notices, warning_texts
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.record.recorder import RunRecorder
from heldout_prereg.record.views import Attempt, Draw, Stage
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.study import FrozenRound
from heldout_reports import JudgedAttempt, ReportInput, notebook_html, notices_of, report_name, verdict_table
from heldout_validation.execution import RunOptions, execute
from heldout_validation.judging import JudgedHypothesis, RunSchedule, Verdict, judge
from heldout_validation.preparation import Prepared, as_frozen, folder_differences
from heldout_validation.runners.traits import traits_of


@dataclass(frozen=True)
class RoundResult:
    """Where a round, or one replication of it, stands. Rich and Jupyter show it as the verdict table.

    Attributes:
        verdict: `PASS`, `FAIL` or `INCOMPLETE`.
        hypotheses: The verdict and figures of each hypothesis, in the file's order.
        attempt: The attempt's number.
        digest: The hash of what was frozen.
        seal: The seal's hash. None until every run that is needed has its final result.
        missing: The runs that are needed and have no final result. With looks, those of the next look.
        errors: Why a missing run failed when it was last tried, by run_id.
        report: The Markdown report.
        warnings: The texts of the warnings among `notices` and `remarks`.
        draw: Where the seeds came from, unless the freeze drew them.
        drift: The unpinned files and the packages that had changed since the freeze when runs were made.
        notices: The round's doubts and notes: the same that its reports, `verify` and `status` show.
        remarks: What concerns this call alone, such as a folder that differs from the frozen code.
        stopped: Why the runs were stopped early, if they were.
        outputs: The folder with a folder of kept files for each run, if `keep` asks for any.
    """

    verdict: Verdict
    hypotheses: tuple[JudgedHypothesis, ...] = field(repr=False)
    attempt: int
    digest: str
    seal: str | None
    missing: tuple[Run, ...] = field(repr=False)
    errors: dict[str, str] = field(repr=False)
    report: Path
    _shown: ReportInput = field(repr=False)
    warnings: tuple[str, ...] = ()
    draw: Draw | None = None
    drift: Drift = field(default_factory=Drift, repr=False)
    _replication: JudgedAttempt | None = field(default=None, repr=False)
    notices: tuple[Notice, ...] = field(default=(), repr=False)
    remarks: tuple[Notice, ...] = field(default=(), repr=False)
    stopped: str | None = None
    outputs: Path | None = None

    def __rich__(self) -> RenderableType:
        return verdict_table(self._shown, self._replication)

    def _repr_html_(self) -> str:
        return notebook_html(self.__rich__())


@contextmanager
def locked_round(source: Source) -> Iterator[FrozenRound]:
    """The file's round in its locked study. It is checked before the lock and again under it."""
    JudgingStudy(source.folder).frozen_round(source)  # so that this refusal leaves not even a lock file
    read_notes(source.folder, source.round.round)  # so that unreadable ones do not hide the verdict later
    with JudgingStudy.locked(source.folder) as study:
        yield study.frozen_round(source)


class Recording:
    """Adds results to the attempt or replication `id`, whose record is found to be in order."""

    def __init__(self, frozen: FrozenRound, id: str) -> None:
        self.frozen = frozen
        self.remarks: list[Fact] = []
        self._state = frozen.study.state(frozen.registration, id)
        self._spec = frozen.registration.spec
        self._results = self._state.log.results
        self._stopped: str | None = None
        check_looks(self.attempt())

    def attempt(self) -> Attempt:
        return self._state.view()

    def wanted(self) -> list[Run]:
        return wanted(self.attempt())

    def run(self, ready: Prepared, options: RunOptions) -> None:
        """Carry out the runs that are wanted, and those that the looks go on to ask for."""
        registration, runner = self.frozen.registration, ready.runner
        changed, new = folder_differences(ready.source, registration)
        self.remarks += [Fact("folder-differs", name) for name in (*changed, *new)]
        schedule = RunSchedule(self._spec, self._state.log.plan, self._results, registration.rules_version)
        more = schedule.after if self._spec.seeds.looks else None
        jobs = options.at_once(timed=True) if self._spec.is_timed else None
        before = ready.code.unpinned_state()
        with self._reports_kept_true(), self._recorder(ready, jobs) as recorder:
            try:
                self._stopped = execute(
                    runner, self.wanted(), recorder, options, more=more, watch=ready.watch
                )
            finally:
                after = ready.code.unpinned_state()
                recorder.note(
                    Fact("unpinned-written", name) for name in before if before[name] != after[name]
                )
        self.remarks += ready.lacking(self._errors().values())

    def add(self, results: Sequence[Result], facts: Iterable[Fact] = ()) -> None:
        """Record results that were made elsewhere, in which a run's failures come before its answer."""
        by_run: dict[str, list[Result]] = {}
        for result in results:
            by_run.setdefault(result.run_id, []).append(result)
        needed = called_for(self.attempt(), self._results | {id: tries[-1] for id, tries in by_run.items()})
        if left_out := sum(tries[-1].final for id, tries in by_run.items() if id not in needed):
            self.remarks.append(Fact("results-not-called-for", figures={"results": left_out}))
        with as_frozen(self.frozen) as ready, self._recorder(ready) as recorder:
            recorder.note(facts)
            for run in self._state.log.plan:
                for result in by_run.get(run.run_id, ()) if run.run_id in needed else ():
                    recorder.start([run])
                    recorder.finish(result)

    def conclude(self) -> RoundResult:
        """Judge, seal if nothing is missing, and write the reports."""
        frozen = self.frozen
        if not self._spec.runs_from_copy:
            frozen.pins.check()
            frozen.study.frozen_round(read_source(frozen.source.path))
        judged, missing = judge_attempt(self.attempt()), self.wanted()
        if judged.verdicts is None and traits_of(self._spec).witnessed:
            cause = self._stopped or "the workers were lost before any run had started; run again"
            raise InputError(f"{frozen.source.path}: {cause}")
        verdicts = judged.verdicts or judge(
            self._spec, judged.attempt.plan, {}, frozen.registration.rules_version
        )
        if not missing and judged.attempt.stage is not Stage.SEALED:
            self._recorder().seal(sealed_form(verdicts))
            judged = JudgedAttempt(self.attempt(), verdicts)
        attempt = judged.attempt
        replication = judged if attempt.is_replication else None
        shown = input_of(frozen, None if replication else judged)
        found, remarks = (
            notices_of(shown, replication),
            notices([*self.remarks, *refresh_reports(frozen, shown)]),
        )
        kept = next((name for result in self._results.values() for name in result.outputs), None)
        return RoundResult(
            verdict=verdicts.verdict,
            hypotheses=verdicts.hypotheses,
            attempt=attempt.registration.attempt,
            digest=attempt.registration.digest,
            seal=attempt.seal.hash if attempt.seal else None,
            missing=tuple(missing),
            errors=self._errors(),
            report=frozen.source.path.with_name(report_name(self._spec.round, "md")),
            _shown=shown,
            _replication=replication,
            drift=attempt.drift,
            warnings=warning_texts([*found, *remarks]),
            draw=attempt.draw,
            notices=found,
            remarks=remarks,
            stopped=self._stopped,
            outputs=frozen.source.path.parent.joinpath(*kept.split("/")[:2]) if kept else None,
        )

    def _errors(self) -> dict[str, str]:
        failed = (self._results.get(run.run_id) for run in self.wanted())
        return {result.run_id: result.error or "" for result in failed if result}

    @contextmanager
    def _reports_kept_true(self) -> Iterator[None]:
        """Runs that are stopped reach no conclusion, but they outdate the reports that exist."""
        try:
            yield
        except BaseException:
            with suppress(HeldoutError, OSError):  # which must not hide why the runs stopped
                refresh_reports(self.frozen)
            raise

    def _recorder(self, ready: Prepared | None = None, jobs: int | None = None) -> RunRecorder:
        study, environments = self.frozen.study, ready.runner.environments if ready else None
        recorder = RunRecorder(
            study.writer, self._state, self.frozen.pins, environment(study.folder), jobs, environments
        )
        if ready:
            # Another machine, or a later release than the one that froze the round, may find more.
            known = {(fact.code, fact.subject) for fact in self.attempt().facts}
            found = [*ready.source.facts, *ready.runner.facts]
            recorder.note(fact for fact in found if (fact.code, fact.subject) not in known)
        return recorder
