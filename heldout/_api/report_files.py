"""Where a round's reports lie, and how they get there."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from heldout_prereg import files
from heldout_prereg.errors import InputError
from heldout_prereg.study import FrozenRound
from heldout_reports import RENDERERS, Format, ReportInput, linked_folder, render, report_name

_LINKED = re.compile(r"(cases|change|curves|pairs|sweep)-\d+(-part\d+)?\.svg|forest\.svg|pairs\.csv")


class _Note(BaseModel):
    """How a report was written whose name or look the user chose. Paths start from the study's folder."""

    format: Format
    templates: str | None = None


@dataclass(frozen=True)
class ReportFile:
    frozen: FrozenRound
    path: Path
    format: Format
    templates: Path | None = None

    @property
    def own_name(self) -> str | None:
        """Its file name, unless it has the usual name and place."""
        usual = report_name(self.frozen.registration.number, self.format)
        return None if _within_study(self.frozen, self.path) == usual else self.path.name

    def read(self, name: str = "") -> str | None:
        """The report, or a file that it links to, by its path from the report's folder."""
        path = self.path.parent / name if name else self.path
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else None

    def is_ours(self) -> bool:
        """Whether it may be overwritten unasked. A name that the user chose may have a new use."""
        text = self.own_name and (self.read() or "")
        return text is None or any(each.digest[:12] in text for each in self.frozen.study.registrations)

    def write(self, shown: ReportInput) -> None:
        texts, folder = render(shown, self.format, self.templates, self.own_name), self.path.parent
        for path, text in reversed(texts.items()):  # the report last, once all that it links to is there
            replace_file(folder / path, text)
        # An earlier attempt may have had more figures.
        linked = linked_folder(self.frozen.registration.number, self.own_name)
        for file in (folder / linked).glob("*") if self.format == "md" else ():
            if _LINKED.fullmatch(file.name) and f"{linked}/{file.name}" not in texts:
                file.unlink(missing_ok=True)
        if key := _within_study(self.frozen, self.path):
            self._note(key)

    def _note(self, key: str) -> None:
        """So that the report can be written again in the same way."""
        before, path = _notes(self.frozen), _notes_path(self.frozen)
        notes = {other: note for other, note in before.items() if other != key}
        if self.own_name or self.templates:
            study = self.frozen.study.folder.resolve()
            templates = self.templates and Path(os.path.relpath(self.templates.resolve(), study)).as_posix()
            notes[key] = _Note(format=self.format, templates=templates)
        if not notes:
            path.unlink(missing_ok=True)
        elif notes != before:
            plain = {other: note.model_dump() for other, note in notes.items()}
            replace_file(path, json.dumps(plain, indent=1, sort_keys=True) + "\n")


def existing(frozen: FrozenRound, *, with_markdown: bool = False) -> list[ReportFile]:
    """The round's reports within the study's folder, with any usual Markdown one first."""
    study, number = frozen.study.folder, frozen.registration.number
    notes = {report_name(number, format): _Note(format=format) for format in RENDERERS} | _notes(frozen)
    return [
        ReportFile(frozen, study / name, note.format, study / note.templates if note.templates else None)
        for name, note in notes.items()
        if (study / name).is_file() or (with_markdown and name == report_name(number, "md"))
    ]


def checked_output(frozen: FrozenRound, path: Path) -> Path:
    """Where `--output` leads: through a link, but never over what the study is made of."""
    study, registration = frozen.study.folder, frozen.registration
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give the name of the file to write")
    names = [frozen.file_name, f"notes{registration.number}.md"]
    for each in frozen.study.registrations:
        names += [each.file, *(pin.path for pin in each.pins)]
    real, own = path.resolve(), {(study / name).resolve() for name in names}
    if real in own or real.is_relative_to((study / "record").resolve()):
        raise InputError(f"{path}: the study needs this place for its own files; choose another")
    return real if path.is_symlink() and path.is_file() else path


def replace_file(path: Path, text: str) -> None:
    content = text.encode(errors="replace")
    if path.exists() and not path.is_file():  # a pipe or a device, which must stay what it is
        path.write_bytes(content)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.replace_file(path, content)


def _within_study(frozen: FrozenRound, path: Path) -> str | None:
    study, place = frozen.study.folder.resolve(), path.parent.resolve() / path.name
    return place.relative_to(study).as_posix() if place.is_relative_to(study) else None


def _notes_path(frozen: FrozenRound) -> Path:
    return frozen.study.folder / linked_folder(frozen.registration.number) / "files.json"


def _notes(frozen: FrozenRound) -> dict[str, _Note]:
    """They are no part of the record. If a merge has spoilt them, the reports go back to their usual look."""
    try:
        notes = TypeAdapter(dict[str, _Note]).validate_json(_notes_path(frozen).read_bytes())
    except (FileNotFoundError, ValidationError):
        return {}
    study = frozen.study.folder
    return {
        name: note
        for name, note in notes.items()
        if _within_study(frozen, study / name) == name and not name.startswith("record/")
    }
