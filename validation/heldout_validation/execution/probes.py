"""Trying a runner on design seeds, to see whether the seed alone decides its result."""

from heldout_prereg.plan.runs import MemoryLog, Result, Run
from heldout_prereg.spec.schema import Round
from heldout_validation.cores import usable_cores
from heldout_validation.execution.dispatch import Dispatcher
from heldout_validation.execution.local import serve_locally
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
    judged = [arm for hypothesis in round.hypotheses for arm in round.arms_of(hypothesis)]
    probes = {
        arm: [Run(f"probe-{arm}-{turn}", scenario, arm, seed) for turn, seed in enumerate([seeds[0], *seeds])]
        for arm in list(dict.fromkeys(judged))[:MAX_ARMS]
    }
    results = _results(
        runner, [run for runs in probes.values() for run in runs], jobs or usable_cores(), time_limit_s
    )

    warnings, untested = [], []
    for arm, runs in probes.items():
        finished = [(run.seed, results[run.run_id]) for run in runs if run.run_id in results]
        if finding := _finding(finished, len(finished) == len(runs), runner, round):
            warnings.append(f"arm {arm!r} in scenario {scenario!r} {finding}")
        elif len(finished) < len(runs):
            untested.append(repr(arm))
    if untested:
        warnings.append(
            f"runs are too slow to try the seeds of {', '.join(untested)} within {time_limit_s:g} s"
        )
    if not warnings and runner.keeps_program_loaded and runner.compared and len(probes) > 1:
        warnings += _leaks(runner, [runs[0] for runs in probes.values()], time_limit_s)
    return [*warnings, *runner.doubts.values()]


def _results(runner: Runner, runs: list[Run], jobs: int, time_limit_s: float) -> dict[str, Result]:
    log = MemoryLog()
    with Dispatcher(runs, runner.groups, log) as dispatcher:
        serve_locally(dispatcher, runner, jobs, time_limit_s)
    return log.results


def _leaks(runner: Runner, runs: list[Run], time_limit_s: float) -> list[str]:
    """Make one run of each arm in a new process, and the same runs backwards in another."""
    forwards, backwards = (_results(runner, order, 1, time_limit_s) for order in (runs, runs[::-1]))
    for run in runs:
        if (one := forwards.get(run.run_id)) and (other := backwards.get(run.run_id)):
            for name in sorted(runner.compared):
                if (first := one.metrics.get(name)) != (second := other.metrics.get(name)):
                    return [
                        f"arm {run.arm!r} in scenario {run.scenario!r} depends on which arms ran before it: "
                        f"on seed {run.seed}, {name} was {first!r} in one order and {second!r} in the other. "
                        "Does the function keep state between calls, in a global, a default or a cache?"
                    ]
    return []


def _finding(finished: list[tuple[int, Result]], complete: bool, runner: Runner, round: Round) -> str | None:
    by_seed: dict[int, dict[str, float | None]] = {}
    for seed, result in finished:
        if result.status != "ok":
            return f"gave no result on design seed {seed}: {result.error}"
        answer = {name: value for name, value in result.metrics.items() if name in runner.compared}
        first = by_seed.setdefault(seed, answer)
        for name, value in result.metrics.items():
            if value is None and name in round.metrics:
                return f"gave a {name} that is not finite on design seed {seed}"
            if name in answer and value != first.get(name):
                return (
                    f"gave two results for the same seed, {seed}: {name} was {first.get(name)!r}, then "
                    f"{value!r}. Is some randomness not drawn from the seed? If it is a timing, declare it "
                    "with `repeatable: false`"
                )
    answers, deterministic = list(by_seed.values()), round.deterministic
    constant = all(answer == answers[0] for answer in answers)
    if deterministic and not constant:
        return "gave results that vary with the seed, though the file says `deterministic: true`"
    # A few equal answers are nothing to wonder at if they are all yes or no.
    could_vary = any(not round.metric(name).is_binary for answer in answers for name in answer)
    if complete and constant and could_vary and len(answers) > 1 and not deterministic:
        return f"seems to ignore its seed: design seeds {', '.join(map(str, by_seed))} gave the same result"
    return None
