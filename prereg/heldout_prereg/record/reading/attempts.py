"""Reads what was run under a freeze: the draw of its seeds, its results and its checkpoints."""

import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from heldout_prereg import public
from heldout_prereg.code.surroundings import Drift, Surroundings
from heldout_prereg.notices import Fact, notices
from heldout_prereg.plan.cases import overlap_facts, spent_facts
from heldout_prereg.plan.runs import Run
from heldout_prereg.plan.seeds import derive_seeds, drawn_nonce, make_plan
from heldout_prereg.record.layout import RESULTS
from heldout_prereg.record.logs.ledger import Ledger, LedgerBranch
from heldout_prereg.record.logs.result_log import ResultLog, lines_of
from heldout_prereg.record.reading.json_files import pilot_view, read_surroundings
from heldout_prereg.record.reading.old_formats import format1_drift
from heldout_prereg.record.reading.parts import Freeze, Record
from heldout_prereg.record.storage.damage import damaged
from heldout_prereg.record.storage.journal import Journal
from heldout_prereg.record.views import Attempt, Draw, Registration, Seal


@dataclass(frozen=True)
class AttemptState:
    """One branch of an attempt or a replication, checked, with the log that further results go to."""

    registration: Registration  # with the seeds of this branch
    surroundings: Surroundings | None
    is_format1: bool
    ledger: Ledger
    branch: LedgerBranch
    log: ResultLog
    original: Sequence[Run] = ()  # of a replication: the runs that its attempt started
    _views: dict[tuple[int, int], Attempt] = field(default_factory=dict)

    def view(self) -> Attempt:
        """The same object until a line is added."""
        key = len(self.branch.entries), self.log.appender.length
        if key not in self._views:
            self._views.clear()
            self._views[key] = self._view()
        return self._views[key]

    def _view(self) -> Attempt:
        branch, log, seal, beacon = self.branch, self.log, self.branch.seal, self.registration.beacon
        drifts = [checkpoint.drift for checkpoint in branch.checkpoints if checkpoint.drift]
        gaps = self.surroundings.facts() if self.surroundings else []
        if self.is_format1:
            drifts += format1_drift(self.registration, branch.starts)
            gaps = [Fact("nothing-watched")]
        drift, kills = functools.reduce(operator.or_, drifts, Drift()), tuple(branch.kills())
        facts = [*drift.facts(), *(Fact("killed", time, {"sealed": bool(seal)}) for time in kills)]
        if self.ledger.id == self.registration.id:
            facts += [*gaps, *(beacon.facts if beacon else ())]
        if self.registration.spec.pools:
            runs = log.started if seal else log.plan
            facts += [*spent_facts(runs), *(overlap_facts(runs, self.original) if self.original else ())]
        facts += [fact for entry in branch.entries for fact in entry.facts]
        facts += [fact for result in log.results.values() for fact in result.facts]
        return Attempt(
            registration=self.registration,
            plan=log.plan,
            results=dict(log.results),
            starts=dict(log.starts),
            seal=Seal(seal.hash, seal.time, seal.verdicts or {}) if seal else None,
            started=branch.starts[0].time if branch.starts else None,
            draw=draw_of(branch),
            kills=kills,
            came_empty=frozenset(log.came_empty),
            jobs=tuple(start.jobs for start in branch.starts if start.jobs),
            drift=drift,
            gaps=tuple(notice.text for notice in notices(gaps)),
            id=self.ledger.id,
            facts=tuple(facts),
        )


def read_states(
    record: Record, freeze: Freeze, ledger: Ledger, original: Sequence[Run] = ()
) -> list[AttemptState]:
    """Each branch of the freeze's own ledger, or of one of its replications, in the ledger's order."""
    record.copies.check(freeze.registration)
    surroundings = read_surroundings(freeze.ledger.folder, freeze.line)
    journal = Journal(ledger.folder / RESULTS, ledger.first.hash)
    states, unexplained = [], dict(journal.lines)
    for branch in ledger.branches:
        registration, lines = with_seeds(freeze.registration, ledger, branch), lines_of(branch, journal)
        drawn = registration.spec, registration.nonce, registration.seeds, registration.spent
        log = ResultLog(journal, lines, make_plan(*drawn, unspent_first=branch.draw is None))
        states.append(
            AttemptState(registration, surroundings, freeze.line.format == 1, ledger, branch, log, original)
        )
        for line in lines:
            unexplained.pop(line.hash, None)
    # Readers take no lock, so runs may have started since the ledger was read.
    if unexplained and not ledger.has_grown():
        number = min(line.number for line in unexplained.values())
        raise damaged(journal.path, f":{number}: the ledger knows of no run that wrote this line")
    if journal.ending.torn and all(branch.seal for branch in ledger.branches):
        raise damaged(journal.path, ": it does not end as a sealed result log must")
    for witness, entry, heads in record.witnesses():
        if not journal.lines.keys() >= set(heads.get(f"{ledger.id}/{RESULTS}", ())):
            raise damaged(journal.path, f": lines are missing that the {entry.event} of {witness.id} saw")
    return states


def runs_made(record: Record) -> Iterator[Run]:
    """Every run on a pool that an attempt or a replication has started, and every run of a pilot."""
    for pilot in record.pilots:
        yield from pilot_view(record.folder / pilot.id, pilot.sha256).runs
    for freeze in record.freezes.values():
        for ledger in (freeze.ledger, *freeze.replications) if freeze.registration.spec.listings else ():
            for state in read_states(record, freeze, ledger):
                yield from state.log.started


def draw_of(branch: LedgerBranch) -> Draw | None:
    if (line := branch.draw) is None:
        return None
    if line.event == "replicate":
        return Draw("replication", line.time, line.phrase, line.by)
    return Draw("beacon" if line.signature else "challenge", line.time, line.phrase, line.by, line.signature)


def with_seeds(registration: Registration, ledger: Ledger, branch: LedgerBranch) -> Registration:
    """The registration with the nonce and the seeds that the branch's draw gives, once that is checked."""
    draw, beacon, path = draw_of(branch), registration.beacon, ledger.journal.path
    if draw and draw.kind not in ("replication", registration.seed_source):
        raise damaged(path, ": its draw is not of the kind that was frozen")
    if branch.checkpoints and not draw and not registration.seeds:
        raise damaged(path, ": runs were started, but the draw of their seeds is missing")
    text = draw.phrase if draw else None
    try:
        if beacon and not (draw and draw.kind == "replication"):
            public.check_commitment(beacon, registration.digest)
            text = public.randomness(beacon, draw.signature) if draw and draw.signature else None
    except public.BadProof as error:
        raise damaged(ledger.folder, f": {error}") from None
    if draw is None:
        return registration
    if not text:
        raise damaged(path, ": its draw has no phrase")
    # No seed is skipped for what the record holds, since the author could arrange that.
    nonce = drawn_nonce(draw.kind, text)
    seeds = derive_seeds(registration.spec, registration.digest, nonce, set())
    return replace(registration, nonce=nonce, seeds=seeds)
