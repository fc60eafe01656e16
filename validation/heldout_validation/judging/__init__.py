"""From results to verdicts."""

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
]
