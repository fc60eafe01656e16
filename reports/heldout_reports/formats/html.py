"""The Markdown report as the body of one self-contained page."""

import base64
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from heldout_reports.formats import markdown
from heldout_reports.formats.templating import fill
from heldout_reports.model.inputs import ReportInput
from heldout_reports.model.parts import Files
from heldout_reports.text import printable

_VERDICT = re.compile(
    r"(?:Verdict: )?(PASS|FAIL|INCOMPLETE)(?: \(inconclusive\))?(?: at attempt \d+)?(?:, with .*)?"
)
_FOLD = re.compile(r"<details><summary>[\w ,]+</summary>|</details>")
_LONG_WORD = re.compile(r"\S{24}")
_DOWNLOADS = {".csv": "text/csv", ".svg": "image/svg+xml"}


def write(report: ReportInput, files: Files, template_dir: Path | None) -> str:
    inside = Files(files.folder, embedded=True)
    variables = markdown.variables(report, inside)
    body = page_body(fill("report.md.j2", variables, markdown.escape, template_dir), inside.contents)
    return fill("page.html.j2", {**variables, "body": body}, _escape, template_dir)


def _escape(value: object) -> Markup:
    return Markup.escape(printable(str(value)))


def page_body(source: str, files: Mapping[str, str]) -> Markup:
    """Convert the Markdown in `source`, and take the figures and tables in `files` into the page.

    Raw HTML, but for a fold, is shown as text, and any other image as a link: the page requests nothing.
    """
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.normalizeLinkText = str  # type: ignore[method-assign,assignment]  # a URL reads as it was typed
    blocks = parser.parse(source)
    _mark_verdicts(blocks)
    for place, (opening, block) in enumerate(pairwise(blocks)):
        if opening.type == "paragraph_open" and opening.level == 0 and _FOLD.fullmatch(block.content):
            opening.hidden = blocks[place + 2].hidden = True
            block.children = [Token("html_inline", "", 0, content=block.content)]
        if opening.type in ("th_open", "td_open") and _LONG_WORD.search(block.content):
            opening.attrSet("class", "long")
        if block.children:
            _mark_verdicts(block.children)
            block.children = [_embed(token, files) for token in block.children]
    html: str = parser.renderer.render(blocks, parser.options, {})
    # A wide table scrolls inside its own box, which the keyboard can reach.
    html = html.replace("<table>", '<div class="table" tabindex="0"><table>')
    return Markup(html.replace("</table>", "</table></div>"))


def _mark_verdicts(tokens: Sequence[Token]) -> None:
    for opening, inside in pairwise(tokens):
        emphatic = opening.type == "strong_open" or (opening.type == "heading_open" and opening.level == 0)
        if emphatic and (verdict := _VERDICT.fullmatch(inside.content)):
            opening.attrSet("class", f"verdict {verdict[1].lower()}")


def _embed(token: Token, files: Mapping[str, str]) -> Token:
    if token.type == "image":
        source = str(token.attrs["src"])
        link = Markup('<a href="{}">{}</a>').format(source, token.content or source)
        figure = files.get(source) if source.endswith(".svg") else None
        return Token("html_inline", "", 0, content=figure or str(link))
    if token.type == "link_open" and (target := str(token.attrs["href"])) in files:
        content = base64.b64encode(files[target].encode()).decode()
        token.attrSet("href", f"data:{_DOWNLOADS[Path(target).suffix]};base64,{content}")
        token.attrSet("download", target.rpartition("/")[2])
    return token
