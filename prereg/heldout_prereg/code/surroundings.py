"""What is near a study but not pinned, and which packages are installed.

No reading of a program finds all that it uses. So a freeze takes fingerprints of everything close by, in
whatever language, and later runs say what has changed. They refuse nothing: an honest user may edit a paper.
"""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from heldout_prereg.code.nearby import Nearby, is_heldouts, printable
from heldout_prereg.code.pins import EDITORS, PinSet, Signature, is_file, is_relinked, signature
from heldout_prereg.files import hash_file
from heldout_prereg.notices import Fact, notices, warning_texts

MAX_HASHED_BYTES = 500_000_000
MAX_NAMED = 50  # new files, or lines of `describe`

Environments = Mapping[str, Mapping[str, str]]
"""The version of each package, by interpreter. Under `describe` is that command's `output`."""

_DIGITS = 16
_BY_SIZE = "size "
_PROSE = ".md .markdown .rst .tex .bib .bbl .blg .aux .toc .fls .fdb_latexmk .doc .docx .odt .pptx .html"
_FIGURES = ".pdf .png .jpg .jpeg .gif .svg .eps"
_MINOR_SUFFIXES = frozenset(f"{_PROSE} {_FIGURES} .log .out .err".split())
_MINOR_NAME = re.compile(r"(readme|licen[cs]e|notes?|todo|paper|draft|log)\d*(\.txt)?|\.git[a-z]+")
_NAME, _VERSION = (re.compile(rf"^{key}: *(\S+)", re.MULTILINE) for key in ("Name", "Version"))


class Surroundings(BaseModel):
    """The state of a study's surroundings at a freeze."""

    model_config = ConfigDict(frozen=True)

    files: dict[str, str]  # fingerprints, by path from the study
    packages: dict[str, str]  # versions, by name; `python` is among them
    gaps: tuple[Fact | str, ...] = ()  # each part that was left out; format 2 has sentences
    complete: bool = True  # whether every file was listed, so that any other one is new
    # As `files`, for those that git ignores. A hash would let anyone try guesses at a password in `.env`.
    ignored: dict[str, str] = Field({}, exclude=True)

    def facts(self) -> list[Fact]:
        return [Fact("not-watched", gap) if isinstance(gap, str) else gap for gap in self.gaps]


class Drift(BaseModel):
    """How the surroundings differ from those of the freeze. It is false if they do not.

    Attributes:
        changed: Files that were changed or removed, and that a run might use. A file that was written while
            runs were under way is among them, even if it was then put back.
        packages: The version at the freeze and the later one, by name. None stands for removed.
        minor: Prose, logs and figures that were changed or removed.
        late_matches: Files that a glob in `files` matched only after the freeze.
        new: The first of the other new files.
        more_new: How many further files are new.
        new_packages: Packages that were installed after the freeze.
        changed_ignored: How many files that git ignores were changed. The record never names these.
        described: The first of the lines that the output of the runner's `describe` has lost or gained.
    """

    model_config = ConfigDict(frozen=True)

    changed: tuple[str, ...] = ()
    packages: dict[str, tuple[str, str | None]] = {}
    minor: tuple[str, ...] = ()
    late_matches: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    more_new: int = 0
    new_packages: tuple[str, ...] = ()
    changed_ignored: int = 0
    described: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return any(value for _, value in self)

    def __or__(self, other: "Drift") -> "Drift":
        """Everything that either has seen."""
        joined = {
            key: tuple(sorted({*names, *getattr(other, key)}))
            for key, names in self
            if isinstance(names, tuple)
        }
        most = max(len(drift.new) + drift.more_new for drift in (self, other))
        counts = {
            "more_new": max(0, most - len(joined["new"])),
            "changed_ignored": max(self.changed_ignored, other.changed_ignored),
        }
        return Drift.model_validate(joined | counts | {"packages": self.packages | other.packages})

    def facts(self) -> list[Fact]:
        """What notices are made from."""
        named = {
            "unpinned-changed": self.changed,
            "description-changed": [f'"{line}"' for line in self.described],
            "prose-changed": self.minor,
            "matched-late": self.late_matches,
            "packages-new": self.new_packages,
        }
        facts = [Fact(code, name) for code, names in named.items() for name in names]
        for name, (was, now) in sorted(self.packages.items()):
            facts.append(Fact("packages-changed", name, {"was": was, "now": now}))
        if self.changed_ignored:
            facts.append(Fact("ignored-changed", figures={"files": self.changed_ignored}))
        return facts + [Fact("files-new", name, {"more": self.more_new}) for name in self.new]

    def warnings(self) -> list[str]:
        """Sentences on what may have moved the verdict."""
        return list(warning_texts(notices(self.facts())))

    def limits(self) -> list[str]:
        """Sentences on the differences that seldom matter."""
        return [notice.text for notice in notices(self.facts()) if notice.level == "note"]


