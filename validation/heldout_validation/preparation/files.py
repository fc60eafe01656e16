"""What the author's folder gives to a private copy, and how the two differ."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from heldout_prereg.code import selection
from heldout_prereg.code.copies import WORK_FOLDER, Code
from heldout_prereg.code.pins import RECORD_FOLDER, stored
from heldout_prereg.errors import InputError
from heldout_prereg.files import hash_file
from heldout_prereg.notices import Fact
from heldout_prereg.record.views import Registration
from heldout_prereg.spec.source import Source
from heldout_validation.preparation.trees import resolved_commits
from heldout_validation.runners import OUTPUTS_FOLDER, runner_settings
from heldout_validation.runners.traits import traits_of


def chosen_files(source: Source, named: Sequence[str]) -> dict[str, Path]:
    """What a freeze would pin now if the runner `named` these, by the names that the record gives them."""
    unpinned = unpinned_of(source)
    for index, name in enumerate(unpinned):
        if not (source.folder / name).exists():
            raise source.error(("runner", "unpinned"), f"{name} does not exist in the study folder")
        for listed in _must_be_pinned(source):
            if PurePosixPath(stored(listed)).is_relative_to(name):
                raise source.error(
                    ("runner", "unpinned", index), f"{listed} lies in this, and must be pinned"
                )
    is_whole = runner_settings(source).files is None and traits_of(source.round).own_program
    try:
        return selection.choose(source.folder, named, unpinned, whole_but=_own(source) if is_whole else None)
    except InputError as error:
        advice = ". Name what the runs need in `files`, or large folders in `unpinned`" * is_whole
        raise source.error(("runner", "files"), f"{error}{advice}") from None


def unpinned_of(source: Source) -> tuple[str, ...]:
    """The entries of `unpinned` as paths from the study, less any that lie in another."""
    names = [stored(name) for name in runner_settings(source).unpinned]
    study = source.folder.resolve()
    for index, name in enumerate(names):
        if Path(name).is_absolute():
            cause = "runs can read an absolute path as it is; this key is for paths from the study"
            raise source.error(("runner", "unpinned", index), cause)
        place = (study / name).resolve()
        if any((study / own).is_relative_to(place) for own in (RECORD_FOLDER, WORK_FOLDER)):
            cause = "this would show runs the study itself; name a subfolder, or write `in_place: true`"
            raise source.error(("runner", "unpinned", index), cause)
    inner = {name for name in names for other in names if name.startswith(f"{other}/")}
    return tuple(name for name in dict.fromkeys(names) if name not in inner)


def folder_differences(source: Source, registration: Registration) -> tuple[list[str], list[str]]:
    """What the author has changed or removed of the frozen code, and the files that a freeze would add."""
    if not registration.spec.runs_from_copy:
        return [], []
    now = {name: source.folder / name for name in registration.pin_hashes}
    moved = {}
    with suppress(InputError):  # the folder need not be fit to freeze any more
        moved = resolved_commits(source)
    with suppress(InputError):
        # What else the runner names is pinned already, and asking it would run the folder's unfrozen code.
        now |= chosen_files(source, runner_settings(source).files or ())
    changed = [
        name
        for name, sha256 in registration.pin_hashes.items()
        if not now[name].is_file() or hash_file(now[name]) != sha256
    ]
    changed += [f"the commit of arm {arm}" for arm in moved if moved[arm] != registration.commits.get(arm)]
    return changed, sorted(now.keys() - registration.pin_hashes.keys())


def lacking_facts(source: Source, code: Code, errors: Sequence[str]) -> list[Fact]:
    """Those that an error names come first."""
    if not (code.is_copy and errors and code.study.is_dir()):
        return []
    names = selection.lacking(code.study, {*code.pins.hashes, *code.unpinned}, _own(source))
    said = "\n".join(dict.fromkeys(errors))
    names.sort(key=lambda name: PurePosixPath(name).stem not in said)
    return [Fact("copy-lacks-files", name) for name in names]


def _own(source: Source) -> set[str]:
    """`selection` knows the rest of heldout's own."""
    return {source.path.name, OUTPUTS_FOLDER}


def _must_be_pinned(source: Source) -> Iterator[str]:
    """A data file in `argv` may lie under `unpinned`, but these may not."""
    yield from runner_settings(source).files or ()
    yield from (pool.path for pool in source.round.pools.values())
    functions = filter(None, map(source.round.runner.get, ("function", "read")))
    yield from (str(function).rpartition(":")[0].strip() for function in functions)
