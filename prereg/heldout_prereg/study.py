"""A study and its frozen rounds. Commands reach the record through these, which hold only checked state.

A round is known by its number within its study. The file's name is only a hint, so a renamed file still
matches, and a copy under another name gets no seeds of its own.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from heldout_prereg.code.pins import PinSet
from heldout_prereg.errors import AMEND_ADVICE, InputError, IntegrityError
from heldout_prereg.files import MAX_FILE_BYTES
from heldout_prereg.notices import Fact
from heldout_prereg.plan.seeds import normal_phrase
from heldout_prereg.record.anchor import LostFreeze
from heldout_prereg.record.changes import changed_fields
from heldout_prereg.record.layout import RESULTS, parts_set_aside
from heldout_prereg.record.logs.ledger import Ledger, LedgerBranch, Rank
from heldout_prereg.record.logs.result_log import size_facts
from heldout_prereg.record.reading.attempts import AttemptState, read_states, with_seeds
from heldout_prereg.record.reading.json_files import pilot_view
from heldout_prereg.record.reading.parts import Freeze, Record
from heldout_prereg.record.views import Anchor, Attempt, Pilot, Pin, Registration
from heldout_prereg.record.writer import RecordWriter, locked
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.wording import abridged


class Study(ABC):
    """A folder of hypothesis files, with their record. Opening it checks every ledger and registration."""

    def __init__(self, folder: Path, record: Record | None = None) -> None:
        self.folder = folder
        self.record = record or Record(folder)
        self._failed: dict[str, bool] = {}  # by the last line of an unsealed branch
        self._states: dict[Ledger, list[AttemptState]] = {}  # so that each result log is read once

    @classmethod
    @contextmanager
    def locked(cls, folder: Path) -> Iterator["Study"]:
        """The study, in the hands of the one process that may add to it."""
        with locked(folder) as writer:
            yield cls(folder, writer)

    @property
    def writer(self) -> RecordWriter:
        if not isinstance(self.record, RecordWriter):
            raise TypeError("only a locked study can be written to")
        return self.record

    @property
    def registrations(self) -> list[Registration]:
        """Every attempt of every round, oldest first."""
        return [freeze.registration for freeze in self.record.freezes.values()]

    def attempt(self, registration: Registration) -> Attempt:
        return self.state(registration).view()

    def state(self, registration: Registration, id: str | None = None) -> AttemptState:
        """What results are added to: the attempt, or that replication of it."""
        freeze = self.record.freezes[registration.id]
        return self.states(freeze, self.record.ledgers[id or registration.id])[0]

    def states(self, freeze: Freeze, ledger: Ledger) -> list[AttemptState]:
        """One for each copy of the study that went on with the ledger. The first one counts."""
        if ledger not in self._states:
            shares_items = ledger is not freeze.ledger and freeze.registration.spec.pools
            original = self.states(freeze, freeze.ledger)[0].log.started if shares_items else ()
            self._states[ledger] = states = read_states(self.record, freeze, ledger, original)
            if len(states) > 1:
                states.sort(key=self._rank)
                ledger.branches = [state.branch for state in states]  # since lines are added to the first
        return self._states[ledger]

    def branch(self, freeze: Freeze) -> LedgerBranch:
        """The one that counts. Results are read only if there is a choice."""
        ledger = freeze.ledger
        return self.states(freeze, ledger)[0].branch if ledger.branches[1:] else ledger.branch

    @abstractmethod
    def has_failed(self, attempt: Attempt) -> bool:
        """Whether an unsealed attempt's verdict is FAIL for good. Only a layer that judges can tell."""

    def _rank(self, state: AttemptState) -> Rank:
        branch, last = state.branch, state.branch.entries[-1].hash
        if last not in self._failed:
            self._failed[last] = bool(branch.starts) and not branch.seal and self.has_failed(state.view())
        return branch.rank(self._failed[last])

    def everything_run(self) -> Iterator[Attempt]:
        """Every attempt and replication, once for each copy of the study that went on with it."""
        for freeze in self.record.freezes.values():
            for ledger in (freeze.ledger, *freeze.replications):
                yield from (state.view() for state in self.states(freeze, ledger))

    def replications(self, registration: Registration) -> list[Attempt]:
        """Oldest first. One that two merged branches both went on with appears for each."""
        freeze = self.record.freezes[registration.id]
        return [state.view() for ledger in freeze.replications for state in self.states(freeze, ledger)]

    def pilots(self, number: int | None = None) -> list[Pilot]:
        """The pilots of one round, or of all, oldest first."""
        entries = [entry for entry in self.record.pilots if number in (None, entry.round)]
        return [pilot_view(self.record.folder / entry.id, entry.sha256) for entry in entries]

    def stored_bytes(self, registration: Registration, pin: Pin) -> bytes | None:
        """The file as it was frozen. None if it was too large for the record."""
        return self.record.copies.read(registration, pin) if pin.copied else None

    def facts(self, number: int | None = None) -> list[Fact]:
        """What git shows of the whole study just now, and the results set aside, of one round or of all."""
        record = self.record
        to_come = tuple(each.folder / RESULTS for each in record.ledgers.values() if not each.branch.seal)
        aside = [part.relative_to(record.folder).as_posix() for part in parts_set_aside(record.folder)]
        own = (id for id in aside if number is None or id.startswith(f"round{number}/"))
        return [*record.git.facts(to_come), *(Fact("results-set-aside", id) for id in own)]

    def drawn_with(self, phrase: str) -> str | None:
        """The id of an attempt or a replication whose seeds follow from this phrase."""
        draws = (
            (id, branch.draw) for id, ledger in self.record.ledgers.items() for branch in ledger.branches
        )
        return next((id for id, draw in draws if draw and draw.phrase == phrase), None)

    def pins_of(self, registration: Registration) -> PinSet:
        return PinSet(self.folder, registration.pin_roots, registration.pin_hashes)

    def pins_match(self, registration: Registration) -> bool:
        try:
            self.pins_of(registration).check()
        except IntegrityError:
            return False
        return True

    def unamended(self, number: int | None = None) -> list[Registration]:
        """The attempts that no other replaces: one per round, unless merged branches both froze it.

        Of a round's, the one that counts where nothing else tells them apart comes first.
        """
        amended = {registration.amends for registration in self.registrations}
        rounds: dict[int, list[Registration]] = {}
        for each in self.registrations:
            if each.id not in amended and number in (None, each.number):
                rounds.setdefault(each.number, []).append(each)
        for rivals in rounds.values():
            if len(rivals) > 1:
                rivals.sort(key=lambda each: self._rank(self.state(each)))
        return [each for _, rivals in sorted(rounds.items()) for each in rivals]

    def registration_for(self, source: Source) -> Registration | None:
        """The freeze that the file is held against, whether or not the two still agree."""
        candidates = self.unamended(source.round.round)
        if len(candidates) < 2:
            return next(iter(candidates), None)

        def distance(registration: Registration) -> tuple[bool, bool, int, bool]:
            changed = len(changed_fields(registration.spec, source.round))
            is_of_another_file = changed > 0 and registration.file != source.path.name
            return changed > 0, is_of_another_file, changed, not self.pins_match(registration)

        return min(candidates, key=distance)

    def frozen_round(self, source: Source) -> "FrozenRound":
        """The file's round, provided that it is frozen and that the file still says the same."""
        registration = self.registration_for(source)
        if registration is None:
            for other in self.registrations:
                if other.file == source.path.name and len(changed_fields(other.spec, source.round)) == 1:
                    cause = f"this file was frozen as round {other.number}, and only its number has changed"
                    cause += "; put that back, and give a new round a file of its own"
                    raise IntegrityError(source.locate(("round",), cause))
            raise InputError(
                f"{source.path}: round {source.round.round} is not frozen, so it has no held-out seeds yet; "
                "run `heldout freeze` first"
            )
        if changed := changed_fields(registration.spec, source.round):
            _check_number_is_own(source, registration)
            where = f"{source.path}:{source.line_of(changed[0][0])}"
            listed = ", ".join(abridged((str(change) for _, change in changed), 5))
            raise IntegrityError(f"{where}: differs from what was frozen: {listed}; {AMEND_ADVICE}")
        return FrozenRound(self, source, registration)

    def frozen_rounds(self) -> list["FrozenRound"]:
        """The current attempt of every round, whether or not a file still matches it."""
        held_against = [(each, self.registration_for(each)) for each in self.hypothesis_files()[0]]
        rounds: dict[int, list[FrozenRound]] = {}
        for registration in self.unamended():
            own = [source for source, its in held_against if its is registration]
            matching = [each for each in own if not changed_fields(registration.spec, each.round)]
            source = min(matching, key=lambda each: each.path.name != registration.file, default=None)
            rounds.setdefault(registration.number, []).append(FrozenRound(self, source, registration))
        return [min(each, key=lambda frozen: frozen.matching_source is None) for each in rounds.values()]

    def hypothesis_files(self) -> tuple[list[Source], dict[str, InputError]]:
        """Those that can be read, and the faults of the others by name."""
        frozen_names = {registration.file for registration in self.registrations}
        sources, faults = [], {}
        for path in sorted(self.folder.iterdir()):
            if path.is_file() and (path.name in frozen_names or seems_a_hypothesis_file(path)):
                try:
                    sources.append(read_source(path))
                except InputError as error:
                    faults[path.name] = error
        return sources, faults

    def check_design_seeds(self, source: Source) -> None:
        """Refuse design seeds that would give a look at held-out runs before they are on record."""
        design, amended = set(source.round.seeds.design), {each.amends for each in self.registrations}
        for id, freeze in self.record.freezes.items():
            for ledger in freeze.replications if id in amended else (freeze.ledger, *freeze.replications):
                branch = self.branch(freeze) if ledger is freeze.ledger else ledger.branch
                if branch.seal or not (design and (branch.draw or freeze.registration.seeds)):
                    continue
                for seeds in with_seeds(freeze.registration, ledger, branch).seeds.values():
                    if shared := design.intersection(seeds):
                        what = "round" if ledger is freeze.ledger else "replication of round"
                        cause = (
                            f"seed {min(shared)} is held out for the unfinished {what} {freeze.line.round}"
                        )
                        raise source.error(("seeds", "design"), cause)

    def check_may_try(self, source: Source) -> None:
        """Refuse a file that would peek at held-out seeds, or that has another file's number."""
        self.check_design_seeds(source)
        if (frozen := self.registration_for(source)) and changed_fields(frozen.spec, source.round):
            _check_number_is_own(source, frozen)


