"""Replaying one run, to see why it went as it did. Nothing here enters the record."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from heldout._api.check import load
from heldout._api.pilot import latest_pilot
from heldout._api.report_files import replace_file
from heldout._api.rerun import difference
from heldout._api.rounds import JudgingStudy, OnProgress, StrPath
from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import MemoryLog, Result, Run
from heldout_prereg.plan.seeds import design_plan
from heldout_prereg.spec.checks import suggestion
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.study import Study
from heldout_reports.formats.explain import flow_sentences, trace_files
from heldout_reports.numbers import apart
from heldout_reports.sections.metrics import unit_of, with_unit
from heldout_reports.sections.tidy import folder_of
from heldout_validation.execution import RunOptions, execute
from heldout_validation.explain import FlowFigures, Subject, flow_figures
from heldout_validation.preparation import as_frozen, from_folder
from heldout_validation.runners import Runner
from heldout_validation.runners.engine import EngineRunner
from heldout_validation.runners.traits import traits_of

_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]{0,39}")


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """One run, repeated. The engine gives `flows` and `files`; other runners a command and its output."""

    seed: int
    held_out: bool
    """Whether the seed is a held-out one, and not a design seed."""
    summary: str
    """Which run this is, and what it gave."""
    warnings: tuple[str, ...]
    """Where the repeat differs from the record."""
    flows: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Sentences on the slowest flow, by arm."""
    files: tuple[Path, ...] = ()
    """The page, the chart and the trace."""
    command: str | None = None
    """What was called. `stdout` and `stderr` are the end of what it printed."""
    stdout: str = ""
    stderr: str = ""
    outputs: Path | None = None
    """The folder with the files that `keep` kept of the run on record."""


@dataclass(frozen=True)
class _Pair:
    """The runs to repeat, by arm, and the runner that may repeat them."""

    runner: Runner
    runs: Mapping[str, Run]
    recorded: Mapping[str, Result]
    """By run_id; empty on a design seed."""


def explain(
    file: StrPath,
    *,
    scenario: str,
    arm: str,
    seed: int | None = None,
    hypothesis: str | None = None,
    jobs: int | None = None,
    on_progress: OnProgress = None,
) -> Explanation:
    """Repeat one run, to see why it went as it did. Nothing enters the record.

    Args:
        file: The hypothesis file.
        scenario: The run's scenario.
        arm: The run's arm.
        seed: A design seed, or a held-out one that has been run. By default, the worst for that arm.
        hypothesis: The id of the one that gives baseline and metric. By default, the first that fits.
        jobs: Runs at a time, if design seeds must be run to find the worst.
        on_progress: Is called with a `Progress` during those runs.

    Raises:
        InputError: For an unknown name, a seed that may not be shown, or runs that are made elsewhere.
        IntegrityError: If a held-out run is asked for, and the file or its code differs from the freeze.

    Example:
        >>> print(heldout.explain("round1.yaml", scenario="incast", arm="gated").summary)
    """
    source = read_source(file)
    subject, study = _subject(source, scenario, arm, hypothesis), JudgingStudy(source.folder)
    if not traits_of(source.round).witnessed:
        raise source.error(("runner",), "these runs are made elsewhere, so heldout cannot repeat them")
    with ExitStack() as cleanup:
        pair = _held_out(source, study, subject, seed, cleanup)
        if pair is None:
            options = RunOptions(jobs, keep_going=True, on_progress=on_progress)
            pair = _design(load(file), study, subject, seed, options, cleanup)
        return _explained(source, subject, pair, is_worst=seed is None)


def _explained(source: Source, subject: Subject, pair: _Pair, *, is_worst: bool) -> Explanation:
    run, runner, metric = pair.runs[subject.arm], pair.runner, subject.hypothesis.metric
    opening = f"Scenario {subject.scenario}, {'held-out' if pair.recorded else 'design'} seed {run.seed}"
    opening += f" ({run.case})" if run.case else ""
    opening += f", the worst for {' against '.join(subject.arms)} by {metric}" if is_worst else ""

    def told(results: Mapping[str, Result]) -> Explanation:
        summary = f"{opening}: {' and '.join(_outcomes(results, metric, unit_of(source.round, metric)))}."
        warnings = tuple(
            f"This is not the run on record: {arm} {differs}."
            for arm, result in (results.items() if pair.recorded else ())
            if (differs := difference(pair.recorded[result.run_id], result, runner.compared))
        )
        return Explanation(seed=run.seed, held_out=bool(pair.recorded), summary=summary, warnings=warnings)

    if isinstance(runner, EngineRunner):
        runner.discard_bytecode()
        traced = {arm: runner.trace(each) for arm, each in pair.runs.items()}
        flows = {arm: flow_figures(trace) for arm, (trace, _) in traced.items()}
        return _with_files(told({arm: result for arm, (_, result) in traced.items()}), source, subject, flows)
    shown = runner.replay(run)
    folder = folder_of(pair.recorded[run.run_id].outputs) if pair.recorded else None
    found = replace(told({run.arm: shown.result}), outputs=source.path.parent / folder if folder else None)
    return replace(found, command=shown.command, stdout=shown.stdout, stderr=shown.stderr)


