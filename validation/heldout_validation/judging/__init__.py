"""From results to verdicts."""

from heldout_validation.judging.arrays import compare
from heldout_validation.judging.feasibility import check_criteria
from heldout_validation.judging.judged import (
    ArmSummary,
    Comparison,
    JudgedHypothesis,
    JudgedRound,
    JudgedScenario,
    Pair,
    PilotAssessment,
    PilotHypothesis,
    PilotScenario,
    Reason,
    SeedRange,
    Verdict,
)
from heldout_validation.judging.pilot import assess_pilot
from heldout_validation.judging.rounds import judge

# Part of every digest. It rises whenever the same results could get another verdict.
RULES_VERSION = 1

__all__ = [
    "RULES_VERSION",
    "ArmSummary",
    "Comparison",
    "JudgedHypothesis",
    "JudgedRound",
    "JudgedScenario",
    "Pair",
    "PilotAssessment",
    "PilotHypothesis",
    "PilotScenario",
    "Reason",
    "SeedRange",
    "Verdict",
    "assess_pilot",
    "check_criteria",
    "compare",
    "judge",
]
