"""Keeping the files of a run that `keep` asks for."""

import itertools
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from heldout_prereg.files import hash_bytes
from heldout_prereg.notices import Fact

OUTPUTS_FOLDER = "heldout-outputs"
MAX_HASHED_FILES = 1000


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """Those that it names, or whose folder it names, at any depth."""
    wide = pattern.removeprefix("./").strip("/").replace("**/", "*")
    return [name for name in names if fnmatchcase(f"/{name}/", f"*/{wide}/*")]


def chosen(made: Path, logs: Sequence[Path], patterns: Sequence[str]) -> tuple[dict[str, Path], list[Fact]]:
    """The `logs`, and the files under `made` that match a pattern."""
    names = sorted(
        Path(at, name).relative_to(made).as_posix() for at, _, own in os.walk(made) for name in own
    )
    files, facts = {log.name: log for log in logs}, []  # These first, since only so many files are hashed.
    taken = set(files)
    for pattern in patterns:
        matches = matching(pattern, names)
        files |= {f"own-{name}" if name in taken else name: made / name for name in matches}
        facts += [] if matches else [Fact("nothing-to-keep", pattern)]
    return files, facts + [Fact("outputs-not-hashed")] * (len(files) > MAX_HASHED_FILES)


def keep(study: Path, folder: str, files: Mapping[str, Path]) -> dict[str, str]:
    """Move `files` into a new `folder` among the study's outputs. Returns the hashes of the first ones."""
    top = study / OUTPUTS_FOLDER
    top.mkdir(exist_ok=True)
    if not (top / ".gitignore").exists():
        (top / ".gitignore").write_text("*\n", encoding="utf-8")
    for number in itertools.count(1):  # An earlier try of the run keeps what it left.
        place = top / (folder if number == 1 else f"{folder}-{number}")
        with suppress(FileExistsError):
            place.mkdir(parents=True)
            break
    # A link such as last.ckpt is followed first, while the file that it leads to is still there.
    for name, path in sorted(files.items(), key=lambda item: not item[1].is_symlink()):
        if path.is_file():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            is_shared = path.is_symlink() or path.stat().st_nlink > 1
            (shutil.copy if is_shared else shutil.move)(path, place / name)
    hashes = {}
    for path in itertools.islice(filter(Path.is_file, (place / name for name in files)), MAX_HASHED_FILES):
        hashes[path.relative_to(study).as_posix().encode(errors="replace").decode()] = hash_bytes(path)
    return hashes
