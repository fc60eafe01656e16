"""Rounds with given results, for tests of the verdict rules."""

from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Round


def hypothesis(criterion, id="H1", **more):
    subject = "arm" if {"at_most", "at_least", "between"} & set(criterion) else "candidate"
    return {"id": id, "claim": "It holds.", subject: "new", "metric": "m", "criterion": criterion} | more


def study(values, *hypotheses, planned=20, **settings):
    """A round, its plan and its results from `{scenario: {arm: values}}`.

    In place of a value, "missing", "error" or "unfinished" gives a run in that state.
    """
    plan, results = [], {}
    for scenario, arms in values.items():
        for arm, column in arms.items():
            for seed, value in enumerate(column, 101):
                run_id = f"{scenario}-{arm}-{seed}"
                plan.append(Run(run_id, scenario, arm, seed))
                if value in ("error", "unfinished"):
                    results[run_id] = Result(run_id, value, {"m": 1.0}, "exit status 9\nmore")
                elif value != "missing":
                    results[run_id] = Result(run_id, "ok", {"m": value})
    round = Round.model_validate(
        {
            "round": 1,
            "title": "A change",
            "limits": ["Made-up results."],
            "arms": {run.arm: {} for run in plan},
            "baseline": "old",
            "scenarios": {scenario: {} for scenario in values},
            "seeds": {"heldout": planned},
            "hypotheses": hypotheses,
        }
        | settings
    )
    return round, plan, results


def changed(*percents):
    """Two arms whose pairs differ by these percentages, on a baseline that varies."""
    old = [100.0 + 7 * place for place in range(len(percents))]
    return {"old": old, "new": [value * (1 + p / 100) for value, p in zip(old, percents, strict=True)]}
