"""Records what happens within a run, through probes. Tracing changes no result."""

from heldout_engine.tracing.flows import FlowTrace, trace
from heldout_engine.tracing.runs import Traced, simulate_traced

__all__ = ["FlowTrace", "Traced", "simulate_traced", "trace"]
