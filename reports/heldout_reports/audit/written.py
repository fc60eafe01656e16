"""What an audit is given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from heldout_reports.model.inputs import Format


@dataclass(frozen=True)
class Written:
    """A report as it lies on disk."""

    format: Format
    text: str
    name: str | None
    """As `render` takes it."""
    template_dir: Path | None
    linked: Callable[[str], str | None]
    """Reads a file that it links to; None if there is none."""
