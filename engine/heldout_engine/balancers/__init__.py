"""Load balancers: the users' small interface, the engine's own, and one module per built-in algorithm."""

from heldout_engine.balancers.base import Balancer, NextPackets, PathAcks, PathTimeouts
from heldout_engine.balancers.choice import (
    BALANCERS,
    BalancerChoice,
    bytes_per_flow,
    choose_balancer,
    create_balancer,
)
from heldout_engine.balancers.step import PathFeedback, Picks, StepBalancer

__all__ = [
    "BALANCERS",
    "Balancer",
    "BalancerChoice",
    "NextPackets",
    "PathAcks",
    "PathFeedback",
    "PathTimeouts",
    "Picks",
    "StepBalancer",
    "bytes_per_flow",
    "choose_balancer",
    "create_balancer",
]
