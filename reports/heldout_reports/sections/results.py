"""The results of a report, ready for its templates: tables and captions per hypothesis."""

from collections.abc import Iterator, Sequence

from heldout_prereg.wording import listing
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.model.parts import Files, Prose, Table
from heldout_reports.model.scale import MISSING
from heldout_reports.numbers import apart, exact, level_text, number, probability, with_spreads
from heldout_reports.sections import figures, metrics
from heldout_reports.sections.findings import Estimate, Finding, seeds_text, short_detail, verdict_text
from heldout_reports.sections.outcome import outcome
from heldout_reports.sections.sentences import shared, unit_noun
from heldout_validation.judging import ArmSummary, JudgedScenario, words_of


def result_section(place: int, finding: Finding, files: Files) -> dict[str, object]:
    """What the report shows of the hypothesis at that place in the file."""
    return {
        "id": finding.judged.id,
        "claim": finding.claim,
        "verdict": finding.verdict,
        "metric": finding.judged.metric,
        "decision": " ".join(_decision_sentences(finding)),
        "summary": _summary(finding),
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
    columns = list(rows[-1][1])
    return Table(
        ["Scenario", *columns],
        [[name, *(cells.get(column, MISSING) for column in columns)] for name, cells in rows],
        text_columns=2,
    )


def _cells(finding: Finding, row: Estimate, *, brief: bool) -> dict[str, str]:
    scale = finding.scale
    # The verdict and its figures come first, since a phone shows only the left of a table.
    cells = {"Verdict": verdict_text(row)}
    if finding.per_seed:
        cells[metrics.heading("Worst pair", scale.unit)] = scale.figure(row.worst)
    cells[metrics.heading(scale.title, scale.unit)] = scale.figure(row.estimate)
    cells[finding.interval_label] = finding.interval(row)
    if scale.kind == "value":
        cells["Monte Carlo SE"] = number(row.standard_error, 2) if row.standard_error else MISSING
    if finding.by_interval:
        cells["p"] = p_cell(row.p_value, (1 - row.level) / 2)
    cells |= _arm_cells(finding, row, brief=brief)
    cells[f"{finding.noun.title()}s"] = seeds_text(row)
    if finding.paired and not brief:
        counted = row.wins + row.ties + row.losses
        cells["Wins/ties/losses"] = f"{row.wins:,}/{row.ties:,}/{row.losses:,}" if counted else MISSING
    return cells


def _arm_cells(finding: Finding, row: Estimate, *, brief: bool) -> dict[str, str]:
    roles = (
        [(row.baseline, "baseline"), (row.candidate, "candidate")]
        if row.baseline
        else [(row.candidate, "tested")]
    )
    roles += [] if brief else [(arm, "reference") for arm in row.references]
    titles = [metrics.heading(f"{arm.arm} ({role})", finding.unit) for arm, role in roles]
    arms = [arm for arm, _ in roles]
    if finding.is_binary and isinstance(row, JudgedScenario):  # an average is no count over all seeds
        return dict(zip(titles, _rate_cells(arms, row.n), strict=True))
    return dict(zip(titles, summary_cells(arms, median=finding.shows_median(row)), strict=True))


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
            _decision(row) if look is row.looks[-1] and look.n == row.n else "go on",
            f"{look.n:,}",
            scale.figure(look.estimate),
            scale.interval(look.interval),
            level_text(look.level),
            p_cell(look.p_value, (1 - look.level) / 2),
            number((1 - look.level) / 2, 2),
        ]
        for name, row in finding.rows
        if row.verdict
        for look in row.looks
    ]
    header = [
        "Scenario",
        "Decision",
        f"{finding.noun.title()}s",
        metrics.heading(scale.title, scale.unit),
    ]
    header += ["Interval", "Nominal level", "p", "Limit of p"]
    return Table(header, rows, text_columns=2) if rows else None


def _decision(row: Estimate) -> str:
    return "stopped for futility" if row.futile else verdict_text(row)


def _decision_sentences(finding: Finding) -> Iterator[str]:
    """How the claim's verdict follows from its table's, where that is not plain."""
    judged, tested = finding.judged, finding.tested
    if 0 < (met := sum(row.verdict == "PASS" for row in tested)) < len(tested):
        yield f"The criterion was met in {met:,} of {len(tested):,} scenarios."
    if judged.adjusted_p is not None:
        adjusted, alpha = probability(judged.adjusted_p, finding.round.alpha), exact(finding.round.alpha)
        yield f"Holm's adjusted p-value is {adjusted}; a pass needs {alpha} or less."


def caption(finding: Finding) -> str:
    """How to read the hypothesis's brief table, where it stands alone."""
    return " ".join([_summary(finding), *(text for column, text in _reading(finding) if column != "Wins")])


