"""A report's stamp: what the record held when the report was written, and a checksum of the report.

The record can be held against the stamp, and the stamp against the text, so that no release needs to read
another's prose. docs/reference/reports.md specifies it. Later releases may add keys, but never change one.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from heldout_reports.model.inputs import Format, JudgedAttempt, ReportInput
from heldout_validation.judging import Comparison

# A stamp holds nothing that could end its comment, so no visible text can hide from the checksum in one.
_LINE = re.compile(r'^(?:<!--|%) heldout-stamp ([\w.,:"{}\[\]+-]+)(?: -->)?$\n?', re.MULTILINE | re.ASCII)
_LINE_LENGTH = 2_000  # TeX cannot read lines of any length
OTHER_TRIES = ("replications", "earlier_attempts", "earlier_rounds", "other_copies")


def stamped(report: ReportInput, format: Format, text: str, linked: Mapping[str, str]) -> str:
    """The report's text with its stamp. `linked` holds the files that it links to, by their paths."""
    stamp = {
        "version": 1,
        "record": state_of(report),
        "lost_freezes": len(report.lost_freezes),
        "notes": checksum(report.notes) if report.notes and report.current.verdicts else None,
        "text": checksum(split(format, text)[0]),
        "files": {path.rpartition("/")[2]: checksum(content) for path, content in linked.items()},
    }
    if format == "json":
        return json.dumps(json.loads(text) | {"stamp": stamp}, indent=1, ensure_ascii=False) + "\n"
    written = json.dumps(stamp, separators=(",", ":"))
    parts = (written[start : start + _LINE_LENGTH] for start in range(0, len(written), _LINE_LENGTH))
    comment = "% heldout-stamp {}\n" if format == "tex" else "<!-- heldout-stamp {} -->\n"
    gap = "\n\n" if format == "md" else "\n"
    return text.removesuffix("\n") + gap + "".join(map(comment.format, parts))


def split(format: Format, text: str) -> tuple[str, Any]:
    """What the checksum covers, and the stamp: None if there is none that can be read."""
    with suppress(ValueError, AttributeError, TypeError):
        if format != "json":
            return _LINE.sub("", text), json.loads("".join(_LINE.findall(text)) or "null")
        content = json.loads(text, parse_int=float)  # so that a formatter's layout, or 1 for 1.0, is no edit
        stamp = content.pop("stamp", None)
        return json.dumps(content, sort_keys=True), stamp
    return text, None


def checksum(text: str) -> str:
    """Line ends and trailing spaces, which git and editors change, do not count."""
    lines = "\n".join(line.rstrip() for line in text.rstrip().splitlines())
    return hashlib.sha256(lines.encode(errors="replace")).hexdigest()[:16]


def state_of(report: ReportInput) -> dict[str, object]:
    """All of the record that a report tells of. It holds no name, since lists follow the file's order."""
    judged = report.current.verdicts.hypotheses if report.current.verdicts else ()
    return {
        "attempt": _state(report.current),
        "hypotheses": [
            {"verdict": h.verdict, "rows": [_row(row) for row in (h.across, *h.scenarios) if row]}
            for h in judged
        ],
        "pilots": report.pilots,
        **{name: [_state(entry) for entry in getattr(report, name)] for name in OTHER_TRIES},
    }


def _state(entry: JudgedAttempt) -> dict[str, object]:
    attempt = entry.attempt
    return {
        "verdict": entry.verdict,
        "digest": attempt.registration.digest[:16],
        "seal": attempt.seal.hash[:16] if attempt.seal else None,
        "runs": [len(attempt.plan), sum(attempt.starts.values()), len(attempt.plan) - len(attempt.missing)],
        "replications": [each.verdict for each in entry.replications],
    }


def _row(row: Comparison) -> list[object]:
    figures = (row.estimate, *(row.interval or (None, None)))
    return [row.verdict, row.n, *(None if figure is None else float(f"{figure:.7g}") for figure in figures)]
