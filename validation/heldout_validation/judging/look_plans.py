"""Looks for a round, with the power and the cost that a pilot lets one expect."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from heldout_prereg.notices.methods import chance_text
from heldout_prereg.spec.checks import FIRST_LOOK, MAX_RUNS
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import count
from heldout_validation.judging.claims import claims_of
from heldout_validation.judging.judged import LookPlan, PilotHypothesis
from heldout_validation.judging.methods import method_for
from heldout_validation.judging.planning import forecast
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.versions import RULES_VERSION

_LEAST_POWER = 0.5  # below it, the claim needs mending more than its seeds do
_MOST_LOOKS = 6  # that are proposed, since each costs some power


def look_plan(
    round: Round, assessed: Sequence[PilotHypothesis], samples: Mapping[str, list[Sample]]
) -> LookPlan | None:
    """For the file's own looks, or else for proposed ones. `samples` has one per claim, by hypothesis id."""
    lead = "With the planned looks"
    if not round.seeds.looks:
        tested = [each for each in assessed if method_for(samples[each.id][0].rule).has_p]
        if not tested:
            return None
        heldout, looks = _doubling_looks(tested)
        if any(len(round.items_of(name).held_out) < heldout for name in round.pools):
            return None
        seeds = round.seeds.model_copy(update={"heldout": heldout, "looks": looks, "per_scenario": {}})
        lead = f"Looks stop a scenario once its claims are settled. With `heldout: {heldout}` and "
        lead += f"`looks: {list(looks)}` under `seeds`"
        lead += ", and no `per_scenario`" if round.seeds.per_scenario else ""
        proposed = _forecast(round.model_copy(update={"seeds": seeds}), samples, lead)
        feasible = proposed.power >= _LEAST_POWER and proposed.expected_runs < proposed.most_runs <= MAX_RUNS
        is_cheaper = proposed.expected_runs < round.run_count
        return proposed if feasible and (is_cheaper or any(each.too_few for each in tested)) else None
    planned = _forecast(round, samples, lead)
    if not round.seeds.futility:
        return planned
    seeds = round.seeds.model_copy(update={"futility": None})
    patient = _forecast(round.model_copy(update={"seeds": seeds}), samples, lead)
    points = 100 * max(patient.power - planned.power, 0)
    saved = count(max(patient.expected_runs - planned.expected_runs, 0), "run")
    cost = f"That counts `futility`, which costs {points:.1f} points of power and saves about {saved}."
    return replace(planned, advice=f"{planned.advice} {cost}")


def _enough_seeds(hypothesis: PilotHypothesis) -> int:
    """Generous, since seeds beyond the deciding look cost nothing, and a pilot often flatters."""
    seeds, planned = hypothesis.seeds, max(scenario.planned for scenario in hypothesis.scenarios)
    if seeds is None or seeds.likely is None:
        return planned
    return max(2 * seeds.likely, min(seeds.high or 4 * seeds.likely, 4 * seeds.likely))


def _doubling_looks(tested: Sequence[PilotHypothesis]) -> tuple[int, tuple[int, ...]]:
    """Enough seeds for the hardest hypothesis, and looks that start early enough for the easiest."""
    counts, enough = [FIRST_LOOK * 2**step for step in range(3)], max(map(_enough_seeds, tested))
    while counts[-1] < enough:
        counts.append(2 * counts[-1])
    easiest = min((each.seeds and each.seeds.likely) or enough for each in tested)
    early = [look for look in counts[:-3] if 4 * look > easiest]
    return counts[-1], (*early, *counts[-3:-1])[-_MOST_LOOKS:]


def _forecast(round: Round, samples: Mapping[str, list[Sample]], lead: str) -> LookPlan:
    """Takes claims as independent, and leaves out stops by refutation. Both make the cost a little high."""
    # By scenario and look: the chance that all its claims have ended by then.
    stopped = {name: dict.fromkeys(round.looks_of(name), 1.0) for name in round.scenarios}
    powers = {}
    for name, claims in claims_of(round, RULES_VERSION, round.seed_count).items():
        powers[name] = 1.0
        for claim, sample in zip(claims, samples[name], strict=True):
            passed, given_up = forecast(claim.design, sample)
            powers[name] *= passed[-1]
            ended = (min(sum(both), 1.0) for both in zip(passed, given_up, strict=True))
            early = dict(zip(map(max, claim.design.seeds[:-1]), ended, strict=False))
            for scenario in claim.scenarios:
                for look in stopped[scenario]:
                    stopped[scenario][look] *= early.get(look, 0.0)
    runs, most = len(round.arms) * sum(map(_expected_seeds, stopped.values())), round.run_count
    asked = round.seeds.heldout
    weakest = min(powers, key=powers.__getitem__)
    who = f"{weakest}{', the weakest hypothesis,' * (len(powers) > 1)}"
    return LookPlan(
        heldout=max(map(round.seed_count, round.scenarios)) if asked == "all" else asked,
        looks=round.seeds.looks or (),
        power=powers[weakest],
        expected_runs=int(runs + 0.5),
        most_runs=most,
        advice=f"{lead}, expect about {int(runs + 0.5):,} of at most {most:,} runs if the pilot is right. "
        f"{who} then has a power of {chance_text(powers[weakest])}.",
    )


def _expected_seeds(stopped: Mapping[int, float]) -> float:
    expected, before, going_on = 0.0, 0, 1.0
    for look, chance in stopped.items():
        expected += going_on * (look - before)
        before, going_on = look, 1 - chance
    return expected