def _summary(finding: Finding) -> str:
    metric = metrics.heading(finding.judged.metric, finding.unit and f"in {finding.unit}")
    better = f"; {finding.hypothesis.better} is better" if finding.paired else ""
    return " ".join([*_decision_sentences(finding), f"Metric: {metric}{better}."])


def reading(findings: Sequence[Finding]) -> Table:
    """How to read all the tables, with each sentence once."""
    meanings = shared({finding.judged.id: _reading(finding) for finding in findings})
    rows = [[column, listing(ids, len(ids)), sentence] for (column, sentence), ids in meanings.items()]
    return Table(["Column", "Claims", "Meaning"], sorted(rows), text_columns=3)


def _reading(finding: Finding) -> Iterator[tuple[str, str]]:
    """Sentences, each with the column that it explains."""
    words, round, title = finding.words, finding.round, finding.scale.title
    summary = f"{words.arm_summary} ± standard deviation over {finding.noun}s"
    yield "Arms", f"An arm's column gives {'its rate, with the count' if finding.is_binary else summary}."
    if finding.paired:
        better = f"the candidate's value is {finding.hypothesis.better}, by any amount"
        yield "Wins", f"A pair is both arms on one {finding.noun}. It is a win if {better}."
    if finding.judged.across:
        yield "Verdict", "Only the average is judged. It weighs scenarios equally, and gives each arm's mean."
    if words.decided_by == "estimate":
        yield title, f"The arms' {words.arm_summary}s alone decide. The interval is of the mean change."
        return
    estimate = "change" if finding.scale.kind == "change" else "estimate"
    verb = "comes from" if estimate == "change" and finding.scale.relative else "is"  # −20% is no ratio
    # The rules may take one scenario's outcomes for binary, and not another's.
    methods = shared({name: [row.method] for name, row in finding.rows if row.verdict})
    for method, names in methods.items():
        own = words_of(round, finding.hypothesis, method)
        where = f", in {listing(names)}" if len(methods) > 1 else ""
        yield title, f"The {estimate} {verb} {own.estimate_name}, with its {own.interval_name}{where}."
    if finding.per_seed:
        yield "Verdict", "Only the worst pair decides."
        return
    if finding.scale.kind == "value":
        yield "SE", "The Monte Carlo standard error (SE) says how much the estimate varies with the seeds."
    # A bare p is read as a test of "no change", which for `within` is the opposite of this one.
    needed = f"a pass needs {exact(round.alpha)} or less"
    if any(row.looks for row in finding.tested):
        needed = "it is the deciding look's, and must be within that look's limit"
    elif finding.judged.adjusted_p is not None:
        needed = "like the scenarios' verdicts, it is shown before Holm's correction"
    yield "p", f"A small p (one-sided, against the margin) is evidence that the criterion is met; {needed}."
    if any(row.repeated_level for row in finding.tested):
        yield "Interval", "The first look to settle a claim decides. A repeated interval holds at any look."
        if round.seeds.futility:
            yield (
                "Verdict",
                "From a quarter of the seeds on, an estimate short of the margin ends a claim.",
            )


def _remarks(finding: Finding) -> Iterator[str]:
    """What neither the figures nor the claim's outcome explain."""
    told, remarks = outcome(finding), dict[str, list[str]]()
    for name, row in finding.rows:
        own = remarks.setdefault(name, [])
        if row.detail and (len(finding.rows) > 1 or short_detail(row.detail) not in told):
            own.append(short_detail(row.detail))
        references = row.references if isinstance(row, JudgedScenario) else ()
        if blank := [arm.arm for arm in references if arm.mean is None]:
            own.append(f"Some runs of {listing(blank)} have no usable result. No verdict here needs them.")
    yield from (Prose(f"{listing(names)}: {remark}") for remark, names in shared(remarks).items())


def described_section(entry: JudgedAttempt) -> list[dict[str, object]]:
    """A table for each declared metric, of the scenarios in which no hypothesis judges it."""
    round = entry.round
    rows: dict[str, list[list[str]]] = {}
    for found in entry.verdicts.descriptions if entry.verdicts else ():
        by_arm = {arm.arm: arm for arm in found.arms}
        arms = [by_arm[arm] for arm in round.arms]
        cells = _rate_cells(arms, found.n) if round.metric(found.metric).is_binary else summary_cells(arms)
        rows.setdefault(found.metric, []).append([found.scenario, *cells, f"{found.n:,}"])
    return [
        {
            "title": metrics.opening(round, metric, metrics.full_name(round, metric, unit=True)),
            "table": Table(["Scenario", *round.arms, f"{unit_noun(round).title()}s"], rows[metric]),
        }
        for metric in rows
    ]
