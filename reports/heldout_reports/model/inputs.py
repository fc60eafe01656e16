"""What a report is made from. The caller reads the record and judges it; this package only presents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from heldout_prereg.notices import Fact, Notice
from heldout_prereg.plan.runs import Case
from heldout_prereg.record.anchor import LostFreeze
from heldout_prereg.record.views import Anchor, Attempt, Registration
from heldout_prereg.spec.schema import Round
from heldout_validation.judging import JudgedRound, Verdict

Format = Literal["md", "html", "json", "tex", "junit"]


@dataclass(frozen=True)
class JudgedAttempt:
    """One freeze of a round, or one replication of it, with its verdicts.

    Attributes:
        attempt: What was frozen, and all that has been run under it.
        verdicts: None until a run has been started.
        replications: Those of an attempt that a later report looks back on.
    """

    attempt: Attempt
    verdicts: JudgedRound | None
    replications: Sequence["JudgedAttempt"] = ()

    @property
    def registration(self) -> Registration:
        return self.attempt.registration

    @property
    def round(self) -> Round:
        return self.attempt.registration.spec

    @property
    def verdict(self) -> Verdict | None:
        return self.verdicts.verdict if self.verdicts else None

    @cached_property
    def cases(self) -> Mapping[tuple[str, int], Case]:
        """By scenario and seed."""
        return {(run.scenario, run.seed): run.case for run in self.attempt.plan if run.case}


@dataclass(frozen=True)
class ReportInput:
    """Everything that a report shows. The same input always gives the same bytes."""

    file_name: str
    """The hypothesis file's name, as typed in commands: `round3.yaml`."""
    current: JudgedAttempt
    anchor: Anchor
    earlier_attempts: Sequence[JudgedAttempt] = ()
    """This round's other freezes, oldest first: earlier ones, and any of a branch that was merged."""
    earlier_rounds: Sequence[JudgedAttempt] = ()
    """Every attempt of the study's earlier rounds, oldest first."""
    pilots: int = 0
    """How many pilots of this round the ledger holds."""
    pilot_runs: int = 0
    notes: str | None = None
    """The Markdown of `notes<round>.md`."""
    replications: Sequence[JudgedAttempt] = ()
    other_copies: Sequence[JudgedAttempt] = ()
    """This same attempt, as it was run on a branch that was merged."""
    lost_freezes: Sequence[LostFreeze] = ()
    """Those that git's history holds, but the record no longer has."""
    facts: Sequence[Fact] = ()
    """The doubts that do not follow from these attempts, such as those of git."""
    item_names: Mapping[str, str] = field(default_factory=dict)
    """What a pool's own column calls an item, such as `id q17`, by its place, such as `test.csv:31`."""


@dataclass(frozen=True)
class RoundStatus:
    """One row of the study's status table.

    Attributes:
        number: The round's number.
        title: Its title, as frozen if it is.
        file_name: Its hypothesis file, if that is still there.
        state: A few words, such as `not frozen`, `frozen`, `12 of 40 runs` or `sealed`.
        latest: Its current attempt, if it is frozen.
        replications: Those of that attempt.
        notices: Those that its report shows.
    """

    number: int
    title: str
    file_name: str | None
    state: str
    latest: JudgedAttempt | None = None
    replications: Sequence[JudgedAttempt] = ()
    notices: Sequence[Notice] = ()
