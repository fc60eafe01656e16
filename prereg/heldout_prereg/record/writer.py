"""Adds to a study's record. A part is made under another name, and renamed once it is whole on the disk."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from heldout_prereg import public
from heldout_prereg.canonical import digest_of, sha256
from heldout_prereg.code.copies import work_folder
from heldout_prereg.code.pins import MAX_COPIED_BYTES, RECORD_FOLDER, PinSet
from heldout_prereg.code.surroundings import Environments, Surroundings
from heldout_prereg.errors import HeldoutError, InputError
from heldout_prereg.files import both_hashes
from heldout_prereg.notices import Fact
from heldout_prereg.plan.cases import find_spent
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.plan.seeds import derive_seeds
from heldout_prereg.record import layout
from heldout_prereg.record.changes import frozen_content, resolved_parameters
from heldout_prereg.record.layout import IGNORED, LEDGER, PINNED, REGISTRATION, RESULTS, SURROUNDINGS
from heldout_prereg.record.logs.events import ORIGIN, DrawLine, Entry, FreezeLine, Heads, now
from heldout_prereg.record.logs.ledger import Ledger
from heldout_prereg.record.logs.result_log import result_entry
from heldout_prereg.record.reading.attempts import runs_made
from heldout_prereg.record.reading.old_formats import StudyLedger
from heldout_prereg.record.reading.parts import Record
from heldout_prereg.record.schemas import CASE, FORMAT, FrozenContent, PilotFile, RegistrationFile
from heldout_prereg.record.storage.appender import put_back
from heldout_prereg.record.storage.disk import make_folder, rename, write_file
from heldout_prereg.record.storage.journal import Journal, signed_line
from heldout_prereg.record.storage.lock import LOCK, lock
from heldout_prereg.record.views import Registration
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import Source

_DEFAULT_WAIT_MINUTES = 10
_DRAFT = ".draft"
# Where both branches added to a journal, git keeps the lines of both. Figures are made anew by `report`.
_MERGE_RULES = b"*.jsonl merge=union\nround*/report/* merge=union\n"
# No conversion of line ends, encodings or keywords, and no filter such as LFS.
_KEEP_BYTES = b"* -text -filter -ident -working-tree-encoding\n"


class RecordWriter(Record):
    """The record, in the hands of the one process that may add to it. Get one from `locked`."""

    def load(self, live: Ledger | None = None) -> None:
        super().load(live)
        self._is_prepared = self.study_ledger.is_closed and _has_content(self.folder / ".gitattributes")

    def freeze(
        self,
        source: Source,
        pins: PinSet,
        surroundings: Surroundings | None,
        *,
        model_version: int | None,
        rules_version: int,
        environment: Mapping[str, str],
        amends: Registration | None,
        amend_reason: str | None,
        commits: Mapping[str, str] | None = None,
        environments: Environments | None = None,
        facts: Iterable[Fact] = (),
    ) -> Registration:
        """A round that runs from a copy has no `surroundings`, and its `pins` lie in that copy."""
        spec, heads = source.round, self.heads()
        attempt = 1 + sum(each.line.round == spec.round for each in self.freezes.values())
        frozen = frozen_content(spec, pins.hashes, model_version, rules_version, commits)
        digest, nonce, seed_source = digest_of(frozen), secrets.token_hex(32), spec.seeds.source or "local"
        wait_minutes = spec.seeds.wait_minutes or _DEFAULT_WAIT_MINUTES
        taken = self.seeds_seen(self.hashes_seen(heads))
        spent, of_items = find_spent(spec, runs_made(self))
        with self._draft() as draft:
            for listing in spec.listings.values():
                self._copy(listing, draft)
            stored = RegistrationFile(
                format=FORMAT,
                attempt=attempt,
                time=now(),
                file=source.path.name.encode(errors="replace").decode(),
                amends=amends.id if amends else None,
                amend_reason=amend_reason,
                digest=digest,
                frozen=FrozenContent(**frozen),
                pin_roots=tuple(name.replace(os.sep, "/") for name in pins.named) if surroundings else (),
                **self._copy_pins(pins, draft),
                environment=dict(environment),
                environments={label: dict(each) for label, each in (environments or {}).items()},
                seed_source=seed_source,
                nonce=nonce,
                spent=spent,
                seeds=derive_seeds(spec, digest, nonce, taken) if seed_source == "local" else {},
                beacon=public.commit(digest, wait_minutes) if seed_source == "beacon" else None,
            )
            part = draft / "attempt"
            line = FreezeLine(
                time=stored.time,
                round=spec.round,
                attempt=attempt,
                digest=digest,
                sha256=_write_json(part / REGISTRATION, stored.model_dump(mode="json", exclude_unset=True)),
                surroundings=surroundings and _write_json(part / SURROUNDINGS, surroundings.model_dump()),
                saw=heads,
                facts=(*facts, *of_items),
            )
            _begin_ledger(part, ORIGIN, line)
            if surroundings and surroundings.ignored:  # outside record/, which may be handed on whole
                private = work_folder(self.folder.parent, IGNORED) / f"{line.sha256}.json"
                write_file(private, json.dumps(surroundings.ignored, indent=1).encode())
            rename({copy: layout.stored_path(self.folder, copy.name) for copy in draft.glob(f"{PINNED}/*")})
            if (self.folder / PINNED).exists():
                _write_rule(self.folder / PINNED / ".gitattributes", _KEEP_BYTES)
            self._publish(part, id := layout.attempt_id(spec.round, attempt, line.sha256))
        return self.freezes[id].registration

    def add_pilot(
        self, spec: Round, code: str, runs: Sequence[Run], results: Mapping[str, Result], reused: int = 0
    ) -> None:
        stored = PilotFile(
            format=FORMAT,
            round=spec.round,
            pilot=1 + sum(pilot.round == spec.round for pilot in self.pilots),
            time=now(),
            nonce=secrets.token_hex(8),
            seeds=spec.seeds.design,
            code=code,
            parameters=resolved_parameters(spec),
            results=tuple(result_entry(run, results[run.run_id]) | _case_of(run) for run in runs),
            reused=reused,
        )
        with self._draft() as draft:
            file_hash = _write_json(draft / "pilot", stored.model_dump(mode="json"))
            self._publish(draft / "pilot", layout.pilot_id(stored.round, stored.pilot, file_hash))

    def add_draw(self, registration: Registration, facts: Iterable[Fact] = (), **origin: str) -> None:
        """`origin` is a phrase and who gave it, or a beacon's signature."""
        where = {"round": registration.number, "attempt": registration.attempt}
        line = DrawLine(event="draw", **where, **origin, facts=tuple(facts))
        self.append(self.ledgers[registration.id], line)
        put_all_back(self.folder)
        self.load()

    def add_replication(
        self, registration: Registration, phrase: str, by: str, facts: Iterable[Fact] = ()
    ) -> str:
        """Returns its id."""
        freeze = self.freezes[registration.id]
        members = {"round": freeze.line.round, "attempt": freeze.line.attempt, "phrase": phrase, "by": by}
        line = DrawLine(
            event="replicate", **members, nonce=secrets.token_hex(8), saw=self.heads(), facts=tuple(facts)
        )
        with self._draft() as draft:
            id = layout.replication_id(freeze.ledger.id, _begin_ledger(draft, freeze.line.hash, line))
            self._publish(draft, id)
        return id

    def append(self, ledger: Ledger, entry: Entry) -> str:
        """Add a line to an attempt's or a replication's ledger, and return its hash."""
        if not self._is_prepared:  # only once, since another branch may be checked out later
            _prepare(self.folder)
            self._is_prepared = True
        return ledger.append(entry)

    def heads(self, *, but: str | None = None) -> Heads:
        """All that the record holds now, as a freeze or a seal names it, except the part with that id."""
        heads: Heads = {LEDGER: (self.study_ledger.head,) if self.study_ledger.entries else ()}
        heads |= {pilot.id: (pilot.sha256,) for pilot in self.pilots if not pilot.line}
        for id, ledger in self.ledgers.items():
            if id == but:
                continue
            heads[f"{id}/{LEDGER}"] = ledger.heads
            if any(branch.is_running for branch in ledger.branches):
                # After a kill, no checkpoint covers the latest results.
                heads[f"{id}/{RESULTS}"] = tuple(Journal(ledger.folder / RESULTS, ledger.first.hash).heads)
        return {name: hashes for name, hashes in sorted(heads.items()) if hashes}

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self.folder / _DRAFT
        shutil.rmtree(draft, ignore_errors=True)  # what a kill left
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _copy_pins(self, pins: PinSet, draft: Path) -> dict[str, Any]:
        """Put the files that the record lacks into the draft. Returns what a registration says of them."""
        files, only_hashed, executable, exact = dict(pins.entries()), [], [], {}
        for name, frozen in pins.hashes.items():
            status = files[name].stat()
            content = files[name].read_bytes() if status.st_size <= MAX_COPIED_BYTES else None
            found, exact_hash = both_hashes(files[name] if content is None else content)
            if found != frozen:
                raise InputError(f"{name} changed during the freeze; nothing was registered")
            if exact_hash != frozen:
                exact[name] = exact_hash
            if status.st_mode & 0o100:
                executable.append(name)
            if content is None:
                only_hashed.append(name)
            else:
                self._copy(content, draft)
        return {"only_hashed": only_hashed, "executable": executable, "exact": exact}

    def _copy(self, content: bytes, draft: Path) -> None:
        stored = layout.stored_path(self.folder, sha256(content))
        if not (stored.exists() and stored.read_bytes() == content):
            _write(draft / PINNED / stored.name, content)

    def _publish(self, draft: Path, id: str) -> None:
        _prepare(self.folder)
        rename({draft: self.folder / id})
        write_file(self.folder / layout.INDEX / layout.index_name(id), b"")
        self.load()


