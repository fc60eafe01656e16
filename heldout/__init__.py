"""Preregister a claim, test it on seeds that nobody could know, and publish the verdict.

This is the whole public API; docs/reference/api.md describes it. Names load on first use, so that a
command, or a controller that imports `Controller`, does not wait for libraries that it never calls.
"""

import ast
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heldout._api.check import Checked, check, load, schema
    from heldout._api.create import create
    from heldout._api.draw import Drawn, draw
    from heldout._api.exchange import import_results, plan, preview_import
    from heldout._api.explain import Explanation, explain
    from heldout._api.export import export
    from heldout._api.freeze import Frozen, freeze
    from heldout._api.init import init, init_demo
    from heldout._api.pilot import PilotResult, pilot
    from heldout._api.recording import RoundResult
    from heldout._api.replicate import replicate
    from heldout._api.report import report
    from heldout._api.rerun import RerunError
    from heldout._api.run import run
    from heldout._api.simulate import SimulatedRun, simulate
    from heldout._api.status import StudyStatus, status
    from heldout._api.verify import Verification, verify, verify_study
    from heldout_engine import (
        Acks,
        Balancer,
        Controller,
        Flows,
        Network,
        NextPackets,
        Nscc,
        PathAcks,
        PathTimeouts,
        Swift,
        Timeouts,
    )
    from heldout_engine.controllers import RecentMedian
    from heldout_prereg.code.surroundings import Drift
    from heldout_prereg.errors import HeldoutError, InputError, IntegrityError
    from heldout_prereg.notices import Fact, Notice
    from heldout_prereg.plan.runs import Case, Plan, Result, Run
    from heldout_prereg.public import Commitment
    from heldout_prereg.record.views import Anchor, Attempt, Change, Draw, Pin, Registration, Seal, Stage
    from heldout_prereg.spec.items import Item
    from heldout_prereg.spec.schema import Criterion, Hypothesis, Margin, Metric, Round, Seeds
    from heldout_prereg.spec.source import Source
    from heldout_reports import JudgedAttempt, RoundStatus
    from heldout_validation.exchange import ArmRange, Imported
    from heldout_validation.execution import Progress
    from heldout_validation.judging import (
        ArmSummary,
        Comparison,
        Description,
        JudgedAverage,
        JudgedHypothesis,
        JudgedRound,
        JudgedScenario,
        Look,
        LookPlan,
        Pair,
        PilotAssessment,
        PilotHypothesis,
        PilotScenario,
        SeedRange,
        compare,
    )

__all__ = [
    "Acks", "Anchor", "ArmRange", "ArmSummary", "Attempt", "Balancer", "Case", "Change", "Checked",
    "Commitment", "Comparison", "Controller", "Criterion", "Description", "Draw", "Drawn", "Drift",
    "Explanation", "Fact", "Flows", "Frozen", "HeldoutError", "Hypothesis", "Imported", "InputError",
    "IntegrityError", "Item", "JudgedAttempt", "JudgedAverage", "JudgedHypothesis", "JudgedRound",
    "JudgedScenario", "Look", "LookPlan", "Margin", "Metric", "Network", "NextPackets", "Notice", "Nscc",
    "Pair", "PathAcks", "PathTimeouts", "PilotAssessment", "PilotHypothesis", "PilotResult", "PilotScenario",
    "Pin", "Plan", "Progress", "RecentMedian", "Registration", "RerunError", "Result", "Round", "RoundResult",
    "RoundStatus", "Run", "Seal", "SeedRange", "Seeds", "SimulatedRun", "Source", "Stage", "StudyStatus",
    "Swift", "Timeouts", "Verification", "check", "compare", "create", "draw", "explain", "export", "freeze",
    "import_results", "init", "init_demo", "load", "pilot", "plan", "preview_import", "replicate", "report",
    "run", "schema", "simulate", "status", "verify", "verify_study",
]  # fmt: skip

if not TYPE_CHECKING:  # hidden from type checkers, which would otherwise accept any misspelt name

    @cache
    def _modules() -> dict[str, str]:
        """Where each name lives, as the imports above say."""
        nodes = ast.walk(ast.parse(__spec__.loader.get_source(__name__)))
        imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
        return {alias.name: node.module for node in imports for alias in node.names}

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("heldout")
        if name not in __all__:
            raise AttributeError(f"module 'heldout' has no attribute {name!r}")
        return getattr(import_module(_modules()[name]), name)

    def __dir__() -> list[str]:
        return __all__


__version__: str
