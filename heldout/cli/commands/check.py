"""`heldout check`."""

import heldout
from heldout.cli.options import File
from heldout.cli.output import say, show_fields, warn
from heldout_prereg.wording import abridged, count

_MAX_LISTED = 12


def check(file: File) -> None:
    """Validate a hypothesis file and print its plan."""
    checked = heldout.check(file)
    round = checked.round
    most = "at most " if round.seeds.looks else ""
    arms = [f"{arm} (baseline)" if arm == round.baseline else arm for arm in round.arms]
    scenarios = [f"{name} ({count(round.seed_count(name), 'seed')})" for name in round.scenarios]
    held_out = count(checked.runs // len(arms), "held-out seed")
    say(f"Round {round.round}: {round.title}")
    show_fields(
        [
            ("runner", str(round.runner["kind"])),
            ("arms", _listed(arms)),
            ("scenarios", _listed(scenarios)),
            ("plan", f"{most}{count(checked.runs, 'run')}: {count(len(arms), 'arm')} on {held_out}"),
            *([("looks", _looks(round.seeds.looks, round.seeds.spending))] if round.seeds.looks else []),
            ("design", _listed([str(seed) for seed in round.seeds.design]) or "no design seeds"),
            ("pinned", _listed(list(checked.pinned)) or "no files"),
        ]
    )
    for hypothesis in round.hypotheses:
        say(f"\n{hypothesis.id}: {hypothesis.claim}\n  {checked.criteria[hypothesis.id]}")
    if any(hypothesis.criterion.relative for hypothesis in round.hypotheses):
        say("\nA margin of 1% means 1% of the baseline's value, not one percentage point.")
    warn(checked.warnings)


def _looks(looks: tuple[int, ...], spending: str | None) -> str:
    counts = ", ".join(f"{look:,}" for look in looks)
    return f"after {counts} and all seeds; settled scenarios stop (spending: {spending or 'pocock'})"


def _listed(names: list[str]) -> str:
    return ", ".join(abridged(names, _MAX_LISTED))
