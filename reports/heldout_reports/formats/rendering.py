"""The table of formats, and the way from a report's input to its files."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from heldout_prereg.errors import InputError
from heldout_reports.formats import html, json_form, junit, latex, markdown
from heldout_reports.formats.stamp import stamped
from heldout_reports.model.inputs import Format, ReportInput
from heldout_reports.model.parts import Files


@dataclass(frozen=True)
class Renderer:
    """One format. Each escapes users' text in its own way."""

    title: str
    suffix: str
    write: Callable[[ReportInput, Files, Path | None], str]
    """Gives the report's text from its input and any folder of templates, and adds the files it links to."""
    takes_templates: bool = False


RENDERERS: dict[Format, Renderer] = {
    "md": Renderer("Markdown", "md", markdown.write, takes_templates=True),
    "html": Renderer("HTML", "html", html.write, takes_templates=True),
    "json": Renderer("JSON", "json", json_form.write),
    "tex": Renderer("LaTeX", "tex", latex.write),
    "junit": Renderer("JUnit", "xml", junit.write),
}


def report_name(number: int, format: Format) -> str:
    """What a round's report is called, unless the user names it."""
    return f"REPORT{number}.{RENDERERS[format].suffix}"


def linked_folder(number: int, name: str | None = None) -> str:
    """Where the files that a report links to lie, from the report's own folder."""
    if name is None:
        return f"record/round{number}/report"
    return re.sub(r"[^A-Za-z0-9]+", "-", Path(name).stem) + "-files"  # so that a link needs no escaping


def render(
    report: ReportInput, format: Format, template_dir: Path | None = None, name: str | None = None
) -> dict[str, str]:
    """The report and then the files that it links to, by their POSIX paths from the report's folder.

    `name` is the report's file name, if it is not the usual one in the study's folder.
    """
    renderer, number = RENDERERS[format], report.current.registration.number
    if template_dir is not None and not renderer.takes_templates:
        raise InputError(
            f"the {renderer.title} report has no template: drop --template, or choose md or html"
        )
    files = Files(linked_folder(number, name))
    text = renderer.write(report, files, template_dir)
    return {
        name or report_name(number, format): stamped(report, format, text, files.contents),
        **files.contents,
    }
