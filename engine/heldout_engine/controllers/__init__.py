"""Congestion controllers: one small interface, one module per algorithm."""

from .base import Acks, Controller, Flows
from .choice import CONTROLLERS, ControllerChoice, choose_controller
from .nscc import Nscc

__all__ = ["CONTROLLERS", "Acks", "Controller", "ControllerChoice", "Flows", "Nscc", "choose_controller"]
