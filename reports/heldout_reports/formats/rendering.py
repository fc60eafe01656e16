"""The table of formats, and the way from a report's input to its files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from heldout_prereg.errors import InputError
from heldout_reports.formats import html, json_form, markdown
from heldout_reports.model.inputs import Format, ReportInput
from heldout_reports.model.parts import Files


@dataclass(frozen=True)
class Renderer:
    """One format. Each escapes users' text in its own way."""

    suffix: str
    write: Callable[[ReportInput, Files, Path | None], str]
    """Gives the report's text from its input and any folder of templates, and adds the files it links to."""
    takes_templates: bool = True


RENDERERS: dict[Format, Renderer] = {
    "md": Renderer("md", markdown.write),
    "html": Renderer("html", html.write),
    "json": Renderer("json", json_form.write, takes_templates=False),
}


def render(report: ReportInput, format: Format, template_dir: Path | None = None) -> dict[str, str]:
    """The report and then the files that it links to, by their POSIX paths within the study."""
    renderer, number = RENDERERS[format], report.current.attempt.registration.number
    if template_dir is not None and not renderer.takes_templates:
        raise InputError("the JSON report has no template: drop --template, or choose md or html")
    files = Files(f"record/round{number}/report")
    text = renderer.write(report, files, template_dir)
    return {f"REPORT{number}.{renderer.suffix}": text, **files.contents}