@dataclass(frozen=True)
class FrozenRound:
    """A round's current attempt, and the hypothesis file that matches it if there is one."""

    study: Study
    matching_source: Source | None
    registration: Registration

    @cached_property
    def source(self) -> Source:
        """With the items that were frozen, so that no pool is read from the study's folder."""
        if (source := self.matching_source) is None:
            raise InputError(f"{self.study.folder}: no file says what round {self.registration.number} froze")
        listings = self.registration.spec.listings
        return replace(source, round=source.round.with_listings(listings)) if listings else source

    @property
    def file_name(self) -> str:
        return self.matching_source.path.name if self.matching_source else self.registration.file

    @property
    def folder(self) -> Path:
        """The attempt's folder in the record."""
        return self._freeze.ledger.folder

    @property
    def pins(self) -> PinSet:
        return self.study.pins_of(self.registration)

    def attempt(self) -> Attempt:
        return self.study.attempt(self.registration)

    def other_attempts(self) -> list[Attempt]:
        """The round's other freezes, oldest first: those it amended, and those of merged branches."""
        others = [each for each in self.study.registrations if each.id != self.registration.id]
        return [self.study.attempt(each) for each in others if each.number == self.registration.number]

    def other_copies(self) -> list[Attempt]:
        """This same attempt, as merged branches ran it or drew other seeds for it."""
        if len(self._freeze.ledger.branches) == 1:
            return []
        own, *others = self.study.states(self._freeze, self._freeze.ledger)
        return [each.view() for each in others if each.log.starts or each.log.plan != own.log.plan]

    def replication_id(self, phrase: str) -> str | None:
        """The replication that has this phrase."""
        ledgers = [
            ledger
            for ledger in self._freeze.replications
            if ledger.branch.draw and ledger.branch.draw.phrase == normal_phrase(phrase)
        ]
        return min(ledgers, key=lambda ledger: ledger.branch.rank()).id if ledgers else None

    def target_id(self, phrase: str | None = None) -> str:
        """What `plan` and `import` are about: the replication of that phrase, else whatever is unfinished."""
        if phrase is not None:
            if found := self.replication_id(phrase):
                return found
            draws = (ledger.branch.draw for ledger in self._freeze.replications)
            phrases = ", ".join(abridged([repr(draw.phrase) for draw in draws if draw], 5))
            others = f", only with {phrases}" if phrases else ""
            cause = f"has no replication with this phrase{others}; `heldout replicate` begins one"
            raise InputError(f"round {self.registration.number} {cause}")
        unfinished = [ledger.id for ledger in self._freeze.replications if not ledger.branch.seal]
        if len(unfinished) > 1:
            cause = "has several unfinished replications; name one with --phrase"
            raise InputError(f"round {self.registration.number} {cause}")
        return unfinished[0] if unfinished else self.registration.id

    def target(self, phrase: str | None = None) -> Attempt:
        return self.study.state(self.registration, self.target_id(phrase)).view()

    def earlier_rounds(self) -> list[Attempt]:
        """Every attempt of the rounds that this one's report must own up to.

        A round's number is the author's choice, so a round counts too unless it began after this one's seal.
        """
        number, seal = self.registration.number, self.study.branch(self._freeze).seal
        owned = {
            freeze.line.round
            for freeze in self.study.record.freezes.values()
            if freeze.line.round < number or not (seal and seal.hash in freeze.saw)
        } - {number}
        return [self.study.attempt(each) for each in self.study.registrations if each.number in owned]

    def pilots(self) -> list[Pilot]:
        return self.study.pilots(self.registration.number)

    def lost_freezes(self) -> tuple[LostFreeze, ...]:
        return self.study.record.git.lost_freezes

    def anchor(self) -> Anchor:
        return self.study.record.git.anchor(self.folder, self.attempt().started)

    def facts(self) -> list[Fact]:
        """Those that can change without a new line in the record. The others are in `Attempt.facts`."""
        attempt = self.attempt()
        pilot = next(reversed(self.pilots()), None) if not attempt.results else None
        return [*self.study.facts(self.registration.number), *size_facts(attempt, pilot)]

    @property
    def _freeze(self) -> Freeze:
        return self.study.record.freezes[self.registration.id]


def _check_number_is_own(source: Source, registration: Registration) -> None:
    """Refuse a second file with the number of a frozen round, such as a copy made for the next round."""
    frozen_file = source.folder / registration.file
    try:
        taken = (
            not frozen_file.samefile(source.path)
            and read_source(frozen_file).round.round == source.round.round
        )
    except (OSError, InputError):
        return  # the frozen file was renamed, or has become something else
    if taken:
        cause = f"this round is already frozen from {registration.file}; give this file a number of its own"
        raise source.error(("round",), cause)


def seems_a_hypothesis_file(path: Path) -> bool:
    """A study may hold other YAML, such as the settings of its simulator."""
    if path.suffix.lower() not in (".yaml", ".yml") or path.name.startswith("."):
        return False
    with path.open("rb") as file:
        return b"hypotheses" in file.read(MAX_FILE_BYTES)
