"""Adds results to an attempt or a replication, between checkpoints in its ledger that expose a later cut."""

import secrets
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Literal, Self

from heldout_prereg.code.pins import PinSet
from heldout_prereg.code.surroundings import Drift, Environments, SurroundingsWatch, environment_drift
from heldout_prereg.errors import IntegrityError
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.record.layout import LOCAL
from heldout_prereg.record.logs.events import LogCheckpoint
from heldout_prereg.record.reading.attempts import AttemptState
from heldout_prereg.record.schemas import read_facts, stored_facts
from heldout_prereg.record.writer import RecordWriter, put_all_back

# How long a result may stay uncovered by a checkpoint, and so could be removed unnoticed after a kill.
CHECKPOINT_DELAY_S = 2.0


class RunRecorder:
    """Use it as a context around the runs. Nothing is written unless one starts.

    `jobs` is how many runs a timed round makes at a time. `environments` measures what the freeze stored
    under that name, and is called before and after the runs.
    """

    def __init__(
        self,
        writer: RecordWriter,
        state: AttemptState,
        pins: PinSet,
        environment: Mapping[str, str],
        jobs: int | None = None,
        environments: Callable[[], Environments] | None = None,
    ) -> None:
        self._writer = writer
        self._state = state
        self._at_start: dict[str, Any] = {"environment": dict(environment), "jobs": jobs}
        self._environments = environments
        published = state.registration.spec.model_dump_json() if state.surroundings else ""
        self._watch = SurroundingsWatch(state.surroundings, pins, published) if state.surroundings else None
        self._facts: list[Fact] = []  # for the next checkpoint
        self._has_started = self._is_running = False
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()  # against the timer's thread
        self._appender = state.log.appender
        self._appender.group = state.ledger.appender.group = [self._appender, state.ledger.appender]

    def __enter__(self) -> Self:
        self._at_start["drift"] = self._drift()
        return self

    def start(self, runs: Sequence[Run]) -> None:
        with self._lock:
            after = None
            if not self._is_running:
                after = self._checkpoint("start", nonce=secrets.token_hex(8), **self._at_start)
                self._has_started = self._is_running = True
            self._state.log.start(runs, after)

    def finish(self, result: Result) -> None:
        with self._lock:
            self._state.log.finish(result)
            if self._timer is None:
                # A timer, since the next result may be hours away.
                self._timer = threading.Timer(CHECKPOINT_DELAY_S, self._note_progress)
                self._timer.daemon = True
                self._timer.start()

    def note(self, facts: Iterable[Fact]) -> None:
        """Store the facts that the ledger does not have yet: at once, or with the first start or the seal."""
        with self._lock:
            self._add_facts(facts)
            if self._facts and self._has_started:
                self._checkpoint("progress" if self._is_running else "stop")

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if not self._is_running:
                return
            self._is_running, drift = False, None
            # A full disk must not hide why the runs stopped.
            with suppress(OSError) if failure else nullcontext():
                try:
                    drift = self._drift()
                finally:
                    self._checkpoint("stop", drift=drift)
        if not failure:
            self._put_back()

    def seal(self, verdicts: dict[str, Any]) -> None:
        self._put_back()
        self._writer.load(self._state.ledger)  # a checkout or a pull may have changed what the seal can name
        saw = self._writer.heads(but=self._state.ledger.id)
        self._checkpoint("seal", verdicts=verdicts, saw=saw)
        self._put_back()

    def _note_progress(self) -> None:
        with self._lock, suppress(OSError):  # the next result meets a full disk too, and reports it
            self._timer = None
            if self._is_running:
                self._checkpoint("progress")

    def _drift(self) -> Drift | None:
        drift = self._watch.drift() if self._watch else Drift()
        if self._environments and (frozen := self._state.registration.environments):
            drift |= environment_drift(frozen, found := self._environments())
            self._add_facts(Fact("environment-absent", label) for label in frozen if label not in found)
        return drift or None

    def _add_facts(self, facts: Iterable[Fact]) -> None:
        known = [*(fact for entry in self._state.branch.entries for fact in entry.facts), *self._facts]
        seen = {repr(fact) for fact in stored_facts(known)}
        new = {repr(fact): fact for fact in stored_facts(facts) if repr(fact) not in seen}
        self._facts += read_facts(new.values())

    def _checkpoint(self, event: Literal["start", "progress", "stop", "seal"], **details: Any) -> str:
        registration, log = self._state.registration, self._appender
        log.check()
        log.settle()  # the results reach the disk before the line that vouches for them
        if log.is_set_aside:
            self._add_facts([Fact("record-replaced")])
        details |= {"round": registration.number, "attempt": registration.attempt, "facts": self._facts}
        line = LogCheckpoint(event=event, lines=log.length, head=log.head, **details)
        line_hash, self._facts = self._writer.append(self._state.ledger, line), []
        return line_hash

    def _put_back(self) -> None:
        """If git has replaced the files meanwhile, make them whole again."""
        ledger = self._state.ledger
        self._appender.check()
        if not self._appender.is_set_aside:
            return
        if ledger.folder in put_all_back(self._writer.folder):
            raise IntegrityError(
                f"{ledger.folder} was taken out of the record while runs were under way. Every result is "
                f"safe in its folder {LOCAL}. Switch back to the branch that has it, or pop the stash, and "
                "give this command again"
            )
        for appender in self._appender.group:
            appender.go_home()
        if ledger.has_grown():
            raise IntegrityError(
                f"{ledger.folder} gained another copy's runs while these were under way. Both sets are kept; "
                "give this command again to go on with the one that counts"
            )
