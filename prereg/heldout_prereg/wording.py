"""Small pieces of text that every layer needs. It imports nothing of the project, so it is cheap to load."""

import re
from collections.abc import Iterable

# A negative number or an option such as --level=2 starts like a formula, but cannot act as one.
_HARMLESS = re.compile(r"--?[\w.-]+(?:[= ][\w.,= /-]*)?|[+-][\d.]+(?:[eE][+-]?\d+)?")


def count(number: int, noun: str) -> str:
    """`1 run`, `2,000 runs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def abridged(items: Iterable[str], keep: int) -> list[str]:
    """The first `keep` items and, in place of any others, one that says `and 44 more`."""
    shown = list(items)
    if len(shown) > keep:
        shown[keep:] = [f"and {len(shown) - keep:,} more"]
    return shown


def listing(items: Iterable[str], at_most: int = 6) -> str:
    """`a, b and c`; a long list ends in `and 44 more`."""
    shown = list(items)
    if len(shown) < 2:
        return "".join(shown)
    *first, last = abridged(shown, at_most - 1) if len(shown) > at_most else [*shown[:-1], f"and {shown[-1]}"]
    return f"{', '.join(first)} {last}"


def code_spans(sentence: str) -> list[str]:
    """One of our sentences, cut so that every second part is code. A stray backtick leaves it whole."""
    parts = re.split(r"(?<![`\w])`([^`|\s](?:[^`|]*[^`|\s])?)`(?![`\w])", sentence)
    return [sentence] if any("`" in part for part in parts) else parts


def as_cell(text: str) -> str:
    """Text for a CSV cell, kept from being run as a formula by a spreadsheet."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(text)
    return f"'{text}" if is_formula else text
