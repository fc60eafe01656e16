"""From the `balancer` parameter to a balancer, built in or from the user's file."""

from pathlib import Path
from typing import Any

from heldout_engine.balancers.base import Balancer
from heldout_engine.balancers.bitmap import Bitmap
from heldout_engine.balancers.mixed import Mixed
from heldout_engine.balancers.oblivious import Oblivious
from heldout_engine.balancers.one_by_one import OneByOne, start_balancer
from heldout_engine.balancers.reps import Reps
from heldout_engine.balancers.step import StepBalancer
from heldout_engine.base.parts import Choice, choose
from heldout_engine.base.units import Ints, Keys
from heldout_engine.model.network import Network

BALANCERS: dict[str, type[Any]] = {"oblivious": Oblivious, "reps": Reps, "bitmap": Bitmap, "mixed": Mixed}
# A user's class is a `Balancer`, and a built-in one a `StepBalancer`.
BalancerChoice = Choice[Any]


def choose_balancer(given: object, folder: Path) -> BalancerChoice:
    """`given` is a name, `FILE.py:Class`, or a mapping of `name` and parameters."""
    return choose(given, folder, "balancer", Balancer, BALANCERS, required="pick")


def create_balancer(
    choice: BalancerChoice, network: Network, paths: int, keys: Keys, most_outstanding: Ints
) -> StepBalancer:
    """A balancer for some flows. `keys` and `most_outstanding` (packets) have one entry for each."""
    if choice.code:
        return OneByOne(choice, network, paths, keys)
    balancer: StepBalancer = choice.kind(paths, keys, most_outstanding)
    return balancer


def bytes_per_flow(choice: BalancerChoice, network: Network, paths: int) -> int:
    """About the memory that the balancer needs for each flow."""
    if choice.code:
        return 3 * sum(value.nbytes for value in start_balancer(choice, network, paths)[1].values())
    return 2 * paths if issubclass(choice.kind, Bitmap) else 0
