"""Writing reports from the record, the notes and git's history."""

import os
from pathlib import Path
from typing import get_args

from heldout._api.rounds import StrPath, judge_attempt
from heldout_prereg.errors import InputError
from heldout_prereg.files import read_text
from heldout_prereg.record.anchor import find_anchor
from heldout_prereg.record.reader import Record
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.study import FrozenRound, Study
from heldout_reports import Format, JudgedAttempt, ReportInput, render


def report(file: StrPath, format: Format = "md", *, template: StrPath | None = None) -> Path:
    """Write `REPORT<round>.<format>` beside the file, and return its path. `template` holds overrides."""
    if format not in get_args(Format):
        raise InputError(f"unknown format {format!r}; choose from {', '.join(get_args(Format))}")
    source = read_source(file)
    frozen = Study(source.folder).frozen_round(source)
    shown = input_of(frozen, judge_attempt(frozen.attempt()))
    return write_report(source, shown, format, None if template is None else Path(template))


def report_input(source: Source, record: Record, current: JudgedAttempt) -> ReportInput:
    return input_of(FrozenRound(Study(source.folder, record), source, current.attempt.registration), current)


def input_of(frozen: FrozenRound, current: JudgedAttempt) -> ReportInput:
    """All that the round's report shows. `current` is its attempt, judged."""
    source = frozen.source
    return ReportInput(
        file_name=source.path.name.encode(errors="replace").decode(),
        current=current,
        anchor=find_anchor(frozen.folder, current.attempt),
        earlier_attempts=[judge_attempt(attempt) for attempt in frozen.other_attempts()],
        earlier_rounds=[judge_attempt(attempt) for attempt in frozen.earlier_rounds()],
        pilots=len(frozen.pilots()),
        notes=read_notes(source),
    )


def read_notes(source: Source) -> str | None:
    path = source.path.with_name(f"notes{source.round.round}.md")
    return read_text(path, "notes file") if path.exists() else None


def write_report(source: Source, shown: ReportInput, format: Format, template: Path | None = None) -> Path:
    files = {source.path.parent / name: text for name, text in render(shown, format, template).items()}
    for path, text in reversed(files.items()):  # the report last, once all that it links to is there
        replace_file(path, text)
    if format == "md":
        # An earlier attempt may have had more figures.
        for path in source.path.parent.glob(f"record/round{source.round.round}/report/*"):
            if path not in files and path.suffix in (".svg", ".csv"):
                path.unlink(missing_ok=True)
    return next(iter(files))


def replace_file(path: Path, text: str) -> None:
    """All at once, so that a full disk leaves the old file and not half of the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="\n")
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
