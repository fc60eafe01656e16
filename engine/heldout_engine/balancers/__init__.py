"""Load balancers: one small interface, one module per algorithm."""

from heldout_engine.balancers.bitmap import Bitmap
from heldout_engine.balancers.mixed import Mixed
from heldout_engine.balancers.oblivious import Oblivious
from heldout_engine.balancers.reps import Reps
from heldout_engine.balancers.step import PathFeedback, Picks, StepBalancer

BALANCERS: dict[str, type[StepBalancer]] = {
    "oblivious": Oblivious,
    "reps": Reps,
    "bitmap": Bitmap,
    "mixed": Mixed,
}

__all__ = ["BALANCERS", "PathFeedback", "Picks", "StepBalancer"]
