"""The JSON report. These classes are its schema; later releases may add keys but never change one."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import GenerateJsonSchema

from heldout_prereg.spec.schema import CriterionKind, Hypothesis, Round
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.model.parts import Files
from heldout_reports.sections import cautions
from heldout_reports.sections.findings import findings_of
from heldout_reports.sections.sentences import criterion_sentence
from heldout_validation.judging import JudgedHypothesis, Reason, Verdict


class _Model(BaseModel):
    # Fields take their values from the attributes of the same name on the judged round and the record.
    model_config = ConfigDict(
        from_attributes=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class PairReport(_Model):
    """Both arms on one seed. A value is null where its run has no finite result."""

    seed: int
    baseline: float | None
    candidate: float | None
    change: float | None


class ArmReport(_Model):
    """One arm's metric over a scenario's seeds. The figures are null unless every seed has a result."""

    arm: str
    mean: float | None
    median: float | None


class ScenarioReport(_Model):
    """One hypothesis in one scenario. Changes are in percent under a relative margin, else differences."""

    scenario: str
    verdict: Verdict | None = None
    reason: Reason | None = None
    detail: str | None = None
    n: int
    """Planned pairs."""
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    """Always at `level`, and never adjusted."""
    level: float
    p_value: float | None = None
    worst: float | None = None
    """The change of the pair that is worst for the candidate."""
    wins: int = 0
    ties: int = 0
    losses: int = 0
    all_tied: bool = False
    seeds_needed: int | None = None
    """If inconclusive: the seeds that a new round would need for 80% power."""
    unseen_percent: float | None = None
    """If `worst_seed` passed: the share of bad seeds that n clean ones allow, at 95% confidence."""
    worst_pair: PairReport | None = None
    baseline: ArmReport | None = None
    candidate: ArmReport | None = None
    references: list[ArmReport] = []
    pairs: list[PairReport] = []
    """In the plan's order."""


class CriterionReport(_Model):
    kind: CriterionKind
    margin: float
    relative: bool
    """Whether the margin and all changes are in percent of the baseline."""
    test: str
    summary: Literal["mean", "median"]
    sentence: str


class HypothesisReport(_Model):
    id: str
    claim: str
    verdict: Verdict | None
    reason: Reason | None
    detail: str | None
    baseline: str
    candidate: str
    metric: str
    better: Literal["lower", "higher"]
    criterion: CriterionReport
    p_value: float | None
    """The largest of the scenarios'."""
    adjusted_p: float | None
    """Under `correction: holm` only."""
    seeds_needed: int | None
    """If inconclusive: seeds per scenario for 80% power in all scenarios together."""
    scenarios: list[ScenarioReport]


class PinReport(_Model):
    path: str
    sha256: str


class ChangeReport(_Model):
    """A field or pinned file that an amendment changed. Null stands for absent."""

    field: str
    before: str | None
    after: str | None


class AnchorReport(_Model):
    """What git shows, with the first commit that holds the registration."""

    state: Literal["no_repository", "uncommitted", "before_results", "not_before_results"]
    commit: str | None
    time: str | None


class AttemptReport(_Model):
    """One freeze of a round."""

    round: int
    attempt: int
    digest: str
    verdict: Verdict | None
    """Null before the first run, like every other verdict."""
    title: str
    frozen: str
    """The time of the freeze, in UTC."""
    seal: str | None
    """The hash of the ledger line that ended the attempt; null while runs are missing."""
    amend_reason: str | None
    changes: list[ChangeReport]
    verdicts: dict[str, Verdict]
    """By hypothesis."""


class Report(AttemptReport):
    """A round of a heldout study, at its latest attempt. Numbers are unrounded."""

    format: Literal[1] = 1
    aim: str | None
    alpha: float
    correction: Literal["none", "holm"]
    pins: list[PinReport]
    anchor: AnchorReport
    witnessed: bool
    """False where the runs were made elsewhere and imported."""
    pilots: int
    seed_count: int
    """Held-out seeds, summed over the scenarios."""
    run_count: int
    missing_runs: int
    retries: dict[str, int]
    """By arm: starts beyond each run's first."""
    warnings: list[str]
    """The sentences below the headline. Their wording may change."""
    limits: list[str]
    """The author's."""
    visible_limits: list[str]
    """Those that follow from the record. Their wording may change."""
    notes: str | None
    earlier_rounds: list[AttemptReport]
    earlier_attempts: list[AttemptReport]
    hypotheses: list[HypothesisReport] = Field(min_length=1)


def report_schema() -> dict[str, Any]:
    """The JSON Schema of the JSON report."""
    return {"$schema": GenerateJsonSchema.schema_dialect, **Report.model_json_schema(mode="serialization")}


def write(report: ReportInput, files: Files, template_dir: Path | None) -> str:
    return json.dumps(json_form(report), indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def json_form(report: ReportInput) -> dict[str, Any]:
    """The report as plain lists, dicts, strings and numbers."""
    attempt = report.current.attempt
    round = attempt.registration.spec
    judged = {finding.judged.id: finding.judged for finding in findings_of(report.current)}
    form = Report.model_validate(
        {
            **_attempt(report.current),
            "aim": round.aim,
            "alpha": round.alpha,
            "correction": round.correction,
            "pins": attempt.registration.pins,
            "anchor": report.anchor,
            "witnessed": cautions.witnessed(attempt),
            "pilots": report.pilots,
            "seed_count": sum(map(round.seed_count, round.scenarios)),
            "run_count": len(attempt.plan),
            "missing_runs": len(attempt.missing),
            "retries": cautions.retries(attempt),
            "warnings": cautions.warnings(report),
            "limits": round.limits,
            "visible_limits": cautions.visible_limits(report),
            "notes": "\n".join(report.notes.splitlines()) if report.notes and judged else None,
            "earlier_rounds": map(_attempt, report.earlier_rounds),
            "earlier_attempts": map(_attempt, report.earlier_attempts),
            "hypotheses": [_hypothesis(round, h, judged.get(h.id)) for h in round.hypotheses],
        }
    )
    return {"format": form.format} | form.model_dump(mode="json")


def _attempt(entry: JudgedAttempt) -> dict[str, object]:
    registration, seal = entry.attempt.registration, entry.attempt.seal
    return {
        "round": registration.number,
        "attempt": registration.attempt,
        "digest": registration.digest,
        "verdict": entry.verdicts and entry.verdicts.verdict,
        "title": registration.spec.title,
        "frozen": registration.time,
        "seal": seal and seal.hash,
        "amend_reason": registration.amend_reason,
        "changes": registration.changes,
        "verdicts": {finding.judged.id: finding.judged.verdict for finding in findings_of(entry)},
    }


def _hypothesis(round: Round, hypothesis: Hypothesis, judged: JudgedHypothesis | None) -> dict[str, object]:
    criterion = hypothesis.criterion
    planned = (
        ScenarioReport(scenario=name, n=round.seed_count(name), level=1 - 2 * round.alpha)
        for name in round.scenarios_of(hypothesis)
    )
    outcome = ("verdict", "reason", "detail", "p_value", "adjusted_p", "seeds_needed")
    return {
        **hypothesis.model_dump(include={"id", "claim", "candidate", "metric", "better"}),
        **{key: judged and getattr(judged, key) for key in outcome},
        "baseline": round.baseline_of(hypothesis),
        "criterion": CriterionReport(
            kind=criterion.kind,
            margin=criterion.margin.value,
            relative=criterion.margin.relative,
            test=criterion.test,
            summary=criterion.summary,
            sentence=criterion_sentence(round, hypothesis),
        ),
        "scenarios": judged.scenarios if judged else planned,
    }
