"""Holding a report file against the record, by its stamp. `old_reports` serves those from before stamps."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from pydantic import ValidationError

from heldout_prereg.errors import InputError
from heldout_prereg.wording import listing
from heldout_reports.audit import old_reports
from heldout_reports.audit.differences import MAY_DIFFER, Written, differences
from heldout_reports.formats.json_form import json_form
from heldout_reports.formats.rendering import linked_folder
from heldout_reports.formats.stamp import OTHER_TRIES, checksum, split, state_of
from heldout_reports.model.inputs import ReportInput
from heldout_reports.model.json_schema import StampReport
from heldout_reports.text import shorten

__all__ = ["Written", "disagreement"]

# What every stamp has of the record. Later ones may have more.
_STAMPED = dict.fromkeys(["attempt", "hypotheses", "pilots", *OTHER_TRIES])
_STATED = re.compile(r"(PASS|FAIL(?: \(inconclusive\))?|INCOMPLETE|(?<![\w.])[+−-]?\d[\d,]*\.\d+(?!\.?\w))")


def disagreement(report: ReportInput, written: Written) -> str | None:
    """The first thing that the file says otherwise than the record, as a clause; None if there is none."""
    text, found = split(written.format, written.text)
    if found is None and old_reports.may_be_one(report):
        return old_reports.disagreement(report, written)
    try:
        stamp = StampReport.model_validate(found)
    except ValidationError:
        return "its stamp is missing or damaged"
    folder = linked_folder(report.current.registration.number, written.name)
    for name, expected in stamp.files.items():
        if (content := written.linked(f"{folder}/{name}")) is None or checksum(content) != expected:
            return f"it links to {folder}/{name}, which {'is missing' if content is None else 'has changed'}"
    # Notes come after the report that they are about, and a shallow clone shows less of git's history.
    if stamp.notes and stamp.notes != checksum(report.notes or ""):
        return "the notes have changed since it was written"
    if stamp.lost_freezes < len(report.lost_freezes):
        return "it omits a freeze or results that only git's history holds"
    for difference in differences(_STAMPED | stamp.record, state_of(report)):
        return f"it is out of date, since its {difference}"
    with suppress(InputError):  # its templates may be gone
        for clause in _restated(report, written, text):
            return clause
    return None if checksum(text) == stamp.text else "it has been edited"


def _restated(report: ReportInput, written: Written, text: str) -> Iterator[str]:
    """Anyone can work out a checksum anew, so a line that is worded as today's must also agree with it."""
    if written.format == "json":
        yield from differences(json.loads(text), json_form(report), MAY_DIFFER)
        return
    today = written.anew(report)
    if written.format == "html":  # whose charts may be laid out otherwise
        text, today = (re.sub(r"(?s)<style>.*?</style>|<[^>]*>", "", page) for page in (text, today))
    stated: dict[tuple[str, ...], list[list[str]]] = {}
    for parts in map(_STATED.split, today.splitlines()):
        stated.setdefault(tuple(parts[::2]), []).append(parts[1::2])
    for line in text.splitlines():
        parts = _STATED.split(line)
        true = stated.get(tuple(parts[::2]), [])
        if true and not any(all(map(_agree, parts[1::2], each)) for each in true):
            yield f"it has {shorten(line, 160)!r} where the record gives {listing(true[0])}"


def _agree(one: str, other: str) -> bool:
    """Figures agree if one is the other with fewer digits."""
    if one[0].isalpha() or other[0].isalpha():
        return one[:4] == other[:4]
    a, b = (Decimal(figure.replace("−", "-").replace(",", "")) for figure in (one, other))
    return abs(a - b) <= Decimal("0.5").scaleb(max(int(a.as_tuple().exponent), int(b.as_tuple().exponent)))
