"""A journal survives being cut anywhere, and gives away any edit."""

import errno
import os

import pytest

from heldout_prereg.errors import IntegrityError
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.record.journal import Journal
from heldout_prereg.record.results import ResultLog

ENTRIES = [{"n": 0}, {"n": 1, "text": "é\n"}, {"n": 2}]


def read(path):
    journal = Journal(path, "origin")
    return journal, [{key: entry[key] for key in entry if key != "check"} for entry in journal.read()]


@pytest.fixture
def path(tmp_path):
    journal = Journal(tmp_path / "journal.jsonl", "origin")
    for entry in ENTRIES:
        journal.append(entry)
    journal.settle()
    return journal.path


def test_cut_at_any_byte_it_goes_on_to_the_same_bytes(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        journal, kept = read(path)
        assert kept == ENTRIES[: whole[: size + 1].count(b"\n")]
        for entry in ENTRIES[len(kept) :]:
            journal.append(entry)
        journal.settle()
        assert path.read_bytes().rstrip() == whole.rstrip()


def test_a_change_of_any_byte_is_found(path):
    whole = path.read_bytes()
    for place in range(len(whole) - 1):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        line = whole.count(b"\n", 0, place) + 1
        with pytest.raises(IntegrityError, match=f"jsonl:{line}: "):
            read(path)


def test_an_edited_last_line_without_its_line_end_is_not_taken_for_a_torn_one(path):
    path.write_bytes(path.read_bytes().replace(b'"n":2', b'"n":3').rstrip())
    with pytest.raises(IntegrityError):
        read(path)


def test_it_goes_on_after_a_checkout_with_crlf(path):
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    journal, _ = read(path)
    journal.append({"n": 3})
    journal.settle()
    assert read(path)[1] == [*ENTRIES, {"n": 3}]


def test_half_a_line_on_a_full_disk_does_not_spoil_the_next(path, monkeypatch):
    journal, _ = read(path)
    write = os.write

    def fill_up(descriptor, data):
        write(descriptor, data[:20])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"journal\.jsonl"):
        patch.setattr(os, "write", fill_up)
        journal.append({"n": "lost"})
    journal.append({"n": 3})
    journal.settle()
    assert read(path)[1] == [*ENTRIES, {"n": 3}]


def test_a_result_log_takes_only_one_final_result_of_a_started_run(tmp_path):
    run = Run("r1", "s", "a", 7)
    log = ResultLog(tmp_path / "results.jsonl", "origin", [run])
    with pytest.raises(ValueError, match="never started"):
        log.finish(Result("r1", "ok", {"m": 1.0}))
    with pytest.raises(ValueError, match="not in the plan"):
        log.start([Run("r2", "s", "a", 8)])
    for result in (Result("r1", "error", {}, "crashed"), Result("r1", "ok", {"m": float("inf")})):
        log.start([run])
        log.finish(result)
    with pytest.raises(ValueError, match="already has"):
        log.finish(Result("r1", "ok", {"m": 1.0}))
    log.journal.settle()
    again = ResultLog(log.journal.path, "origin", [run])
    list(again.replay())
    assert (again.results, again.starts) == ({"r1": Result("r1", "ok", {"m": None})}, {"r1": 2})
