"""The results of a report, ready for its templates: tables and captions per hypothesis."""

from collections.abc import Iterator, Sequence

from heldout_prereg.wording import listing
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.model.parts import Files, Table
from heldout_reports.model.scale import MISSING
from heldout_reports.numbers import apart, exact, level_text, number, probability, with_spreads
from heldout_reports.sections import figures, metrics
from heldout_reports.sections.findings import Finding, new_round, seeds_text, short_detail, verdict_text
from heldout_reports.sections.limits import unseen_allowance
from heldout_reports.sections.sentences import full_stop
from heldout_validation.judging import ArmSummary, Comparison, JudgedScenario

_REASONS = {
    "refuted": "The claim is refuted.",
    "inconclusive": "The result is inconclusive: the claim is neither shown nor refuted.",
    "no_result": "A run ended with no usable result, and no seed may be dropped.",
}


def result_section(place: int, finding: Finding, files: Files) -> dict[str, object]:
    """What the report shows of the hypothesis at that place in the file."""
    return {
        "id": finding.judged.id,
        "claim": full_stop(finding.hypothesis.claim),
        "verdict": finding.judged.verdict,
        "summary": " ".join(_summary(finding)),
        "sweeps": files.add_figures(f"sweep-{place}", figures.sweeps(finding)),
        "figures": files.add_figures(f"change-{place}", figures.estimates(finding)),
        "table": result_table(finding),
        "caption": caption(finding),
        "looks": _looks_table(finding),
        "remarks": list(_remarks(finding)),
    }


def result_table(finding: Finding, *, brief: bool = False) -> Table:
    """A row per scenario. `brief` leaves out reference arms, wins and losses, to fit a paper."""
    rows = [(name, _cells(finding, row, brief=brief)) for name, row in finding.rows]
    columns = list(rows[-1][1])  # a scenario has every column, while an average has no arms
    return Table(
        ["Scenario", *columns],
        [[name, *(cells.get(column, MISSING) for column in columns)] for name, cells in rows],
        text_columns=2,
    )


def _cells(finding: Finding, row: Comparison, *, brief: bool) -> dict[str, str]:
    scale = finding.scale
    # The verdict and its figures come first, since a phone shows only the left of a table.
    cells = {"Verdict": verdict_text(row)}
    if finding.per_seed:
        cells[metrics.heading("Worst pair", scale.unit)] = scale.figure(row.worst)
    cells[metrics.heading(scale.title, scale.unit)] = scale.figure(row.estimate)
    cells[finding.interval_label] = finding.interval(row)
    if scale.kind == "value":
        cells["Monte Carlo SE"] = MISSING if row.standard_error is None else number(row.standard_error, 2)
    if finding.by_interval:
        cells["p"] = p_cell(row.p_value, (1 - row.level) / 2)
    if isinstance(row, JudgedScenario):
        cells |= _arm_cells(finding, row, brief=brief)
    cells["Seeds"] = seeds_text(row)
    if finding.paired and not brief:
        counted = row.wins + row.ties + row.losses
        cells["Wins/ties/losses"] = f"{row.wins:,}/{row.ties:,}/{row.losses:,}" if counted else MISSING
    return cells


def _arm_cells(finding: Finding, scenario: JudgedScenario, *, brief: bool) -> dict[str, str]:
    roles = [(scenario.candidate, "tested")]
    if scenario.baseline:
        roles = [(scenario.baseline, "baseline"), (scenario.candidate, "candidate")]
    roles += [] if brief else [(arm, "reference") for arm in scenario.references]
    titles = [metrics.heading(f"{arm.arm} ({role})", finding.unit) for arm, role in roles]
    arms = [arm for arm, _ in roles]
    if finding.round.metric(finding.judged.metric).is_binary:
        cells = _rate_cells(arms, scenario.n)
    else:
        cells = summary_cells(arms, median=finding.words.arm_summary == "median")
    return dict(zip(titles, cells, strict=True))


def _rate_cells(arms: Sequence[ArmSummary], seeds: int) -> list[str]:
    """`0.925 (37/40)`. The standard deviation of zeros and ones would only repeat their rate."""
    rates = value_cells(*(arm.mean for arm in arms))
    return [
        rate if arm.mean is None else f"{rate} ({exact(arm.mean * seeds)}/{seeds:,})"
        for arm, rate in zip(arms, rates, strict=True)
    ]


def summary_cells(arms: Sequence[ArmSummary], *, median: bool = False) -> list[str]:
    """Arms that stand side by side, each with its standard deviation: `2,455 ± 31`."""
    found = [(arm.median if median else arm.mean, arm.spread) for arm in arms]
    whole = [(centre, spread) for centre, spread in found if centre is not None and spread is not None]
    if not whole:
        return value_cells(*(centre for centre, _ in found))
    texts = iter(with_spreads(*zip(*whole, strict=True)))
    return [MISSING if None in each else next(texts) for each in found]


def value_cells(*values: float | None) -> list[str]:
    """Metric values that stand side by side."""
    texts = iter(apart(*(value for value in values if value is not None)))
    return [MISSING if value is None else next(texts) for value in values]


def p_cell(value: float | None, alpha: float) -> str:
    if value is None:
        return MISSING
    return probability(value, float(f"{alpha:.6g}")).replace("below ", "< ").replace("above ", "> ")


