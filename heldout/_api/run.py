"""Filling a frozen plan with results, by running it here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import RenderableType

from heldout._api.report import read_notes, report_input, write_report
from heldout._api.rounds import OnProgress, StrPath, environment, judge_attempt, runner_for, sealed_form
from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import Run
from heldout_prereg.record.matching import frozen_pins, registration_of
from heldout_prereg.record.writer import RunRecorder
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.study import Study
from heldout_reports import JudgedAttempt, ReportInput, verdict_table
from heldout_validation.execution import execute
from heldout_validation.judging import JudgedHypothesis, Verdict
from heldout_validation.runners import Runner


@dataclass(frozen=True)
class RoundResult:
    """Where a round stands after `run` or `import_results`. Rich prints it as the verdict table."""

    verdict: Verdict
    hypotheses: tuple[JudgedHypothesis, ...] = field(repr=False)
    attempt: int
    digest: str
    seal: str | None  # the seal's hash, once every run has its final result
    missing: tuple[Run, ...] = field(repr=False)  # runs without a final result
    errors: dict[str, str] = field(repr=False)  # why a missing run failed when it was last tried, by run_id
    report: Path
    _shown: ReportInput = field(repr=False)

    def __rich__(self) -> RenderableType:
        return verdict_table(self._shown)


def run(
    file: StrPath, *, jobs: int | None = None, scheduler: str | None = None, on_progress: OnProgress = None
) -> RoundResult:
    """Run what is missing of the frozen plan, judge it, and write the Markdown report."""
    source = read_source(file)
    with recording(source) as (recorder, runner):
        with recorder:
            if runs := recorder.log.plan.missing(recorder.log.results):
                pins = frozen_pins(source, recorder.registration)
                execute(
                    runner, runs, recorder, jobs=jobs, scheduler=scheduler, pins=pins, on_progress=on_progress
                )
        return conclude(source, recorder)


@contextmanager
def recording(source: Source) -> Iterator[tuple[RunRecorder, Runner]]:
    """Lock the study, and check the file, the pins and the results so far against the record."""
    Study(source.folder).frozen_round(source)  # so that this refusal leaves not even a lock file
    read_notes(source)  # so that unreadable notes are refused now, and do not hide the verdict later
    with Study.locked(source.folder) as study:
        frozen = study.frozen_round(source)
        log = study.record.log(frozen.registration)
        runner, watch = runner_for(frozen)
        yield RunRecorder(study.writer, frozen.registration, log, watch, environment(source.folder)), runner


def conclude(source: Source, recorder: RunRecorder) -> RoundResult:
    record, registration, log = recorder.writer, recorder.registration, recorder.log
    frozen_pins(source, registration).check()
    registration_of(read_source(source.path), record)
    current = judge_attempt(record.view(registration, log))
    if (verdicts := current.verdicts) is None:
        raise InputError(f"{source.path}: the workers were lost before any run had started; run again")
    if not verdicts.missing_runs and record.is_open(registration):
        record.seal(registration, log, sealed_form(verdicts))
        current = JudgedAttempt(record.view(registration, log), verdicts)
    shown, missing = report_input(source, record, current), current.attempt.missing
    return RoundResult(
        verdict=verdicts.verdict,
        hypotheses=verdicts.hypotheses,
        attempt=registration.attempt,
        digest=registration.digest,
        seal=current.attempt.seal.hash if current.attempt.seal else None,
        missing=tuple(missing),
        errors={r.run_id: r.error or "" for r in log.results.values() if not r.final},
        report=write_report(source, shown, "md"),
        _shown=shown,
    )
