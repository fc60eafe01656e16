"""Keeping report files of every format true. Until the reports can, nothing is refreshed or compared."""

from heldout_prereg.errors import InputError
from heldout_prereg.study import FrozenRound
from heldout_reports import ReportInput


def refresh_reports(frozen: FrozenRound, shown: ReportInput | None = None) -> list[str]:
    return []


def stale_reports(frozen: FrozenRound) -> list[str]:
    raise InputError("reports cannot be compared yet")