def _subject(source: Source, scenario: str, arm: str, hypothesis: str | None) -> Subject:
    def check(what: str, name: str, known: Collection[str]) -> None:
        if name not in known:
            raise InputError(f"{source.path}: there is no {what} {name!r}; {suggestion(name, known)}")

    round = source.round
    check("scenario", scenario, round.scenarios)
    check("arm", arm, round.arms)
    if hypothesis is not None:
        check("hypothesis", hypothesis, [each.id for each in round.hypotheses])
    return Subject.of(round, scenario, arm, [h for h in round.hypotheses if hypothesis in (None, h.id)])


def _held_out(
    source: Source, study: Study, subject: Subject, seed: int | None, cleanup: ExitStack
) -> _Pair | None:
    """None where a design seed is meant: one was asked for, or no held-out pair has been run yet."""
    frozen = study.registration_for(source)
    if seed in source.round.seeds.design:
        return None
    attempt = study.attempt(frozen) if frozen else None
    if seed is not None and not (attempt and seed in attempt.registration.seeds.get(subject.scenario, ())):
        why = f"the latest freeze does not hold it out for {subject.scenario}"
        cause = f"seed {seed} is not a design seed, and {why if frozen else 'nothing is frozen'}"
        raise source.error(("seeds",), f"{cause}; to look at it, add it to `design`")
    if attempt is None or (seed is None and not attempt.results):
        return None
    matching = study.frozen_round(source)
    if seed is None:
        seed = subject.worst_seed(attempt.registration.spec, attempt.plan, attempt.results)
    if seed is None:
        return None
    runs = _runs(source, subject, attempt.plan, seed)
    for run in runs.values():
        if run.run_id not in attempt.results:
            raise InputError(
                f"{source.path}: held-out seed {seed} has not been run for {run.arm} yet, and nothing may "
                "show it before the record does; use `heldout run` first, or a design seed"
            )
    return _Pair(cleanup.enter_context(as_frozen(matching)).runner, runs, attempt.results)


def _design(
    source: Source, study: Study, subject: Subject, seed: int | None, options: RunOptions, cleanup: ExitStack
) -> _Pair:
    round = source.round
    if not round.seeds.design:
        cause = "until held-out seeds have been run, `explain` needs design seeds, as in `design: 1-3`"
        raise source.error(("seeds",), cause)
    study.check_design_seeds(source)
    plan = [run for run in design_plan(round) if run.scenario == subject.scenario]
    seeds = {run.seed for run in plan}
    if not seeds or seed not in (None, *seeds):
        cause = f"the pool of {subject.scenario} has design items for only {len(seeds):,} of these seeds"
        raise source.error(("seeds", "design"), cause)
    ready = cleanup.enter_context(from_folder(source))
    runner = ready.runner
    if seed is None:
        pilot = latest_pilot(study, ready)
        if pilot is None or {run.seed for run in subject.runs(pilot[0])} != seeds:
            runs, log = subject.runs(plan), MemoryLog()
            execute(runner, runs, log, options)
            pilot = runs, log.results
        seed = subject.worst_seed(round, *pilot)
    return _Pair(runner, _runs(source, subject, plan, seed), {})


def _runs(source: Source, subject: Subject, plan: Sequence[Run], seed: int | None) -> dict[str, Run]:
    runs = {run.arm: run for run in subject.runs(plan) if run.seed == seed}
    return {arm: runs[arm] for arm in (subject.arms if traits_of(source.round).traceable else (subject.arm,))}


def _with_files(
    told: Explanation, source: Source, subject: Subject, flows: Mapping[str, FlowFigures]
) -> Explanation:
    stem = f"round{source.round.round}_{_file_word(subject.scenario)}_{_file_word(subject.arm)}_{told.seed}"
    title = f"Round {source.round.round}: the slowest flow of {subject.arm}"
    texts = trace_files(stem, title, [told.summary, *told.warnings], flows)
    files = {source.path.parent / "explain" / name: text for name, text in texts.items()}
    for path, text in files.items():
        replace_file(path, text)
    return replace(told, flows={arm: flow_sentences(flow) for arm, flow in flows.items()}, files=tuple(files))


def _outcomes(results: Mapping[str, Result], metric: str, unit: str) -> Iterator[str]:
    values = {arm: value for arm in results if (value := results[arm].metrics.get(metric)) is not None}
    figures = dict(zip(values, apart(*values.values()), strict=True))
    for arm, result in results.items():
        gave = f"{metric} = {with_unit(figures[arm], unit)}" if arm in figures else f"no {metric}"
        cause = (result.error or "").partition("\n")[0]  # the output shows the rest
        yield f"{arm} gave {gave}{f' ({cause})' if cause else ''}"


def _file_word(name: str) -> str:
    """The name itself if it is safe in any file system and link, else a short hash of it."""
    return name if _PLAIN_NAME.fullmatch(name) else hashlib.sha256(name.encode()).hexdigest()[:8]
