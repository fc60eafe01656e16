"""Drives a record directly, with made-up results, so that no runner or report is involved."""

from contextlib import contextmanager

from heldout_prereg.code.pins import PinSet
from heldout_prereg.code.surroundings import take_surroundings
from heldout_prereg.plan.pools import with_items
from heldout_prereg.plan.runs import Result
from heldout_prereg.record.recorder import RunRecorder
from heldout_prereg.spec.source import read_source
from heldout_prereg.study import Study

VERDICTS = {"verdict": "PASS", "hypotheses": {}}


class PlainStudy(Study):
    def has_failed(self, attempt):
        return False


def freeze(file, named=("model.py",), **more):
    source = with_items(read_source(file))
    pins = PinSet.take(source.folder, named)
    surroundings = None if source.round.runs_from_copy else take_surroundings(pins)
    with PlainStudy.locked(source.folder) as study:
        before = study.registration_for(source)
        fixed = {
            "model_version": None,
            "rules_version": 2,
            "environment": {},
            "amend_reason": before and "Why",
        }
        return study.writer.freeze(source, pins, surroundings, amends=before, **fixed, **more)


def frozen_round(file):
    return PlainStudy(file.parent).frozen_round(read_source(file))


class Runs:
    def __init__(self, recorder, state):
        self.recorder, self.state = recorder, state

    def make(self, count=None, **more):
        """The next runs that have no result. Each one's metric is its seed."""
        for run in self.state.view().missing[:count]:
            self.recorder.start([run])
            self.recorder.finish(Result(run.run_id, "ok", {"time": run.seed}, **more))


@contextmanager
def running(file, phrase=None, **options):
    """With a `phrase`, its replication. It seals if nothing is missing at the end."""
    with PlainStudy.locked(file.parent) as study:
        frozen = study.frozen_round(read_source(file))
        id = phrase and (
            frozen.replication_id(phrase) or study.writer.add_replication(frozen.registration, phrase, "R")
        )
        state = study.state(frozen.registration, id)
        with RunRecorder(study.writer, state, frozen.pins, {}, **options) as recorder:
            yield Runs(recorder, state)
        if not state.view().missing and not state.view().seal:
            recorder.seal(VERDICTS)


def finish(file, phrase=None):
    with running(file, phrase) as runs:
        runs.make()
