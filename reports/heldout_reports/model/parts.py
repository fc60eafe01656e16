"""The parts that sections are built from. They hold no markup: each format adds its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


class VerdictText(str):
    """A verdict and then any reason, such as `FAIL refuted`. A format may stress the verdict."""


class Prose(str):
    """Sentences of our own, in which backticks mark code. In the user's text they are only characters."""


@dataclass(frozen=True)
class Table:
    """The first `text_columns` are aligned left, and the figures after them right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


@dataclass
class Files:
    """The figures and tables that a report links to. Their names hold nothing that a user chose."""

    folder: str
    embedded: bool = False
    """Whether they go into the report itself, and not beside it."""
    contents: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, content: str) -> str:
        self.contents[path := f"{self.folder}/{name}"] = content
        return path

    def add_figures(self, stem: str, figures: Iterable[str]) -> list[str]:
        return [
            self.add(f"{stem}.svg" if part == 1 else f"{stem}-part{part}.svg", figure)
            for part, figure in enumerate(figures, start=1)
        ]
