"""How the API's results show in a notebook."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any

from heldout_prereg.notices import Notice
from heldout_prereg.wording import abridged, code_spans

_MOST_MEMBERS = 20


class ShownAsFields:
    """A dataclass that Jupyter shows as a table of the fields that hold anything."""

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align:left">{1}</{0}>'.format
        rows = "".join(f"<tr>{cell('th', name)}{cell('td', text)}</tr>" for name, text in _fields(self))
        return without_math(f"<table><caption>{type(self).__name__}</caption>{rows}</table>")


def without_math(html: str) -> str:
    """The classes keep Jupyter from reading a user's `$` as TeX."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def plain_line(notice: Notice) -> str:
    return f"{notice.level.capitalize()}: {notice.text} [{notice.code}]"


def sentence_html(text: str) -> str:
    parts = map(escape, code_spans(text))
    return "".join(f"<code>{part}</code>" if place % 2 else part for place, part in enumerate(parts))


def _fields(result: Any) -> Iterator[tuple[str, str]]:
    said_twice = ("facts", "warnings") if hasattr(result, "notices") else ("facts",)
    for name in (each.name for each in fields(result) if each.repr and each.name not in said_twice):
        if text := _html(getattr(result, name)):
            yield name, text


def _html(value: object) -> str:
    if isinstance(value, Notice):
        return sentence_html(plain_line(value))
    if is_dataclass(value):
        return ", ".join(f"{name}: {text}" for name, text in _fields(value))
    if isinstance(value, tuple):
        if all(isinstance(end, float | None) for end in value):  # an interval
            return " to ".join(_html(end) or "open" for end in value)
        return "<br>".join(abridged(map(_html, value), _MOST_MEMBERS))
    return f"{value:.6g}" if isinstance(value, float) else sentence_html("" if value is None else str(value))