def _looks_table(finding: Finding) -> Table | None:
    scale = finding.scale
    rows = [
        [
            name,
            verdict_text(row) if look is row.looks[-1] and look.n == row.n else "go on",
            f"{look.n:,}",
            scale.figure(look.estimate),
            scale.interval(look.interval),
            level_text(look.level),
        ]
        for name, row in finding.rows
        if row.verdict
        for look in row.looks
    ]
    header = ["Scenario", "Decision", "Seeds", metrics.heading(scale.title, scale.unit), "Interval", "Level"]
    return Table(header, rows, text_columns=2) if rows else None


def _summary(finding: Finding) -> Iterator[str]:
    judged, alpha, tested = finding.judged, finding.round.alpha, finding.tested
    if judged.reason == "refuted" and finding.words.decided_by == "estimate":
        yield "The estimate is past the margin, which refutes the claim under the point rule."
    elif judged.reason:
        yield _REASONS[judged.reason]
    passed = sum(row.verdict == "PASS" for row in tested)
    met = "Before the correction, the criterion" if judged.adjusted_p is not None else "The criterion"
    if len(tested) > 1:
        yield f"{met} was met in {passed:,} of {len(tested):,} scenarios."
    elif passed:
        yield f"{met} was met."
    if judged.across:
        yield "Only the average is judged, with equal weight on each scenario. Single scenarios may differ."
    if judged.verdict == "INCOMPLETE":
        yield "The verdict waits for runs that have no result yet."
    if judged.adjusted_p is not None:
        adjusted = probability(judged.adjusted_p, alpha)
        yield f"Holm's adjusted p-value is {adjusted}; a pass needs {exact(alpha)} or less."
    if judged.detail:
        yield short_detail(judged.detail)


def caption(finding: Finding) -> str:
    """How to read the hypothesis's table."""
    return " ".join(_caption(finding))


def _caption(finding: Finding) -> Iterator[str]:
    hypothesis, words, round = finding.hypothesis, finding.words, finding.round
    metric = metrics.full_name(round, hypothesis.metric, unit=True)
    better = f"; {hypothesis.better} is better" if finding.paired else ""
    summary = f"as {words.arm_summary} ± standard deviation over seeds"
    if round.metric(hypothesis.metric).is_binary:
        summary = "with its count of seeds"
    yield f"An arm's column gives {metric} {summary}{better}."
    if words.decided_by == "estimate":
        yield f"The arms' {words.arm_summary}s alone decide. This point rule has no error control."
        yield f"The {words.interval_name} is added for information."
        return
    estimate = "change" if finding.scale.kind == "change" else "estimate"
    verb = "comes from" if estimate == "change" and finding.scale.relative else "is"  # −20% is no ratio
    yield f"The {estimate} {verb} {words.estimate_name}, with its {words.interval_name}."
    if finding.per_seed:
        yield "Only the worst pair decides."
        return
    if not finding.one_level:
        yield "Each interval has the level in brackets."
    if finding.scale.kind == "value":
        yield "The Monte Carlo standard error (SE) says how much the estimate would vary with other seeds."
    # A bare p is read as a test of "no change", which for `within` is the opposite of this one.
    needed = f"a pass needs {exact(round.alpha)} or less"
    if any(row.looks for row in finding.tested):
        level = finding.tested[0].level
        needed = f"at the {level_text(level)} level, a pass needs about {number((1 - level) / 2, 2)} or less"
    elif finding.judged.adjusted_p is not None:
        needed = "it is shown before Holm's correction"
    yield f"A small p (one-sided, against the margin) is evidence that the criterion is met; {needed}."


def _remarks(finding: Finding) -> Iterator[str]:
    """What the figures alone do not explain. Scenarios with the same remark share a line."""
    places: dict[str, list[str]] = {}
    for name, row in finding.rows:
        remarks = [short_detail(row.detail)] if row.detail else []
        if row.seeds_needed:
            remarks.append(new_round(row.seeds_needed, "for 80% power"))
        if row.all_tied:
            remarks.append("Every pair is tied.")
        references = row.references if isinstance(row, JudgedScenario) else ()
        if blank := [arm.arm for arm in references if arm.mean is None]:
            remarks.append(
                f"Some runs of {listing(blank)} have no usable result. No verdict here needs them."
            )
        if remarks:
            places.setdefault(" ".join(remarks), []).append(name)
    for remark, names in places.items():
        yield f"{listing(names)}: {remark}"
    if allowance := unseen_allowance(finding):
        yield allowance


def described_section(entry: JudgedAttempt) -> list[dict[str, object]]:
    """A table for each declared metric, of the scenarios in which no hypothesis judges it."""
    round = entry.attempt.registration.spec
    rows: dict[str, list[list[str]]] = {}
    for found in entry.verdicts.descriptions if entry.verdicts else ():
        by_arm = {arm.arm: arm for arm in found.arms}
        arms = [by_arm[arm] for arm in round.arms]
        cells = _rate_cells(arms, found.n) if round.metric(found.metric).is_binary else summary_cells(arms)
        rows.setdefault(found.metric, []).append([found.scenario, *cells, f"{found.n:,}"])
    return [
        {
            "title": metrics.opening(round, metric, metrics.full_name(round, metric, unit=True)),
            "table": Table(["Scenario", *round.arms, "Seeds"], rows[metric]),
        }
        for metric in rows
    ]
