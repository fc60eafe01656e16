"""The rules of a hypothesis file that span several keys."""

import itertools
import json
from collections import Counter
from collections.abc import Collection, Iterator

from pydantic import BaseModel

from heldout_prereg.spec.cases import BadCase, drawn_in, filled
from heldout_prereg.spec.document import KeyPath
from heldout_prereg.spec.schema import Hypothesis, Parameters, Round, are_joined
from heldout_prereg.spec.sweeps import MAX_PARAMETER_BYTES
from heldout_prereg.spec.values import suggestion

__all__ = ["problems", "suggestion"]

MAX_RUNS = 1_000_000
MAX_PAIRS = 5_000_000
MAX_CELLS = 100_000
MAX_DRAWN_KEYS = 100
MAX_DRAWN_VALUES = 5_000_000
MAX_LOOKS = 20
FIRST_LOOK = 5

_RUNNER_KEYS_OF_FORMAT_2 = ("unpinned", "repo", "build", "keep", "read", "warmup")

Problems = Iterator[tuple[KeyPath, str]]


def problems(round: Round) -> Problems:
    """Each fault with its key path. Later checks rely on earlier ones, so only the first is reliable."""
    if not isinstance(round.runner.get("kind"), str):
        yield ("runner",), "needs a `kind`, as in {kind: engine}"
    if not round.scenarios:
        if "scenarios" in round.model_fields_set:
            yield ("scenarios",), "needs at least one entry"
        yield (), "the key `scenarios` is missing; only a file with `format: 2` may leave it out"
    if round.format == 1:
        newer: list[KeyPath] = [("runner", key) for key in round.runner if key in _RUNNER_KEYS_OF_FORMAT_2]
        newer += [("metrics", name, "type") for name in round.all_metrics if round.metric(name).is_curve]
        for path in newer:
            yield path, "this needs `format: 2` at the top of the file"
    if round.baseline is not None:
        yield from _unknown(("baseline",), round.baseline, round.arms, "arm")
    for sweep in round.sweeps or {}:
        if sweep in round.scenarios:
            yield ("sweeps", sweep), f"a scenario is called {sweep!r} too; give one of them another name"
    yield from _cases(round)
    places = round.scenarios | (round.sweeps or {})
    yield from _seeds(round, places)
    ids: set[str] = set()
    for index, hypothesis in enumerate(round.hypotheses):
        if hypothesis.id in ids:
            yield ("hypotheses", index, "id"), f"two hypotheses are called {hypothesis.id!r}"
        ids.add(hypothesis.id)
        yield from _hypothesis(round, hypothesis, places, ("hypotheses", index))
    yield from _per_scenario(round, places)
    if round.is_counted:
        yield from _looks_fit(round)
        yield from _size(round)
    yield from _unpaired(round)


def _unknown(path: KeyPath, name: str, known: Collection[str], what: str) -> Problems:
    if name not in known:
        yield path, f"there is no {what} {name!r}; {suggestion(name, known)}"


def _blanks(path: KeyPath, model: BaseModel) -> Problems:
    for key, value in model:
        if value is None and key in model.model_fields_set:
            yield (*path, key), "needs a value"


def _cases(round: Round) -> Problems:
    for name, entry in (round.cases or {}).items():
        if name in (round.sweeps or {}):
            yield ("cases", name), f"a sweep is called {name!r} too; give one of them another name"
        try:
            if len(drawn_in(entry)) > MAX_DRAWN_KEYS:
                yield ("cases", name), f"the limit is {MAX_DRAWN_KEYS} drawn keys in a scenario"
        except BadCase as fault:
            yield ("cases", name, *fault.path), str(fault)


