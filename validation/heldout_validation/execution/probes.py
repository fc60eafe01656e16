"""Trying a runner on design seeds, to see whether the seed alone decides its result."""

from heldout_prereg.plan.runs import MemoryLog, Result, Run
from heldout_prereg.spec.schema import Round
from heldout_validation.execution.local import execute_locally
from heldout_validation.runners import Runner

TIME_LIMIT_S = 5.0
MAX_ARMS = 4
MAX_SEEDS = 3


def probe_seeds(
    runner: Runner, round: Round, *, jobs: int | None = None, time_limit_s: float = TIME_LIMIT_S
) -> list[str]:
    """Warnings from a few runs in the first scenario. What is still running at the time limit is ended."""
    seeds = list(round.seeds.design)[:MAX_SEEDS]
    if not runner.traits.needs_probing or not seeds:
        return []
    scenario = next(iter(round.scenarios_of(round.hypotheses[0])))
    judged = [arm for h in round.hypotheses for arm in (round.baseline_of(h), h.candidate)]
    probes = {
        arm: [Run(f"probe-{arm}-{turn}", scenario, arm, seed) for turn, seed in enumerate([seeds[0], *seeds])]
        for arm in list(dict.fromkeys(judged))[:MAX_ARMS]
    }
    log = MemoryLog()
    execute_locally(
        runner, [run for runs in probes.values() for run in runs], log, jobs=jobs, timeout_s=time_limit_s
    )

    warnings, untested = [], []
    for arm, runs in probes.items():
        finished = [(run.seed, log.results[run.run_id]) for run in runs if run.run_id in log.results]
        if finding := _finding(finished, len(finished) == len(runs), round.deterministic):
            warnings.append(f"arm {arm!r} in scenario {scenario!r} {finding}")
        elif len(finished) < len(runs):
            untested.append(repr(arm))
    if untested:
        warnings.append(
            f"runs are too slow to try the seeds of {', '.join(untested)} within {time_limit_s:g} s"
        )
    return warnings


def _finding(finished: list[tuple[int, Result]], complete: bool, deterministic: bool) -> str | None:
    by_seed: dict[int, Result] = {}
    for seed, result in finished:
        if result.status != "ok":
            return f"gave no result on design seed {seed}: {result.error}"
        first = by_seed.setdefault(seed, result)
        for name, value in result.metrics.items():
            if value is None:
                return f"gave a {name} that is not finite on design seed {seed}"
            if value != first.metrics[name]:
                return (
                    f"gave two results for the same seed, {seed}: {name} was {first.metrics[name]!r}, "
                    f"then {value!r}. Is some randomness not drawn from the seed?"
                )
    answers = [result.metrics for result in by_seed.values()]
    constant = all(answer == answers[0] for answer in answers)
    if deterministic and not constant:
        return "gave results that vary with the seed, though the file says `deterministic: true`"
    if complete and constant and len(answers) > 1 and not deterministic:
        return f"seems to ignore its seed: design seeds {', '.join(map(str, by_seed))} gave the same result"
    return None
