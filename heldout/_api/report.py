"""Writing a round's reports, keeping them true as the record grows, and checking that they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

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
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.study import FrozenRound
from heldout_reports import RENDERERS, Format, JudgedAttempt, ReportInput, render, report_name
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
    path = source.path.with_name(report_name(source.round.round, format)) if output is None else Path(output)
    if output is not None:
        path = report_files.checked_output(frozen, path)
    target = ReportFile(path, format, None if template is None else Path(template))
    _write(frozen, input_of(frozen, judge_attempt(frozen.attempt())), target)
    return path


def input_of(frozen: FrozenRound, current: JudgedAttempt) -> ReportInput:
    """All that the round's report shows. `current` is its attempt, judged."""
    return _input(frozen, _with_replications(frozen, current), {})


def inputs_of(rounds: Iterable[FrozenRound]) -> list[ReportInput]:
    """The same for several rounds of one study, with each attempt judged once for them all."""
    judged: dict[str, JudgedAttempt] = {}
    return [_input(frozen, _judged(frozen, frozen.attempt(), judged), judged) for frozen in rounds]


def _input(frozen: FrozenRound, current: JudgedAttempt, judged: dict[str, JudgedAttempt]) -> ReportInput:
    pilots, registration = frozen.pilots(), frozen.registration

    def copy_of(pool: Pool) -> Path | None:
        """A pool too large for one is no part of the record, from which alone a report follows."""
        pin = next((pin for pin in registration.pins if pin.copied and pin.path == stored(pool.path)), None)
        return frozen.study.record.copies.path(registration, pin) if pin else None

    return ReportInput(
        file_name=frozen.file_name.encode(errors="replace").decode(),
        current=replace(current, replications=()),
        anchor=frozen.anchor(),
        earlier_attempts=[_judged(frozen, attempt, judged) for attempt in frozen.other_attempts()],
        earlier_rounds=[_judged(frozen, attempt, judged) for attempt in frozen.earlier_rounds()],
        pilots=len(pilots),
        pilot_runs=sum(len(pilot.runs) - pilot.reused for pilot in pilots),
        notes=_notes(frozen.study.folder, frozen.registration.number),
        replications=current.replications,
        other_copies=[judge_attempt(attempt) for attempt in frozen.other_copies()],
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
        for line, row in read_rows(path, PurePosixPath(pool.path.lower()).suffix):
            if column not in row:
                break
            if (place := f"{pool.path}:{line}") in wanted:
                names[place] = f"{column} {row[column]}"
    return names


def _judged(frozen: FrozenRound, attempt: Attempt, judged: dict[str, JudgedAttempt]) -> JudgedAttempt:
    if attempt.id not in judged:
        judged[attempt.id] = _with_replications(frozen, judge_attempt(attempt))
    return judged[attempt.id]


def _with_replications(frozen: FrozenRound, entry: JudgedAttempt) -> JudgedAttempt:
    return replace(entry, replications=judge_replications(frozen.study, entry.attempt))


def read_notes(source: Source) -> str | None:
    return _notes(source.folder, source.round.round)


def _notes(study: Path, number: int) -> str | None:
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
        current = shown or input_of(frozen, judge_attempt(frozen.attempt()))
    except InputError as error:
        return [Fact("report-not-written", str(target.path), {"cause": str(error)}) for target in targets]
    warnings = []
    for target in targets:
        try:
            warnings += _write_again(frozen, current, target)
        except OSError as error:
            if shown and target is targets[0]:
                raise  # the Markdown report is what the command was asked for
            warnings.append(Fact("report-not-written", str(target.path), {"cause": error.strerror}))
    return warnings


def _write_again(frozen: FrozenRound, shown: ReportInput, target: ReportFile) -> list[Fact]:
    if not report_files.is_ours(frozen, target):
        return [Fact("report-left-alone", str(target.path))]
    try:
        _write(frozen, shown, target)
    except InputError as error:
        _write(frozen, shown, ReportFile(target.path, target.format))
        return [Fact("report-without-templates", str(target.path), {"cause": str(error)})]
    return []


def stale_reports(frozen: FrozenRound, shown: ReportInput) -> Iterator[str]:
    """A sentence for each of the round's report files that does not say what the record says."""
    for target in report_files.existing(frozen):
        text, name = target.read(target.path.name) or "", report_files.own_name(frozen, target)
        if clause := disagreement(shown, Written(target.format, text, name, target.templates, target.read)):
            yield f"{target.path} does not say what the record says: {clause}"


def _write(frozen: FrozenRound, shown: ReportInput, target: ReportFile) -> None:
    texts = render(shown, target.format, target.templates, report_files.own_name(frozen, target))
    report_files.save(frozen, target, texts)
