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
from heldout_validation.judging.methods import TESTS, MethodWords, words_of
from heldout_validation.judging.pilot import assess_pilot
from heldout_validation.judging.rounds import judge
from heldout_validation.judging.versions import KNOWN_RULES, RULES_VERSION

__all__ = [
    "KNOWN_RULES",
    "RULES_VERSION",
    "TESTS",
    "ArmSummary",
    "Comparison",
    "JudgedHypothesis",
    "JudgedRound",
    "JudgedScenario",
    "MethodWords",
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
    "words_of",
]
