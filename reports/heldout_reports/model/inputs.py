"""What a report is made from. The caller reads the record and judges it; this package only presents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from heldout_prereg.record.history import Anchor, Attempt
from heldout_validation.judging import JudgedRound

Format = Literal["md", "html", "json"]


@dataclass(frozen=True)
class JudgedAttempt:
    """One freeze of a round, with its verdicts. `verdicts` is None until a run has been started."""

    attempt: Attempt
    verdicts: JudgedRound | None


@dataclass(frozen=True)
class ReportInput:
    """Everything that a report shows. The same input always gives the same bytes."""

    file_name: str
    """The hypothesis file's name, as typed in commands: `round3.yaml`."""
    current: JudgedAttempt
    anchor: Anchor
    earlier_attempts: Sequence[JudgedAttempt] = ()
    """This round's earlier freezes, oldest first."""
    earlier_rounds: Sequence[JudgedAttempt] = ()
    """Every attempt of the study's earlier rounds, oldest first."""
    pilots: int = 0
    """How many pilots of this round the ledger holds."""
    notes: str | None = None
    """The Markdown of `notes<round>.md`."""


@dataclass(frozen=True)
class RoundStatus:
    """One row of the study's status table."""

    number: int
    title: str
    file_name: str | None
    state: str
    """A few words, such as `not frozen`, `frozen`, `12 of 40 runs` or `sealed`."""
    latest: JudgedAttempt | None = None
