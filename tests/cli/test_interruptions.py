"""Runs that are really killed, starved of disk or edited under way lose nothing and gain nothing."""

import errno
import fcntl
import json
import os
import resource
import signal
import time

import pytest

import heldout
from heldout._api.rounds import JudgingStudy
from heldout_prereg.record import writer
from support.record_checker import check_record
from support.studies import HYPOTHESIS, MODEL, RUNS, cli, read_lines, spawn


def undisturbed(study, tmp_path):
    """The results that this freeze gives when nothing goes wrong."""
    twin = study.copy(tmp_path / "twin")
    twin("run", expect=0)
    return check_record(twin.folder)[0]


def answers(study):
    return [line for line in read_lines(study.results) if "status" in line]


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_killed_run_goes_on_where_it_stopped(frozen, tmp_path, sent, code):
    expected = undisturbed(frozen, tmp_path)
    with frozen.run_held_at(6) as process:
        os.killpg(process.pid, sent)
        _, err = process.communicate(timeout=60)
    assert process.returncode == code and "Traceback" not in err
    assert len(answers(frozen)) == 5
    assert frozen.events()[-1] == ("start" if sent == signal.SIGKILL else "stop")
    assert "5 of 16 runs" in frozen("verify", expect=0).out
    with frozen.results.open("ab") as log:
        log.write(b'{"run_id":"r12')
    frozen("run", expect=0)
    assert check_record(frozen.folder)[0] == expected
    assert len(frozen.calls()) == RUNS + 1
    told = frozen("verify", expect=0).err, frozen.markdown_report()
    assert [("killed" in text) for text in told] == [sent == signal.SIGKILL] * 2


def test_a_run_that_is_killed_at_each_look_gives_the_same_verdicts(study, tmp_path):
    # H1 stops `light` at the first look, and H2 needs the last: 0.6 ** 7 is still above its level.
    second = "  - {id: H2, claim: It is steady., candidate: new, metric: time, better: lower, "
    second += "scenarios: [heavy], criterion: {no_worse_than: 5%, share_of_seeds: 60%}}\n"
    text = HYPOTHESIS.replace("heldout: 4", "heldout: 12\n  looks: [5, 7]") + second
    study.file.write_text(text, encoding="utf-8")
    study("freeze", expect=0)
    twin = study.copy(tmp_path / "twin")
    expected = heldout.run(twin.file, jobs=1)
    # Just after each early look, and in the run that completes the last. The killed run is made again.
    for kills, answered in enumerate((20, 24, 33)):
        with study.run_held_at(answered + kills + 1) as process:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate(timeout=60)
        (study.folder / "waiting").unlink()
        assert len(answers(study)) == answered
    assert heldout.run(study.file, jobs=1).hypotheses == expected.hypotheses
    assert [[each.n for each in judged.scenarios] for judged in expected.hypotheses] == [[5, 5], [12]]
    assert check_record(study.folder)[0] == check_record(twin.folder)[0]
    assert "killed 3 times" in study("verify", expect=0).err


def test_results_from_before_a_kill_cannot_be_removed(frozen, tmp_path):
    with frozen.run_held_at(6) as process:
        deadline = time.monotonic() + 60
        while read_lines(frozen.ledger)[-1].get("lines", 0) < 10:  # with no further result to prompt it
            assert time.monotonic() < deadline
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate(timeout=60)
    frozen.results.write_bytes(b"".join(frozen.results.read_bytes().splitlines(keepends=True)[:9]))
    assert all("lines are missing" in frozen(command, expect=4).err for command in ("verify", "run"))


def test_a_result_log_cannot_vanish_even_in_the_first_seconds(unfinished):
    unfinished.undo_stop()
    unfinished.results.unlink()
    assert "lines are missing" in unfinished("run", expect=4).err


