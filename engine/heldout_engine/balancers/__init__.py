"""Load balancers: one small interface, one module per algorithm."""

from .base import Balancer, Picks, Reports
from .bitmap import Bitmap
from .mixed import Mixed
from .oblivious import Oblivious
from .reps import Reps

BALANCERS: dict[str, type[Balancer]] = {
    "oblivious": Oblivious,
    "reps": Reps,
    "bitmap": Bitmap,
    "mixed": Mixed,
}

__all__ = ["BALANCERS", "Balancer", "Picks", "Reports"]
