"""What a digest covers, and how two versions of it differ."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from heldout_prereg.canonical import differences, sha256
from heldout_prereg.record.views import Change, Registration
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import dotted

_MAX_SHOWN = 200


def frozen_content(
    round: Round,
    pins: Mapping[str, str],
    model_version: int | None,
    rules_version: int,
    commits: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    pools = {scenario: sha256(listing) for scenario, listing in round.listings.items()}
    optional = {"commits": dict(commits or {}), "pools": pools}
    return {
        "hypothesis": _dump(round),
        "parameters": resolved_parameters(round),
        "pins": dict(pins),
        "model_version": model_version,
        "rules_version": rules_version,
    } | {key: value for key, value in optional.items() if value}


def resolved_parameters(round: Round) -> dict[str, Any]:
    return {
        scenario: {arm: round.parameters(scenario, arm) for arm in round.arms} for scenario in round.scenarios
    }


def changed_fields(old: Round, new: Round) -> list[tuple[tuple[str | int, ...], Change]]:
    """Compares models, not digests, so that a key added by a later release is no change."""
    return [
        (path, Change(dotted(path), _shown(before), _shown(after)))
        for path, before, after in differences(_dump(old), _dump(new))
    ]


def changes_since(
    old: Registration,
    round: Round,
    pins: Mapping[str, str],
    commits: Mapping[str, str] | None = None,
    executable: Collection[str] | None = None,
) -> tuple[Change, ...]:
    """The arms' `commits`, and which pinned files are `executable`, are compared only if they are given."""
    changes = [change for _, change in changed_fields(old.spec, round)]
    hashed = {
        "pinned file": (old.pin_hashes, pins),
        "the commit of arm": (old.commits, old.commits if commits is None else commits),
    }
    for what, (then, now) in hashed.items():
        for path, before, after in differences(dict(then), dict(now)):
            hashes = (None if value is ... else str(value)[:12] for value in (before, after))
            changes.append(Change(f"{what} {path[0]}", *hashes))
    # Only a copy takes its run bits from the record.
    if executable is not None and old.spec.runs_from_copy:
        for pin in old.pins:
            if pin.path in pins and pin.executable != (pin.path in executable):
                states = ("set", None) if pin.executable else (None, "set")
                changes.append(Change(f"the run bit of {pin.path}", *states))
    return tuple(changes)


def version_changes(old: Registration, model_version: int | None, rules_version: int) -> tuple[Change, ...]:
    """What an amendment changes just by being made with a newer release."""
    versions = (
        ("the engine's model version", old.model_version, model_version),
        ("the version of the verdict rules", old.rules_version, rules_version),
    )
    return tuple(
        Change(what, _shown(was or ...), _shown(now or ...)) for what, was, now in versions if was != now
    )


def _dump(round: Round) -> dict[str, Any]:
    return round.model_dump(mode="json", exclude_none=True)


def _shown(value: object) -> str | None:
    if value is ...:
        return None
    text = value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "..."
