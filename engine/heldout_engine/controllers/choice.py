"""From the `controller` parameter to a controller, built in or from the user's file."""

import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from heldout_engine.base import values
from heldout_engine.base.errors import EngineError, unknown
from heldout_engine.base.units import Array
from heldout_engine.controllers.base import Controller
from heldout_engine.controllers.mark_cut import GatedCut, MarkCut
from heldout_engine.controllers.median import Mnscc, WideMedian
from heldout_engine.controllers.nscc import Nscc
from heldout_engine.model.network import Network

CONTROLLERS: dict[str, type[Controller]] = {
    "nscc": Nscc,
    "mnscc": Mnscc,
    "wide-median": WideMedian,
    "mark-cut": MarkCut,
    "gated-cut": GatedCut,
}
_KEY = ("controller",)


@dataclass(frozen=True)
class ControllerChoice:
    kind: type[Controller]
    file: str | None = None

    def create(self, network: Network) -> tuple[Controller, dict[str, Array]]:
        """The controller, and the first state of one flow."""
        with self.blamed():
            controller = self.kind(network)
            state = controller.state()
            if "window" in state:
                raise EngineError("state() cannot set the window; use the setting initial_window")
            state = state | {"window": float(network.initial_window)}
            return controller, {name: np.asarray(value) for name, value in state.items()}

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report a failure in a user's controller as that file's fault."""
        try:
            yield
        except EngineError as error:
            raise EngineError(str(error), _KEY) from error
        except (Exception, SystemExit) as error:
            if self.file is None or isinstance(error, MemoryError):
                raise
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.file]
            line = error.lineno if isinstance(error, SyntaxError) else lines[-1] if lines else None
            place = f"{self.file}:{line}" if line else self.file
            raise EngineError(f"{place}: {type(error).__name__}: {error}", _KEY) from error


def choose_controller(given: object, folder: Path) -> ControllerChoice:
    """`given` is a name, `file.py:Class`, or a mapping of `name` and parameters."""
    parameters: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"name": given}
    name = parameters.pop("name", None)
    if not isinstance(name, str):
        raise EngineError("controller must be a name, FILE.py:Class, or {name: ..., PARAMETER: ...}", _KEY)
    file, colon, class_name = name.rpartition(":")
    kind = _load(folder, file, class_name) if colon else CONTROLLERS[values.choice(name, CONTROLLERS, *_KEY)]

    public = {key: getattr(kind, key) for key in dir(kind) if not key.startswith("_")}
    defaults = {key: value for key, value in public.items() if isinstance(value, int | float)}
    for key, value in parameters.items():
        if key not in defaults:
            raise unknown(f"parameter of {name}", key, defaults, (*_KEY, key))
        if not isinstance(defaults[key], bool):
            check = values.whole if isinstance(defaults[key], int) else values.number
            parameters[key] = check(value, -(10**15), 10**15, *_KEY, key)
        elif not isinstance(value, bool):
            raise EngineError(f"{key} must be true or false, not {value!r}", (*_KEY, key))
    return ControllerChoice(type(kind.__name__, (kind,), parameters), file if colon else None)


def _load(folder: Path, file: str, class_name: str) -> type[Controller]:
    # Compiled from source each time: cached bytecode could stand in for a pinned file that has changed.
    module = ModuleType("heldout_user_controller")
    module.__file__ = str(folder / file)
    try:
        source = (folder / file).read_bytes()
    except (OSError, ValueError) as error:
        raise EngineError(f"{file}: cannot read the controller's file", _KEY) from error
    with ControllerChoice(Controller, file).blamed():
        sys.modules[module.__name__] = module  # dataclasses look their module up
        exec(compile(source, file, "exec"), vars(module))
    kind = getattr(module, class_name, None)
    if not (isinstance(kind, type) and issubclass(kind, Controller)):
        raise EngineError(f"{file} defines no subclass of heldout.Controller called {class_name!r}", _KEY)
    if kind.update is Controller.update:
        raise EngineError(f"{file}: {class_name} must define update(self, flows, acks)", _KEY)
    return kind
