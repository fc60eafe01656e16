"""Reading a hypothesis file and checking it, before a freeze."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heldout._api import trial_memory
from heldout._api.rounds import JudgingStudy, StrPath
from heldout_prereg import git
from heldout_prereg.errors import InputError
from heldout_prereg.notices import Fact, Notice, notices, warning_texts
from heldout_prereg.plan.cases import find_spent, spent_facts
from heldout_prereg.plan.pools import with_items
from heldout_prereg.plan.seeds import make_plan
from heldout_prereg.record.changes import changes_since
from heldout_prereg.record.reading.attempts import runs_made
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.study import Study
from heldout_reports import criterion_sentence
from heldout_validation.execution import DEFAULT_WAIT_S, RunOptions, Slots, probe
from heldout_validation.judging import TESTS, check_criteria, criteria_facts
from heldout_validation.preparation import Prepared, folder_differences, from_folder
from heldout_validation.runners import settings_schemas
from heldout_validation.runners.named_files import Trial


@dataclass(frozen=True)
class Checked:
    """What a freeze of the file would register.

    Attributes:
        round: The file's content.
        runs: The planned runs. Looks may leave some of them out.
        criteria: What each hypothesis needs in order to pass, as a sentence, by id.
        pinned: The files that a freeze would pin.
        warnings: The texts of the warnings among `notices`.
        notices: What is allowed but may not be meant, and what is worth knowing.
        sizes: The bytes of each pinned file.
        unpinned: What runs see of the study's folder, though it is not pinned.
        commits: The hash that each arm's `commit` stands for now.
    """

    round: Round
    runs: int
    criteria: Mapping[str, str]
    pinned: tuple[str, ...]
    warnings: tuple[str, ...]
    notices: tuple[Notice, ...] = ()
    sizes: Mapping[str, int] = field(default_factory=dict, repr=False)
    unpinned: tuple[str, ...] = ()
    commits: Mapping[str, str] = field(default_factory=dict)


def load(file: StrPath) -> Source:
    """Read and validate a hypothesis file. This runs none of the study's code; `check` does.

    Raises:
        InputError: With the line and the cause, also for a claim that has no sound method or could not pass.
    """
    source = with_items(read_source(file))
    check_criteria(source)
    return source


def check(file: StrPath, *, wait: float = DEFAULT_WAIT_S, slots: Slots | None = None) -> Checked:
    """Validate everything, the runner's parameters included, and try the runner on a few design seeds.

    Args:
        file: The hypothesis file. Nothing is recorded.
        wait: How many seconds the trial runs may take.
        slots: As for `run`.

    Raises:
        InputError: For whatever `freeze` would refuse in the file or in the code that it names.
        IntegrityError: If the study's record is damaged.

    Example:
        >>> checked = heldout.check("round1.yaml")
        >>> print(checked.runs, checked.criteria["H1"], checked.warnings)
    """
    source, options = load(file), RunOptions(slots=slots)
    if not wait > 0:
        raise InputError(f"the time to wait must be more than 0 seconds, not {wait}")
    round, study = source.round, JudgingStudy(source.folder)
    with from_folder(source) as ready:
        runner, code = ready.runner, ready.code
        study.check_may_try(source)
        sizes = {name: path.stat().st_size for name, path in code.pins.entries() if name in code.pins.hashes}
        trial = Trial(code.pins)
        tried = probe(runner, round, options, wait)
        trial_memory.remember(ready, wait, tried)
        facts = [*source.facts, *criteria_facts(round), *runner.facts, *tried]
        facts += trial.facts(runner.files_now(), tidy=True)
        facts += ready.lacking(str(fact.figures["error"]) for fact in tried if fact.code == "trial-failed")
        found = notices([*facts, *ignored_pins(ready), *_against_freeze(study, ready)])
    return Checked(
        round=round,
        runs=round.run_count,
        criteria={hypothesis.id: criterion_sentence(round, hypothesis) for hypothesis in round.hypotheses},
        pinned=tuple(code.pins.hashes),
        warnings=warning_texts(found),
        notices=found,
        sizes=sizes,
        unpinned=code.unpinned,
        commits=code.commits,
    )


def ignored_pins(ready: Prepared) -> list[Fact]:
    """A folder or a glob in `files` may take in a secret that the author keeps out of git."""
    study = ready.code.study
    paths = {name: Path(os.path.normpath(study / name)) for name in ready.code.pins.hashes}
    own = study / ready.source.path.name  # if this is ignored too, the rules are not about this study
    with suppress(git.GitFailed):
        if own not in (ignored := git.ignored_near(study, [own, *paths.values()])):
            return [Fact("ignored-files-pinned", name) for name, path in paths.items() if path in ignored]
    return []


def _against_freeze(study: Study, ready: Prepared) -> list[Fact]:
    source = ready.source
    if (frozen := study.registration_for(source)) is None:
        return _items_run_before(study, source.round)
    needs_no_files = ready.code.is_copy or study.pins_match(frozen)
    refused = changes_since(
        frozen, source.round, frozen.pin_hashes if needs_no_files else ready.code.pins.hashes
    )
    changed, new = folder_differences(source, frozen)
    facts = [Fact("differs-from-freeze", str(each)) for each in refused]
    return facts + [Fact("folder-differs", name) for name in (*changed, *new)]


def _items_run_before(study: Study, round: Round) -> list[Fact]:
    """What a freeze would warn of, when it could no longer be taken back. Any seeds will do to count them."""
    spent, facts = find_spent(round, runs_made(study.record))
    seeds = {name: range(round.seed_count(name)) for name in spent}
    plan = make_plan(round, "", seeds, spent, unspent_first=round.seeds.source in (None, "local"))
    return [*spent_facts(plan), *facts]


def schema() -> dict[str, Any]:
    """The JSON Schema of the hypothesis file."""
    result = Round.model_json_schema()
    runner = result["properties"]["runner"]
    runner.pop("additionalProperties")
    runner["oneOf"] = list(settings_schemas().values())
    result["$defs"]["Criterion"]["properties"]["test"]["enum"] = list(TESTS)
    result["title"] = "heldout hypothesis file"
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **result}