def _seeds(round: Round, places: Collection[str]) -> Problems:
    seeds = round.seeds
    yield from _blanks(("seeds",), seeds)
    for scenario in seeds.per_scenario:
        yield from _unknown(("seeds", "per_scenario", scenario), scenario, places, "scenario")
    for scenario in round.scenarios:
        if round.seeds_asked(scenario) == "all" and scenario not in round.pools:
            cause = f"`all` counts a pool's items, but {scenario!r} has none; give it a number of seeds"
            yield round.path_of_count(scenario), cause
    if seeds.wait_minutes is not None and seeds.source != "beacon":
        yield ("seeds", "wait_minutes"), "only `source: beacon` uses this"
    if seeds.looks is None:
        if seeds.spending:
            yield ("seeds", "spending"), "only looks spend alpha; add them, as in `looks: [10, 20, 40]`"
        if seeds.futility:
            yield ("seeds", "futility"), "only a look can stop a claim; add them, as in `looks: [20, 40]`"
        return
    path = "seeds", "looks"
    if len(seeds.looks) > MAX_LOOKS:
        yield path, f"the limit is {MAX_LOOKS} looks"
    if any(earlier >= later for earlier, later in itertools.pairwise(seeds.looks)):
        yield path, "each look counts all the seeds so far, so they must rise, as in [10, 20, 40]"
    if seeds.looks[0] < FIRST_LOOK:
        yield path, f"the first look needs at least {FIRST_LOOK} seeds"


def _looks_fit(round: Round) -> Problems:
    seeds, most = round.seeds, max(map(round.seed_count, round.scenarios))
    if seeds.looks is None:
        return
    if (last := seeds.looks[-1]) > most:
        yield ("seeds", "looks"), f"no scenario has {last:,} seeds; `heldout` is the most that may be run"
    needed = 1 + sum(look < most for look in seeds.looks)
    if isinstance(seeds.spending, tuple) and len(seeds.spending) != needed:
        yield ("seeds", "spending"), f"needs one share for each look and one for all seeds: {needed} in all"


def _hypothesis(round: Round, hypothesis: Hypothesis, places: Collection[str], path: KeyPath) -> Problems:
    yield from _blanks(path, hypothesis)
    yield from _blanks((*path, "criterion"), hypothesis.criterion)
    yield from (_one_arm if hypothesis.arm else _two_arms)(round, hypothesis, path)
    listed: set[str] = set()
    for index, name in enumerate(hypothesis.scenarios or ()):
        yield from _unknown((*path, "scenarios", index), name, places, "scenario")
        if twice := listed.intersection(scenarios := round.scenarios_named(name)):
            yield (*path, "scenarios", index), f"the scenario {min(twice)!r} is listed twice"
        listed.update(scenarios)
    if hypothesis.across:
        pools = Counter(pool.path for pool in map(round.pools.get, round.scenarios_of(hypothesis)) if pool)
        for pool in (pool for pool, uses in pools.items() if uses > 1):
            cause = f"two of these scenarios draw from {pool}, so their average would count an item twice"
            yield (*path, "across"), f"{cause}; make them one, with a `choice` of their settings"
    if (declared := round.metric(hypothesis.metric).better) not in (None, hypothesis.better):
        yield (*path, "better"), f"`metrics` says that {declared} is better for {hypothesis.metric!r}"


def _one_arm(round: Round, hypothesis: Hypothesis, path: KeyPath) -> Problems:
    yield from _unknown((*path, "arm"), hypothesis.candidate, round.arms, "arm")
    if hypothesis.criterion.margin is not None:
        cause = (
            f"`{hypothesis.criterion.kind}` compares two arms: write `candidate` in place of `arm`, "
            "or give `at_most`, `at_least` or `between`"
        )
        yield (*path, "arm"), cause
    if hypothesis.baseline:
        yield (*path, "baseline"), "a claim about one `arm` has no baseline; drop it"


