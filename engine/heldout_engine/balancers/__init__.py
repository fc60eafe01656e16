"""Load balancers: one small interface, one module per algorithm."""

from heldout_engine.balancers.base import Balancer, PathFeedback, Picks
from heldout_engine.balancers.bitmap import Bitmap
from heldout_engine.balancers.mixed import Mixed
from heldout_engine.balancers.oblivious import Oblivious
from heldout_engine.balancers.reps import Reps

BALANCERS: dict[str, type[Balancer]] = {
    "oblivious": Oblivious,
    "reps": Reps,
    "bitmap": Bitmap,
    "mixed": Mixed,
}

__all__ = ["BALANCERS", "Balancer", "PathFeedback", "Picks"]
