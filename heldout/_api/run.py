"""Filling a frozen plan with results, by running it."""

from heldout._api.draw import draw_from_beacon
from heldout._api.recording import Recording, RoundResult, locked_round
from heldout._api.rounds import OnProgress, StrPath
from heldout_prereg.errors import InputError
from heldout_prereg.spec.source import read_source

__all__ = ["RoundResult", "run"]


def run(
    file: StrPath,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    cluster: StrPath | None = None,
    on_progress: OnProgress = None,
) -> RoundResult:
    """Run what is missing of the frozen plan, judge it, and write the Markdown report.

    A failed hypothesis or a crashed run raises nothing. After any interruption, the same call goes on.

    Args:
        file: The hypothesis file.
        jobs: How many runs at a time. By default one per core, or one in a timed round.
        scheduler: The address of a Dask scheduler whose workers make the runs.
        cluster: A cluster file, by which workers are started in a batch system such as Slurm.
        on_progress: Called with a `Progress` as runs end, perhaps from another thread.

    Raises:
        InputError: The round is not frozen, its seeds are not drawn, or another command holds the study.
        IntegrityError: The file, a pinned file or the record differs from what was frozen.

    Example:
        >>> result = heldout.run("my-study/round1.yaml")
        >>> result.verdict, result.report.name
        ('PASS', 'REPORT1.md')
    """
    source = read_source(file)
    with locked_round(source) as frozen:
        registration = frozen.registration
        if registration.seed_source != "local" and not frozen.attempt().draw:
            if not registration.beacon:
                raise InputError(
                    f"{source.path}: round {registration.number} has no seeds yet. Show its digest to "
                    "someone else, and give their phrase to `heldout draw FILE --phrase TEXT --by NAME`"
                )
            frozen.pins.check()
            draw_from_beacon(frozen, registration.beacon)
        recording = Recording(frozen, registration.id)
        recording.run(jobs=jobs, scheduler=scheduler, cluster=cluster, on_progress=on_progress)
        return recording.conclude()
