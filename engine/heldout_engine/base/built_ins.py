"""Keeps a user's file from altering the built-in controllers and balancers, which all arms share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from heldout_engine.base.errors import EngineError

_PACKAGES = ("heldout_engine.controllers", "heldout_engine.balancers")
_ABSENT = object()


@contextmanager
def built_ins_unaltered() -> Iterator[None]:
    """Load and try the user's code in here. Whatever it alters is put back.

    Raises:
        EngineError: If it has replaced a method, parameter or constant of a built-in class or its module.
    """
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_PACKAGES)]
    classes = [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__
    ]
    before = [(owner, dict(vars(owner))) for owner in (*classes, *modules)]
    try:
        yield
    finally:
        altered = [name for owner, attributes in before for name in _restore(owner, attributes)]
    if altered:
        raise EngineError(
            f"the study's code alters the built-in {altered[0]}, and so every arm that uses it; "
            "derive a class of your own and change that"
        )


def _restore(owner: Any, attributes: dict[str, Any]) -> Iterator[str]:
    """Undo the changes to a class or module, and name them. A new name counts if it hides a base's."""
    bases = getattr(owner, "__mro__", ())[1:]
    for name in sorted(attributes.keys() | vars(owner).keys()):
        if name not in attributes:
            # Python itself adds these two when it is asked for them.
            if name not in ("__annotations__", "__slotnames__") and any(hasattr(b, name) for b in bases):
                delattr(owner, name)
                yield f"{owner.__name__}.{name}"
        elif vars(owner).get(name, _ABSENT) is not attributes[name]:
            setattr(owner, name, attributes[name])
            yield f"{owner.__name__}.{name}"