def take_surroundings(pins: PinSet) -> Surroundings:
    nearby = Nearby(pins)
    sizes, ignored = {name: _size(path) for name, path in nearby.files.items()}, nearby.ignored(nearby.files)
    found, left = {}, MAX_HASHED_BYTES
    for name in sorted(sizes, key=sizes.__getitem__):  # code is small, so it goes before data
        left -= sizes[name]
        found[name] = _fingerprint(nearby.files[name], by_size=left < 0)
    files = {name: found[name] for name in sorted(found.keys() - ignored)}
    large = sorted(name for name, each in found.items() if each.startswith(_BY_SIZE))
    shown = dict.fromkeys(name if name in files else "files that git ignores" for name in large)
    gaps = [Fact("too-large-to-watch", name, {"megabytes": MAX_HASHED_BYTES // 10**6}) for name in shown]
    return Surroundings(
        files=files,
        packages=installed_packages(),
        gaps=(*nearby.gaps, *gaps),
        complete=not nearby.gaps,
        ignored={name: found[name] for name in ignored},
    )


class SurroundingsWatch:
    """Compares the surroundings with those of the freeze, before runs and again after them.

    It names a file that git ignores only if the name stands in `published`, the frozen hypothesis.
    """

    def __init__(self, frozen: Surroundings, pins: PinSet, published: str = "") -> None:
        self._frozen = frozen
        self._fingerprints = frozen.files | frozen.ignored
        self._pins = pins
        self._published = published
        self._seen: dict[str, tuple[Signature | None, bool]] = {}  # at the first look: was it as frozen?

    def drift(self) -> Drift:
        nearby, frozen = Nearby(self._pins), self._frozen
        # A file that the search no longer reaches, as in a copy without git, may well be there still.
        paths = {name: nearby.files.get(name) or self._pins.folder / name for name in self._fingerprints}
        differing = {name for name, path in paths.items() if not self._is_as_frozen(name, path)}
        gone = {name for name in differing if not os.path.lexists(paths[name])}
        late = set(map(printable, self._pins.late_matches()))
        new = nearby.files.keys() - paths.keys() - late if frozen.complete else set()
        # No clone has what git ignores, so its absence is no change.
        unnamed = {name for name in nearby.ignored(gone | late | new) if name not in self._published}
        differing = {name for name in differing - unnamed if not is_heldouts(paths[name])}
        minor, first_new = {name for name in differing if is_minor(paths[name])}, sorted(new - unnamed)
        files = Drift(
            changed=tuple((differing - minor) & frozen.files.keys()),
            changed_ignored=len(differing - minor - frozen.files.keys()),
            minor=tuple(minor & frozen.files.keys()),
            late_matches=tuple(late - unnamed),
            new=tuple(first_new[:MAX_NAMED]),
            more_new=len(first_new[MAX_NAMED:]),
        )
        return files | package_drift(frozen.packages, installed_packages())

    def _is_as_frozen(self, name: str, path: Path) -> bool:
        now, frozen = signature(path), self._fingerprints[name]
        first, was_as_frozen = self._seen.get(name, (now, True))
        if was_as_frozen and (name not in self._seen or is_relinked(first, now)):
            first, was_as_frozen = now, _fingerprint(path, by_size=frozen.startswith(_BY_SIZE)) == frozen
            self._seen[name] = first, was_as_frozen
        return was_as_frozen and now == first


def installed_packages(path: list[str] | None = None) -> dict[str, str]:
    """Those of the Python that runs heldout, or those on the `sys.path` of another."""
    found = {"python": platform.python_version()}
    for distribution in metadata.distributions(path=sys.path if path is None else path):
        # `distribution.metadata` would parse each package's whole README, at ten times the cost.
        about = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        if (name := _NAME.search(about)) and (version := _VERSION.search(about)):
            # The first on the path is the one that gets imported.
            found.setdefault(re.sub(r"[-_.]+", "-", name[1]).lower(), version[1])
    return dict(sorted(found.items()))


def package_drift(then: Mapping[str, str], now: Mapping[str, str]) -> Drift:
    return Drift(
        packages={name: (was, now.get(name)) for name, was in then.items() if now.get(name) != was},
        new_packages=tuple(sorted(now.keys() - then.keys())),
    )


def environment_drift(frozen: Environments, found: Environments) -> Drift:
    drift = Drift()
    for label in sorted(frozen.keys() & found.keys()):
        then, now = frozen[label], found[label]
        if label == "describe":
            before, after = ({*each.get("output", "").splitlines()} for each in (then, now))
            lines = sorted(line.strip()[:100] for line in before ^ after if line.strip())
            drift |= Drift(described=tuple(lines[:MAX_NAMED]))
        else:
            drift |= package_drift(then, now)
    return drift


def is_minor(path: Path) -> bool:
    """Whether it is named like prose, a log or a figure."""
    if path.suffix == ".out" and is_file(path) and path.stat().st_mode & 0o100:
        return False  # a.out
    name = path.name.lower()
    return path.suffix.lower() in _MINOR_SUFFIXES or bool(
        _MINOR_NAME.fullmatch(name) or EDITORS.fullmatch(name)
    )


def _fingerprint(path: Path, *, by_size: bool) -> str:
    try:
        if not is_file(path):
            # Pointing a link at another folder changes what runs, though no file changes.
            return (
                hashlib.sha256(bytes(path.readlink())).hexdigest()[:_DIGITS] if path.is_symlink() else "gone"
            )
        return f"{_BY_SIZE}{_size(path)}" if by_size else hash_file(path)[:_DIGITS]
    except OSError:
        return "unreadable"


def _size(path: Path) -> int:
    found = signature(path)
    return found.size if found else 0
