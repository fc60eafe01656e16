"""A packet-level Ultra Ethernet simulator in NumPy, which runs many seeds as one batch."""

from heldout_engine.base.errors import EngineError
from heldout_engine.controllers import CONTROLLERS, Acks, Controller, Flows, Nscc
from heldout_engine.htsim_files.matrix_file import format_matrix
from heldout_engine.model.matrix import Matrix
from heldout_engine.model.metrics import METRICS, Outcome, summarise
from heldout_engine.model.network import Network
from heldout_engine.model.settings import MODEL_VERSION, Settings
from heldout_engine.scenario import Scenario
from heldout_engine.simulation import simulate
from heldout_engine.tracing import FlowTrace, trace

__all__ = [
    "CONTROLLERS",
    "METRICS",
    "MODEL_VERSION",
    "Acks",
    "Controller",
    "EngineError",
    "FlowTrace",
    "Flows",
    "Matrix",
    "Network",
    "Nscc",
    "Outcome",
    "Scenario",
    "Settings",
    "format_matrix",
    "simulate",
    "summarise",
    "trace",
]
