"""Filling a frozen plan with results, by running it."""

from heldout._api.draw import draw_from_beacon
from heldout._api.recording import Recording, RoundResult, locked_round
from heldout._api.rounds import OnProgress, StrPath, check_working_files
from heldout_prereg.errors import InputError
from heldout_prereg.record.views import Stage
from heldout_prereg.spec.source import read_source
from heldout_validation.execution import RunOptions, Slots
from heldout_validation.preparation import as_frozen


def run(
    file: StrPath,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    cluster: StrPath | None = None,
    slots: Slots | None = None,
    keep_going: bool = False,
    on_progress: OnProgress = None,
) -> RoundResult:
    """Run what is missing of the frozen plan, judge it, and write the Markdown report.

    A failed hypothesis or a crashed run raises nothing. After any interruption, the same call goes on.

    Args:
        file: The hypothesis file.
        jobs: How many runs at a time. By default one per core, or one in a timed round.
        scheduler: The address of a Dask scheduler whose workers make the runs.
        cluster: A cluster file, by which workers are started in a batch system such as Slurm.
        slots: A variable and its values, as in `"CUDA_VISIBLE_DEVICES=0,1"`. No two runs get one at once.
        keep_going: Go on even if the first three runs to end all fail in the same way.
        on_progress: Called with a `Progress` as runs end, perhaps from another thread.

    Raises:
        InputError: The round is not frozen, its seeds are not drawn, or another command holds the study.
        IntegrityError: The file, a pinned file or the record differs from what was frozen.

    Example:
        >>> result = heldout.run("my-study/round1.yaml")
        >>> result.verdict, result.report.name
        ('PASS', 'REPORT1.md')
    """
    source, options = read_source(file), RunOptions(jobs, scheduler, cluster, slots, keep_going, on_progress)
    with locked_round(source) as frozen:
        registration = frozen.registration
        if frozen.attempt().stage is Stage.AWAITING_DRAW:
            if not registration.beacon:
                raise InputError(
                    f"{source.path}: round {registration.number} has no seeds yet. Show its digest to "
                    "someone else, and give their phrase to `heldout draw FILE --phrase TEXT --by NAME`"
                )
            check_working_files(frozen)
            draw_from_beacon(frozen, registration.beacon)
        recording = Recording(frozen, registration.id)
        if recording.wanted():
            with as_frozen(frozen, keep_outputs=True) as ready:
                recording.run(ready, options)
        return recording.conclude()
