"""A report as it was stored, and how its JSON differs from what the record gives today."""

import json
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from heldout_reports.formats.rendering import render
from heldout_reports.model.inputs import Format, ReportInput
from heldout_reports.text import shorten

# The keys of a JSON report with sentences or advice, which releases may word and reckon otherwise, and those
# that do not come from the record.
MAY_DIFFER = {"notices", "warnings", "visible_limits", "sentence", "detail", "covers", "assumption", "label"}
MAY_DIFFER |= {"drawn", "seeds_needed", "anchor", "lost_freezes", "notes"}
_TOLERANCE = 2e-6  # another SciPy moves the last digits of a figure, and a stamp keeps seven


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

    def anew(self, report: ReportInput) -> str:
        """Its text, were it written today in the same way."""
        return next(iter(render(report, self.format, self.template_dir, self.name).values()))


def differences(
    stored: object, expected: object, ignored: Collection[str] = (), path: str = ""
) -> Iterator[str]:
    """A clause for each. Keys that were added since it was stored make none."""
    if isinstance(stored, dict) and isinstance(expected, dict):
        for key in (key for key in stored if key not in ignored):
            place = f"{path}.{key}".lstrip(".")
            if key in expected:
                yield from differences(stored[key], expected[key], ignored, place)
            else:
                yield f"{place} is unknown to this release"
    elif isinstance(stored, list) and isinstance(expected, list):
        if len(stored) != len(expected):
            yield f"{path} has a length of {len(stored):,} where the record gives {len(expected):,}"
        for index, (one, other) in enumerate(zip(stored, expected, strict=False)):
            yield from differences(one, other, ignored, f"{path}[{index}]")
    elif stored != expected and not _is_close(stored, expected):
        has, should = (shorten(json.dumps(value, ensure_ascii=False), 80) for value in (stored, expected))
        yield f"{path} is {has} where the record gives {should}"


def _is_close(stored: object, expected: object) -> bool:
    if not isinstance(stored, float) or not isinstance(expected, float):
        return False
    return math.isclose(stored, expected, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE**2)