def _two_arms(round: Round, hypothesis: Hypothesis, path: KeyPath) -> Problems:
    yield from _unknown((*path, "candidate"), hypothesis.candidate, round.arms, "arm")
    if hypothesis.criterion.margin is None:
        cause = f"`{hypothesis.criterion.kind}` judges one arm alone: write `arm` in place of `candidate`"
        yield (*path, "candidate"), cause
    if (baseline := round.baseline_of(hypothesis)) is None:
        yield (), f"the key `baseline` is missing, and {hypothesis.id} needs an arm to compare with"
        return
    yield from _unknown((*path, "baseline"), baseline, round.arms, "arm")
    if hypothesis.candidate == baseline:
        yield (*path, "candidate"), f"the candidate {hypothesis.candidate!r} is its own baseline"


def _per_scenario(round: Round, places: Collection[str]) -> Problems:
    misplaced: list[tuple[KeyPath, Parameters]] = [(("defaults",), round.defaults)]
    misplaced += [(round.path_of(name), parameters) for name, parameters in round.scenarios.items()]
    for path, parameters in misplaced:
        if "per_scenario" in parameters:
            yield (*path, "per_scenario"), "only an arm can differ by scenario"
    for arm, parameters in round.arms.items():
        path = ("arms", arm, "per_scenario")
        special = parameters.get("per_scenario", {})
        if not isinstance(special, dict) or not all(isinstance(each, dict) for each in special.values()):
            yield path, "must map scenarios to parameters, as in {NAME: {key: value}}"
        for scenario in special:
            yield from _unknown((*path, scenario), scenario, places, "scenario")


def _size(round: Round) -> Problems:
    arms, scenarios = len(round.arms), len(round.scenarios)
    seeds = sum(map(round.seed_count, round.scenarios))
    if arms * scenarios > MAX_CELLS:
        yield ("scenarios",), f"the limit for scenarios times arms is {MAX_CELLS:,}"
    for key, runs in (("heldout", arms * seeds), ("design", arms * scenarios * len(round.seeds.design))):
        if runs > MAX_RUNS:
            yield ("seeds", key), f"that makes {runs:,} runs; the limit for a round is {MAX_RUNS:,}"
    most_seeds = {name: max(round.seed_count(name), len(round.seeds.design)) for name in round.drawn}
    if (values := sum(len(round.drawn[name]) * most_seeds[name] for name in round.drawn)) > MAX_DRAWN_VALUES:
        yield ("cases",), f"these draw {values:,} values; the limit for a round is {MAX_DRAWN_VALUES:,}"
    pairs = sum(
        sum(map(round.seed_count, round.scenarios_of(h))) if h.scenarios else seeds for h in round.hypotheses
    )
    if pairs > MAX_PAIRS:
        yield ("hypotheses",), f"these judge {pairs:,} pairs; the limit for a round is {MAX_PAIRS:,}"
    resolved = len(json.dumps(round.defaults)) * arms * scenarios + len(json.dumps(round.scenarios)) * arms
    resolved += sum(len(json.dumps({**own, "per_scenario": 0})) for own in round.arms.values()) * scenarios
    if resolved > MAX_PARAMETER_BYTES:
        yield ("scenarios",), f"the limit for all runs' parameters together is {MAX_PARAMETER_BYTES:,} bytes"


def _unpaired(round: Round) -> Problems:
    for scenario, of_scenario in round.scenarios.items():
        if scenario in round.drawn:  # an arm may set no part of what is drawn
            of_scenario = filled(of_scenario, dict.fromkeys(round.drawn[scenario]))
        for arm, of_arm in round.arms.items():
            for path in _shared_keys(of_scenario, of_arm):
                cause = (
                    f"the scenario {scenario!r} sets this too, which would unpair the arms; set it in one "
                    "place, or say `per_scenario` in the arm"
                )
                yield ("arms", arm, *path), cause


def _shared_keys(scenario: Parameters, arm: Parameters) -> Iterator[KeyPath]:
    for key, value in arm.items():
        if isinstance(value, dict) and isinstance(scenario.get(key), dict):
            yield from ((key, *rest) for rest in _shared_keys(scenario[key], value))
        elif key in scenario and not are_joined(key, scenario[key], value):
            yield (key,)