def test_without_flock_a_stale_lock_says_how_to_recover(study, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    study("freeze", expect=0)
    with JudgingStudy.locked(study.folder):
        refusal = study("run", expect=2).err
        marker = study.folder / "record/.lock-held"
        assert f"process {os.getpid()} on " in refusal and f"rm -r {marker}" in refusal and marker.exists()
    study("freeze", expect=0)


def test_a_second_writer_is_told_and_readers_are_not_held_up(frozen):
    with frozen.run_held_at(3) as process:
        for command in ("run", "freeze", "pilot"):
            assert "another heldout command is running" in frozen(command, expect=2).err
        assert frozen.json_report()["verdict"] == "INCOMPLETE"
        frozen.release()
        process.communicate(timeout=60)
    assert process.returncode == 0 and len(frozen.calls()) == RUNS


@pytest.mark.parametrize(("state", "read"), [("frozen", 0), ("unfinished", RUNS - 1)])
def test_a_run_that_begins_behind_a_readers_back_is_not_taken_for_tampering(request, state, read):
    study = request.getfixturevalue(state)
    reader = JudgingStudy(study.folder)
    study("run", expect=0)
    assert len(reader.attempt(reader.registrations[0]).results) == read + (state == "unfinished")


@pytest.mark.parametrize("then", ["amend", "next round", "seal of another round"])
def test_the_results_of_a_killed_run_cannot_be_cut_once_the_study_has_moved_on(frozen, then):
    second = frozen.folder / "round2.yaml"
    second.write_text(HYPOTHESIS.replace("round: 1", "round: 2"), encoding="utf-8")
    if then == "seal of another round":
        cli("freeze", second)
    frozen.trigger("crash", 3)
    frozen("run", expect=3)
    frozen.undo_stop()
    if then == "amend":
        frozen.edit("2%", "1%")
        frozen("freeze", "--amend", "Too strict", expect=0)
    else:
        assert cli("freeze" if then == "next round" else "run", second).code == 0
    assert len(check_record(frozen.folder)[0][1, 1]) == RUNS - 1
    frozen("verify", expect=0)
    frozen.results.write_bytes(b"".join(frozen.results.read_bytes().splitlines(keepends=True)[:-1]))
    assert "lines are missing" in frozen("verify", expect=4).err


def test_code_edited_under_way_leaves_no_result_even_if_the_edit_is_undone(frozen):
    with frozen.run_held_at(4) as process:
        before = frozen.model.stat()
        frozen.model.write_text(MODEL.replace("100 +", "001 +"))
        frozen.model.write_text(MODEL)
        os.utime(frozen.model, ns=(before.st_atime_ns, before.st_mtime_ns))
        frozen.release()
        _, err = process.communicate(timeout=60)
    assert process.returncode == 4 and "model.py was changed while runs were under way" in err
    assert len(answers(frozen)) == 3 and not (frozen.folder / "REPORT1.md").exists()
    frozen("run", expect=0)


def test_a_stopped_run_leaves_no_report_that_is_out_of_date(frozen):
    def stop(progress):
        if progress.done == 3:
            raise KeyboardInterrupt

    assert frozen.json_report()["verdict"] != "INCOMPLETE"
    with pytest.raises(KeyboardInterrupt):
        heldout.run(frozen.file, jobs=1, on_progress=stop)
    assert json.loads((frozen.folder / "REPORT1.json").read_bytes())["verdict"] == "INCOMPLETE"


def test_a_margin_edited_under_way_gets_no_verdict(frozen):
    def edit_once(progress):
        if progress.done == 1:
            frozen.edit("2%", "1%")

    with pytest.raises(heldout.IntegrityError, match="improves_by"):
        heldout.run(frozen.file, jobs=1, on_progress=edit_once)
    assert "seal" not in frozen.events()


def test_a_full_disk_loses_nothing(frozen, tmp_path):
    expected = undisturbed(frozen, tmp_path)
    # To the process, a limit on the size of files is a disk that fills up in the middle of a line.
    process = spawn(
        "run", frozen.file, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2500, 2500))
    )
    _, err = process.communicate(timeout=60)
    assert process.returncode == 3 and "results.jsonl: File too large" in err and "Traceback" not in err
    assert 0 < len(answers(frozen)) < RUNS
    frozen("run", expect=0)
    assert check_record(frozen.folder)[0] == expected


@pytest.mark.parametrize("failure", ["crash", "die"])
def test_a_failed_run_is_tried_again_on_the_same_seed(frozen, failure):
    frozen.trigger(failure, 3)
    ended = frozen("run", expect=3)
    failed_seed = frozen.calls()[2]
    assert f"seed {failed_seed}" in ended.err and "INCOMPLETE" in ended.out and "seal" not in frozen.events()
    frozen("run", expect=0)
    assert frozen.calls()[RUNS:] == [failed_seed]
    assert sum(len(line.get("start", [])) for line in read_lines(frozen.results)) == RUNS + 1


def test_a_missing_reference_run_holds_up_the_seal(study):
    study.edit("arms:\n", "arms:\n  reference: {gain: 2}\n")
    study("freeze", expect=0)
    study.trigger("crash", 1)
    assert "arm reference" in study("run", expect=3).err
    study("run", expect=0)


def test_an_answer_of_nan_is_final(frozen):
    frozen.trigger("nan", 3)
    frozen("run", expect=1)
    frozen("run", expect=1)
    assert len(frozen.calls()) == RUNS and frozen.json_report()["hypotheses"][0]["reason"] == "no_result"


def test_a_torn_seal_is_written_again(finished):
    calls = finished.calls()
    finished.ledger.write_bytes(finished.ledger.read_bytes()[:-100])
    assert "not finished" in finished("verify", expect=0).out
    finished("run", expect=0)
    assert finished.calls() == calls and list(check_record(finished.folder)[1]) == [(1, 1)]


def test_an_interrupted_freeze_is_no_attempt(study, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(writer, "rename", full)
        study("freeze", expect=2)
    assert "not frozen" in study("run", expect=2).err
    study("freeze", expect=0)
    assert list(check_record(study.folder)[0]) == [(1, 1)]
