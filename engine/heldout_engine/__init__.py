"""A packet-level Ultra Ethernet simulator in NumPy, which runs many seeds as one batch."""

from .controllers import CONTROLLERS, Acks, Controller, Flows, Nscc
from .errors import EngineError
from .matrix import Matrix
from .matrix_file import format_matrix
from .metrics import METRICS, Outcome, summarise
from .network import Network
from .scenario import Scenario
from .settings import Settings
from .simulation import MODEL_VERSION, simulate
from .tracing import FlowTrace, trace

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
