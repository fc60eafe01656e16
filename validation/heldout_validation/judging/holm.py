"""Holm's correction of the verdicts on hypotheses, in a round without looks."""

from dataclasses import replace

from heldout_validation.judging.judged import JudgedHypothesis
from heldout_validation.statistics.holm import holm


def holm_corrected(family: list[JudgedHypothesis], alpha: float) -> dict[str, JudgedHypothesis]:
    """Holm's correction. A verdict stands only if it would, however the missing runs turn out."""
    at_worst = {member.id: _family_p(member, alpha) for member in family}
    unfinished = [member for member in family if member.verdict == "INCOMPLETE"]
    at_best = at_worst | {member.id: max(s.p_value or 0.0 for s in member.scenarios) for member in unfinished}
    adjusted, hoped = holm(at_worst), holm(at_best)
    corrected = {}
    for member in family:
        p = adjusted[member.id]
        if member.verdict != "PASS" or p <= alpha:
            corrected[member.id] = replace(member, adjusted_p=None if member.p_value is None else p)
        elif hoped[member.id] <= alpha:
            detail = "Under Holm's correction the verdict depends on hypotheses that still lack results."
            corrected[member.id] = replace(member, verdict="INCOMPLETE", detail=detail)
        else:
            detail = (
                f"Every scenario passes alone, but Holm's correction for {len(family)} hypotheses "
                "lifts p above alpha."
            )
            corrected[member.id] = replace(
                member, verdict="FAIL", reason="inconclusive", detail=detail, adjusted_p=p
            )
    return corrected


def _family_p(member: JudgedHypothesis, alpha: float) -> float:
    """1 without a p, and for a failure in spite of a small one: it must not ease the steps that follow."""
    if member.p_value is None or (member.verdict == "FAIL" and member.p_value <= alpha):
        return 1.0
    return member.p_value