@contextmanager
def locked(study: Path) -> Iterator[RecordWriter]:
    folder = study / RECORD_FOLDER
    make_folder(folder)
    with lock(folder):
        _write_rule(folder / ".gitignore", f"{LOCK}\n".encode())
        put_all_back(folder)
        try:
            yield RecordWriter(study)
        finally:
            with suppress(OSError, HeldoutError):  # the next command tries again, and reports it
                put_all_back(folder)


def put_all_back(record: Path) -> list[Path]:
    """Returns the parts whose lines stay aside, since git has taken the part away."""
    parts = layout.parts_set_aside(record)
    away = [part for part in parts if not put_back(part)]
    if away != parts:
        _prepare(record)
    return away


def _prepare(record: Path) -> None:
    """Write what every record has from format 2 on."""
    _write_rule(record / ".gitattributes", _MERGE_RULES)
    StudyLedger(record / LEDGER).close()


def _write_rule(path: Path, content: bytes) -> None:
    """A user's own lines are left alone."""
    if not _has_content(path):
        write_file(path, content)


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _case_of(run: Run) -> dict[str, Any]:
    """A pilot's cases are stored, since the record has no frozen round that they would follow from."""
    return {"case": CASE.dump_python(run.case, mode="json")} if run.case else {}


def _begin_ledger(folder: Path, origin: str, entry: Entry) -> str:
    """Returns the hash of its first line."""
    line = signed_line(origin, entry.members(origin))
    _write(folder / LEDGER, line + b"\n")
    return sha256(line)


def _write_json(path: Path, content: dict[str, Any]) -> str:
    """Returns the file's hash."""
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"
    _write(path, text)
    return sha256(text)


def _write(path: Path, content: bytes) -> None:
    """Into a draft, which is synced as a whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
