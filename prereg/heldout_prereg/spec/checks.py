"""The rules of a hypothesis file that span several keys."""

import difflib
import json
from collections.abc import Collection, Iterator

from heldout_prereg.spec.document import KeyPath
from heldout_prereg.spec.schema import Hypothesis, Parameters, Round, are_joined

MAX_RUNS = 1_000_000
MAX_PAIRS = 5_000_000
MAX_CELLS = 100_000
MAX_PARAMETER_BYTES = 20_000_000

Problems = Iterator[tuple[KeyPath, str]]


def problems(round: Round) -> Problems:
    """Each fault with its key path. Later checks rely on earlier ones, so only the first is reliable."""
    if not isinstance(round.runner.get("kind"), str):
        yield ("runner",), "needs a `kind`, as in {kind: engine}"
    yield from _unknown(("baseline",), round.baseline, round.arms, "arm")
    for scenario in round.seeds.per_scenario:
        yield from _unknown(("seeds", "per_scenario", scenario), scenario, round.scenarios, "scenario")
    ids: set[str] = set()
    for index, hypothesis in enumerate(round.hypotheses):
        if hypothesis.id in ids:
            yield ("hypotheses", index, "id"), f"two hypotheses are called {hypothesis.id!r}"
        ids.add(hypothesis.id)
        yield from _hypothesis(round, hypothesis, ("hypotheses", index))
    yield from _per_scenario(round)
    yield from _size(round)
    yield from _unpaired(round)


def suggestion(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name: the near one, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if near := difflib.get_close_matches(name.casefold()[:100], by_folded, n=1):
        return f"did you mean {by_folded[near[0]]!r}?"
    return "choose from " + ", ".join(list(known)[:20]) + (", ..." if len(known) > 20 else "")


def _unknown(path: KeyPath, name: str, known: Collection[str], what: str) -> Problems:
    if name not in known:
        yield path, f"there is no {what} {name!r}; {suggestion(name, known)}"


def _hypothesis(round: Round, hypothesis: Hypothesis, path: KeyPath) -> Problems:
    for where, model in ((path, hypothesis), ((*path, "criterion"), hypothesis.criterion)):
        for key, value in model:
            if value is None and key in model.model_fields_set:
                yield (*where, key), "needs a value"
    yield from _unknown((*path, "candidate"), hypothesis.candidate, round.arms, "arm")
    yield from _unknown((*path, "baseline"), round.baseline_of(hypothesis), round.arms, "arm")
    if hypothesis.candidate == round.baseline_of(hypothesis):
        yield (*path, "candidate"), f"the candidate {hypothesis.candidate!r} is its own baseline"
    listed: set[str] = set()
    for index, scenario in enumerate(hypothesis.scenarios or ()):
        yield from _unknown((*path, "scenarios", index), scenario, round.scenarios, "scenario")
        if scenario in listed:
            yield (*path, "scenarios", index), f"the scenario {scenario!r} is listed twice"
        listed.add(scenario)


def _per_scenario(round: Round) -> Problems:
    misplaced: list[tuple[KeyPath, Parameters]] = [(("defaults",), round.defaults)]
    misplaced += [(("scenarios", name), parameters) for name, parameters in round.scenarios.items()]
    for path, parameters in misplaced:
        if "per_scenario" in parameters:
            yield (*path, "per_scenario"), "only an arm can differ by scenario"
    for arm, parameters in round.arms.items():
        path = ("arms", arm, "per_scenario")
        special = parameters.get("per_scenario", {})
        if not isinstance(special, dict) or not all(isinstance(each, dict) for each in special.values()):
            yield path, "must map scenarios to parameters, as in {NAME: {key: value}}"
        for scenario in special:
            yield from _unknown((*path, scenario), scenario, round.scenarios, "scenario")


def _size(round: Round) -> Problems:
    arms, scenarios = len(round.arms), len(round.scenarios)
    seeds = sum(map(round.seed_count, round.scenarios))
    if arms * scenarios > MAX_CELLS:
        yield ("scenarios",), f"the limit for scenarios times arms is {MAX_CELLS:,}"
    for key, runs in (("heldout", arms * seeds), ("design", arms * scenarios * len(round.seeds.design))):
        if runs > MAX_RUNS:
            yield ("seeds", key), f"that makes {runs:,} runs; the limit for a round is {MAX_RUNS:,}"
    pairs = sum(sum(map(round.seed_count, h.scenarios)) if h.scenarios else seeds for h in round.hypotheses)
    if pairs > MAX_PAIRS:
        yield ("hypotheses",), f"these judge {pairs:,} pairs; the limit for a round is {MAX_PAIRS:,}"
    resolved = len(json.dumps(round.defaults)) * arms * scenarios + len(json.dumps(round.scenarios)) * arms
    resolved += sum(len(json.dumps({**own, "per_scenario": 0})) for own in round.arms.values()) * scenarios
    if resolved > MAX_PARAMETER_BYTES:
        yield ("scenarios",), f"the limit for all runs' parameters together is {MAX_PARAMETER_BYTES:,} bytes"


def _unpaired(round: Round) -> Problems:
    for scenario, of_scenario in round.scenarios.items():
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
