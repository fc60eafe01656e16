"""The author's notes: their Markdown works, but cannot hide or imitate the rest of the report."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from heldout_reports.text import printable

# An escaped character, a code span or an autolink, in which `<` is harmless; or else a `<`.
_ANGLE = re.compile(r"(\\.|(?<!`)(`+)(?!`).+?(?<!`)\2(?!`)|<https?://[^\s<>]*>)|<")


def quoted(notes: str) -> Markup:
    """The notes as a block quote, whose end also ends any list or code fence that they leave open."""
    lines = printable(notes).expandtabs(4).lstrip("\r\n").rstrip().splitlines()
    lines = [f"> {line}" if line else ">" for line in lines]
    for number in _lines_where(_is_html, lines):
        lines[number] = _ANGLE.sub(lambda match: match[1] or "&lt;", lines[number])
    if _lines_where(_is_html, lines):
        # The pattern and the parser disagree about what is code, so no `<` can be trusted.
        lines = [line.replace("<", "&lt;") for line in lines]
    for number in _lines_where(_is_heading, lines):
        lines[number] = re.sub("#+", lambda marks: f"{marks[0]}##"[:6], lines[number], count=1)
    return Markup("\n".join(lines))


def _is_html(token: Token) -> bool:
    return any(part.type.startswith("html_") for part in [token, *(token.children or ())])


def _is_heading(token: Token) -> bool:
    return token.type == "heading_open" and "#" in token.markup


def _lines_where(test: Callable[[Token], bool], lines: list[str]) -> set[int]:
    blocks = MarkdownIt("commonmark").enable("table").parse("\n".join(lines))
    return {number for block in blocks if block.map and test(block) for number in range(*block.map)}
