"""Keeps users' text as text: in Markdown, in a command, in a CSV cell and on a terminal."""

import csv
import io
import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence

from markupsafe import Markup

from heldout_prereg.wording import as_cell, code_spans

Cell = str | int | float | list[float | None] | None

# Control characters drive terminals and are illegal in XML; direction overrides reorder their neighbours.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

# Only what could be markup is escaped, so that the Markdown source stays readable: `max_fct`, `+3.1%`.
_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|~$\#]
    | (?<![^\W_])_ | _(?![^\W_])    # an underscore inside a word is inert
    | &(?=\#?\w+;)                  # an entity
    | :(?=[a-z_+-]\w*:)             # an emoji code on GitHub
    | ^[-+=](?![\w.])               # a bullet, a rule or an underline
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# What GitHub would make a link of. Closing punctuation is the sentence's, and so is an unmatched bracket.
_URL = re.compile(
    r"""
    (?: \b(?:https?|ftp):// | (?<![^\s(*_~])www\. )
    (?: [^\s<>|\\`"()] | \([^\s<>|\\`"()]*\) )+
    (?<![?!.,:;*'\u2019”\]])
    """,
    re.VERBOSE | re.IGNORECASE,
)


def printable(text: str) -> str:
    """Replace what no page or terminal should be sent. Line breaks and tabs stay."""
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def shorten(text: str, width: int) -> str:
    """Cut from the middle, since the names in a family often differ only at their end."""
    text = one_line(text)
    if len(text) <= width:
        return text
    head = width // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def markdown(text: str) -> Markup:
    """Markdown that shows `text` literally in a paragraph, heading, list item or table cell.

    A URL becomes an explicit link: left bare, GitHub would take the backslashes of escapes into its address.
    """
    text, parts, done = one_line(text), [], 0
    for found in _URL.finditer(text):
        url = found[0]
        link = f"[{_escaped(url)}](<http://{url}>)" if url[:4].lower() == "www." else f"<{url}>"
        parts += [_escaped(text[done : found.start()]), link]
        done = found.end()
    return Markup("".join([*parts, _escaped(text[done:])]))


def _escaped(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def code(text: str) -> Markup:
    """A code span. Not for table cells, which a `|` ends even inside code."""
    text = one_line(text)
    ticks = _fence(text, 1)
    padding = " " if "`" in text else ""
    return Markup(f"{ticks}{padding}{text}{padding}{ticks}")


def marked_up(sentence: str, as_text: Callable[[str], str], as_code: Callable[[str], str]) -> str:
    """One of our sentences in a format's markup. Both functions may trim spaces, so those are put back."""
    parts = code_spans(one_line(sentence))
    return "".join(
        as_code(part) if place % 2 else part.replace(part.strip(), as_text(part), 1)
        for place, part in enumerate(parts)
    )


def code_block(text: str, language: str = "") -> Markup:
    """A fenced block that nothing in `text` can close."""
    ticks = _fence(text, 3)
    return Markup(f"{ticks}{language}\n{printable(text)}\n{ticks}")


def _fence(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def command(verb: str, file_name: str, *options: object) -> str:
    """A `heldout` command that is safe to paste into a POSIX shell."""
    path = f"./{file_name}" if file_name.startswith("-") else file_name
    return shlex.join(["heldout", verb, path, *map(str, options)])


def written(value: object) -> str:
    """A parameter on one line, much as in the hypothesis file. Key order is not frozen, so it is sorted."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {written(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    return value if isinstance(value, str) and value else json.dumps(value)


def csv_text(rows: Sequence[Mapping[str, Cell]]) -> str:
    """Rows with the same keys, as CSV."""
    return csv_lines([*rows[:1], *(row.values() for row in rows)])


def csv_lines(lines: Iterable[Iterable[Cell]]) -> str:
    """None is an empty cell, a list is JSON, and no text can act as a formula."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(_csv_cell, cells) for cells in lines)
    return out.getvalue()


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        # A bare carriage return would not be quoted, and most readers would end the row there.
        return as_cell(printable(cell)).replace("\r", "\n")
    return json.dumps(cell) if isinstance(cell, list) else cell
