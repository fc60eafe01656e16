"""Notices about what a runner hands to the user's program, and what that program can reach."""

from collections.abc import Sequence

from heldout_prereg.notices.base import Fact, Wording
from heldout_prereg.wording import listing

_WRITE_ELSEWHERE = "Let the program write under {{out}}, or where neither `argv` nor `files` points."


def _unused(facts: Sequence[Fact]) -> str:
    names = dict.fromkeys(f"{{{fact.subject}}}" for fact in facts)
    return f"argv has no {listing(names)}, so the program never sees that parameter."


WORDINGS = {
    "parameter-unused": Wording("warning", _unused),
    "seed-unused": Wording("warning", "argv has no {{seed}}, so the program never sees its seed."),
    "named-not-pinned": Wording("warning", "argv names {subject}; add that to `files` to pin it."),
    "nothing-pinned": Wording(
        "warning",
        "No file is pinned, so the program could change after the freeze; list its code in `files`.",
    ),
    "trial-files-removed": Wording(
        "warning",
        "The trial runs made {subject}, which `argv` names; removed again, since a freeze would pin what "
        f"every run rewrites. {_WRITE_ELSEWHERE}",
    ),
    "runs-write-pins": Wording(
        "warning",
        "These runs wrote {subject}, which a freeze would pin, so that `run` could keep no result. "
        + _WRITE_ELSEWHERE,
    ),
    "import-too-slow": Wording(
        "note", "{subject} takes over {seconds:g} s to import, so it was not checked."
    ),
    "describe-failed": Wording(
        "warning", "`describe` failed, so it says nothing of the environment: {subject!r}."
    ),
    "live-code": Wording(
        "warning",
        "Runs that import {subject} get the author's working files and not the frozen ones, by an editable "
        'install or the import path. Pin that code, and put it first: `env: {{PYTHONPATH: "{{code}}/src"}}`.',
    ),
    "commit-hidden": Wording(
        "warning",
        "Runs that import {subject} get the pinned working files, which come before their arm's own commit "
        "or build on the import path, so the arms may run the same code. Leave that code out of `files`, or "
        "start the script as `{{code}}/...`.",
    ),
    "commit-file-passed-over": Wording(
        "warning",
        "Runs of a commit read the pinned working version of {subject}, not their commit's own, so the arms "
        "may have run the same code. Runs start among the pinned files: let them go to `{{code}}` first.",
    ),
    "output-pinned": Wording(
        "warning",
        "The pinned {subject} is also among what runs write or keep, so a run may resume from or add to what "
        "an earlier one left. Delete it, let git ignore it, or list `files`.",
    ),
    "path-into-study": Wording(
        "warning",
        "Runs are given an absolute path to {subject} in the author's folder, which is not frozen. Write the "
        "path from the study, and pin it or list it under `unpinned`.",
    ),
}
