"""From the `controller` parameter to a controller, built in or from the user's file."""

from pathlib import Path

import numpy as np

from heldout_engine.base.errors import EngineError
from heldout_engine.base.flow_state import first_state
from heldout_engine.base.parts import Choice, choose
from heldout_engine.base.units import Array
from heldout_engine.controllers.base import Controller
from heldout_engine.controllers.dctcp import Dctcp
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
    "dctcp": Dctcp,
}


class ControllerChoice(Choice[Controller]):
    def create(self, network: Network) -> tuple[Controller, dict[str, Array]]:
        """The controller, and the first state of one flow."""
        with self.blamed():
            controller = self.kind(network)
            state = first_state(controller.state())
            if "window" in state:
                raise EngineError("state() cannot set the window; use the setting initial_window")
            return controller, state | {"window": np.array(network.initial_window, float)}


def choose_controller(given: object, folder: Path) -> ControllerChoice:
    """`given` is a name, `file.py:Class`, or a mapping of `name` and parameters."""
    return ControllerChoice(**vars(choose(given, folder, "controller", Controller, CONTROLLERS, "update")))
