"""Writing a round's reports, keeping them true as the record grows, and checking that they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from heldout._api import report_files
from heldout._api.report_files import ReportFile
from heldout._api.rounds import JudgingStudy, StrPath, judge_attempt, judge_replications
from heldout_prereg.code.pins import stored
from heldout_prereg.errors import InputError
from heldout_prereg.files import read_text
from heldout_prereg.notices import Fact
from heldout_prereg.plan.rows import read_rows
from heldout_prereg.plan.runs import Run
from heldout_prereg.record.views import Attempt
from heldout_prereg.spec.cases import Pool
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import read_source
from heldout_prereg.study import FrozenRound
from heldout_reports import RENDERERS, Format, JudgedAttempt, ReportInput, report_name
from heldout_reports.audit import Written, disagreement


def report(
    file: StrPath, format: Format = "md", *, template: StrPath | None = None, output: StrPath | None = None
) -> Path:
    """Write a frozen round's report from the record.

    Args:
        file: The hypothesis file.
        format: `md`, `html`, `json`, `tex` (to `\\input` into a paper) or `junit` (for CI).
        template: A folder of templates that override the built-in ones, for `md` and `html`.
        output: Where to write. By default `REPORT<round>.<suffix>`, beside the hypothesis file. heldout keeps
            a report up to date only while it lies within the study's folder.

    Returns:
        The path of the report.

    Raises:
        InputError: The round is not frozen, a template is faulty, or `output` is one of the study's inputs.
        IntegrityError: The file or the record is not as it was frozen.

    Example:
        >>> heldout.report("study/round1.yaml", "tex", output="paper/results.tex")
    """
    if format not in RENDERERS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(RENDERERS)}")
    source = read_source(file)
    frozen = JudgingStudy(source.folder).frozen_round(source)
    usual = source.path.with_name(report_name(source.round.round, format))
    path = usual if output is None else report_files.checked_output(frozen, Path(output))
    ReportFile(frozen, path, format, None if template is None else Path(template)).write(input_of(frozen))
    return path


def inputs_of(rounds: Iterable[FrozenRound]) -> list[ReportInput]:
    """For several rounds of one study, with each attempt judged once for them all."""
    known: dict[str, JudgedAttempt] = {}
    return [input_of(frozen, known=known) for frozen in rounds]


def input_of(
    frozen: FrozenRound, current: JudgedAttempt | None = None, known: dict[str, JudgedAttempt] | None = None
) -> ReportInput:
    """All that the round's report shows. `current` is its attempt, if that has been judged already."""
    pilots, registration, seen = frozen.pilots(), frozen.registration, {} if known is None else known

    def judged(attempt: Attempt, entry: JudgedAttempt | None = None) -> JudgedAttempt:
        if attempt.id not in seen:
            entry = entry or judge_attempt(attempt)
            seen[attempt.id] = replace(entry, replications=judge_replications(frozen.study, attempt))
        return seen[attempt.id]

    def copy_of(pool: Pool) -> Path | None:
        """A pool too large for one is no part of the record, from which alone a report follows."""
        pin = next((pin for pin in registration.pins if pin.copied and pin.path == stored(pool.path)), None)
        return frozen.study.record.copies.path(registration, pin) if pin else None

    current = judged(current.attempt if current else frozen.attempt(), current)
    return ReportInput(
        file_name=frozen.file_name.encode(errors="replace").decode(),
        current=replace(current, replications=()),
        anchor=frozen.anchor(),
        earlier_attempts=list(map(judged, frozen.other_attempts())),
        earlier_rounds=list(map(judged, frozen.earlier_rounds())),
        pilots=len(pilots),
        pilot_runs=sum(len(pilot.runs) - pilot.reused for pilot in pilots),
        notes=read_notes(frozen.study.folder, registration.number),
        replications=current.replications,
        other_copies=list(map(judge_attempt, frozen.other_copies())),
        lost_freezes=frozen.lost_freezes(),
        facts=frozen.facts(),
        item_names=item_names(registration.spec, current.attempt.plan, copy_of),
    )


def item_names(round: Round, runs: Iterable[Run], file_of: Callable[[Pool], Path | None]) -> dict[str, str]:
    """The ids of these runs' items, which the record knows only by hash."""
    wanted, names = {str(run.case.item) for run in runs if run.case and run.case.item}, {}
    for pool in dict.fromkeys(round.pools.values()):
        if pool.is_glob or not (path := file_of(pool)):
            continue
        column = pool.group_by or pool.id or "id"
        for line, row in read_rows(path, pool.path):
            if column not in row:
                break
            if (place := f"{pool.path}:{line}") in wanted:
                names[place] = f"{column} {row[column]}"
    return names


def read_notes(study: Path, number: int) -> str | None:
    path = study / f"notes{number}.md"
    return read_text(path, "notes file") if path.exists() else None


def refresh_reports(frozen: FrozenRound, shown: ReportInput | None = None) -> list[Fact]:
    """Write again every report that tells of this round, now that the record has grown.

    Given the round's own input, `shown`, it writes the Markdown report even if there was none.
    """
    warnings = _refresh(frozen, shown)
    number = frozen.registration.number
    for other in frozen.study.frozen_rounds():
        if other.registration.number == number or not report_files.existing(other):
            continue
        if any(attempt.registration.number == number for attempt in other.earlier_rounds()):
            warnings += _refresh(other, None)
    return warnings


def _refresh(frozen: FrozenRound, shown: ReportInput | None) -> list[Fact]:
    if not (targets := report_files.existing(frozen, with_markdown=shown is not None)):
        return []
    try:
        current = shown or input_of(frozen)
    except InputError as error:
        return [Fact("report-not-written", str(target.path), {"cause": str(error)}) for target in targets]
    warnings = []
    for target in targets:
        try:
            warnings += _write_again(current, target)
        except OSError as error:
            if shown and target is targets[0]:
                raise  # the Markdown report is what the command was asked for
            warnings.append(Fact("report-not-written", str(target.path), {"cause": error.strerror}))
    return warnings


def _write_again(shown: ReportInput, target: ReportFile) -> list[Fact]:
    if not target.is_ours():
        return [Fact("report-left-alone", str(target.path))]
    try:
        target.write(shown)
    except InputError as error:
        replace(target, templates=None).write(shown)
        return [Fact("report-without-templates", str(target.path), {"cause": str(error)})]
    return []


def stale_reports(frozen: FrozenRound, shown: ReportInput) -> Iterator[str]:
    """A sentence for each of the round's report files that does not say what the record says."""
    for each in report_files.existing(frozen):
        written = Written(each.format, each.read() or "", each.own_name, each.templates, each.read)
        if clause := disagreement(shown, written):
            yield f"{each.path} does not say what the record says: {clause}"
