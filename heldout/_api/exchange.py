"""Runs made elsewhere: the plan goes out as CSV, and the results come back."""

from pathlib import Path

from heldout._api.rounds import StrPath
from heldout._api.run import RoundResult, conclude, recording
from heldout_prereg.plan.seeds import make_plan
from heldout_prereg.record.matching import frozen_pins, registration_of
from heldout_prereg.record.reader import Record
from heldout_prereg.spec.source import read_source
from heldout_validation.exchange import format_plan, read_results


def plan(file: StrPath) -> str:
    """The frozen plan as CSV, with one row per run."""
    source = read_source(file)
    registration = registration_of(source, Record(source.folder))
    frozen_pins(source, registration).check()
    return format_plan(
        registration.spec, make_plan(registration.spec, registration.nonce, registration.seeds)
    )


def import_results(file: StrPath, results: StrPath) -> RoundResult:
    """Take the results of runs made elsewhere from a CSV file, then judge and report as `run` does."""
    source = read_source(file)
    with recording(source) as (recorder, runner):
        if runner.traits.witnessed:
            cause = "only a round frozen with `kind: external` takes imported results; use `heldout run`"
            raise source.error(("runner",), cause)
        log = recorder.log
        imported = read_results(Path(results), recorder.registration.spec, log.plan, log.results)
        new = {result.run_id: result for result in imported}
        with recorder:
            for planned in log.plan:
                if planned.run_id in new:
                    recorder.start([planned])
                    recorder.finish(new[planned.run_id])
        return conclude(source, recorder)
