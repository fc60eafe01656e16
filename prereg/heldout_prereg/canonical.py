"""The bytes that are hashed, which differ from the forms that people read."""

import hashlib
import json
from collections.abc import Iterator

_Path = tuple[str | int, ...]  # the keys and indices that lead to a value


def canonical(value: object) -> bytes:
    return json.dumps(
        value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    ).encode()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of(value: object) -> str:
    return sha256(canonical(value))


def differences(old: object, new: object, path: _Path = ()) -> Iterator[tuple[_Path, object, object]]:
    """Where two JSON values differ, with what each holds there: `...` if it has no such key."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key, ...), new.get(key, ...), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from differences(before, after, (*path, index))
    elif repr(old) != repr(new):  # not ==, to which 1, 1.0 and true are the same
        yield path, old, new
