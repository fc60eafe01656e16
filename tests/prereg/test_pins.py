import hashlib
import os

import pytest

from heldout_prereg.code.copies import Code, CodeWatch
from heldout_prereg.code.pins import PinSet, PinWatch, expand, unmatched
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.files import hash_file


@pytest.fixture
def pins(tmp_path):
    (tmp_path / "lib/deep").mkdir(parents=True)
    for name in ("sim.py", "lib/a.py", "lib/deep/b.py"):
        (tmp_path / name).write_bytes(b"x = 1\n")
    return PinSet.take(tmp_path, ["./sim.py", "lib/"])


@pytest.mark.parametrize(
    ("content", "hashed"),
    [
        (b"a\r\nb\r", b"a\nb\r"),
        (b"a\r\n\0", b"a\r\n\0"),
        (b"x" * (2**20 - 1) + b"\r\ny", b"x" * (2**20 - 1) + b"\ny"),
        (b"\r\n" * 2**20 + b"\0", b"\r\n" * 2**20 + b"\0"),
    ],
    ids=["text", "binary", "line end across two reads", "late NUL"],
)
def test_line_ends_count_only_in_binary_files(tmp_path, content, hashed):
    (tmp_path / "file").write_bytes(content)
    assert hash_file(tmp_path / "file") == hashlib.sha256(hashed).hexdigest()


def test_a_folder_stands_for_its_files(pins):
    assert list(pins.hashes) == ["lib/a.py", "lib/deep/b.py", "sim.py"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda folder: (folder / "lib/deep/b.py").write_text("x = 2\n"), "lib/deep/b.py has changed"),
        (lambda folder: (folder / "lib/deep/c.py").touch(), "lib/deep/c.py is new"),
        (lambda folder: (folder / "sim.py").unlink(), "sim.py is missing"),
    ],
)
def test_a_change_is_named(pins, change, message):
    watch = PinWatch(pins)
    change(pins.folder)
    with pytest.raises(IntegrityError, match=message):
        pins.check()
    with pytest.raises(IntegrityError, match=message.split()[0]):
        watch.check()


def test_a_cache_is_no_change(pins):
    watch = PinWatch(pins)
    (pins.folder / "lib/__pycache__").mkdir()
    (pins.folder / "lib/__pycache__/a.pyc").touch()
    watch.check()
    assert PinSet.take(pins.folder, pins.named) == pins


def test_a_folder_that_was_new_and_empty_is_watched_too(pins):
    watch = PinWatch(pins)
    (pins.folder / "lib/later").mkdir()
    watch.check()
    (pins.folder / "lib/later/c.py").touch()
    with pytest.raises(IntegrityError, match=r"lib/later/c\.py is new"):
        watch.check()


def test_links_are_followed_but_not_in_circles(pins):
    (pins.folder / "other").mkdir()
    (pins.folder / "other/c.py").touch()
    (pins.folder / "lib/linked").symlink_to("../other")
    (pins.folder / "lib/deep/up").symlink_to("..")
    os.mkfifo(pins.folder / "lib/pipe")
    assert set(PinSet.take(pins.folder, ["lib"]).hashes) == {"lib/a.py", "lib/deep/b.py", "lib/linked/c.py"}


@pytest.mark.parametrize("name", [".", "..", "record"])
def test_the_record_cannot_be_pinned(pins, name):
    with pytest.raises(InputError, match="record"):
        PinSet.take(pins.folder, [name])


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("**/*.py", ["lib/a.py", "lib/deep/b.py", "sim.py"]),
        ("*.py", ["sim.py"]),
        ("lib/*", ["lib/a.py", "lib/deep/b.py"]),
        ("lib/**", ["lib/a.py", "lib/deep/b.py"]),
        ("./l?b/[ab].py", ["lib/a.py"]),
        ("*", ["lib/a.py", "lib/deep/b.py", "sim.py"]),
        (".tools/*.py", [".tools/x.py"]),
    ],
)
def test_a_glob_passes_over_records_reports_environments_and_what_is_hidden(pins, pattern, matched):
    others = "record/x.py env/pyvenv.cfg env/x.py .tools/x.py .#sim.py REPORT1.md old/record/ledger.jsonl"
    for name in others.split():
        (pins.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (pins.folder / name).touch()
    assert expand(pins.folder, [pattern]) == matched


def test_a_glob_does_not_go_in_circles(pins):
    (pins.folder / "lib/deep/up").symlink_to("..")
    assert expand(pins.folder, ["lib/**/*.py"]) == ["lib/a.py", "lib/deep/b.py"]


def test_a_glob_may_lead_out_of_the_study(pins):
    assert list(PinSet.take(pins.folder / "lib", ["../*.py"]).hashes) == ["../sim.py"]
    assert expand(pins.folder / "lib", [f"{pins.folder}/*.py"]) == [f"{pins.folder}/sim.py"]


def test_a_match_is_found_again_however_its_accent_is_stored(pins):
    (pins.folder / "cafe\u0301.py").touch()
    taken = PinSet.take(pins.folder, ["*.py"])
    assert "caf\u00e9.py" in taken.hashes and taken.late_matches() == []
    taken.check()


def test_a_name_that_exists_is_no_glob(pins):
    for name in ("run[1].py", "run1.py"):
        (pins.folder / name).touch()
    assert expand(pins.folder, ["run[1].py"]) == ["run[1].py"]


def test_an_entry_that_stands_for_nothing_is_named(pins):
    assert unmatched(pins.folder, "lib/*.py") is None
    assert "matches no file" in unmatched(pins.folder, "src/*.c")
    assert "does not exist" in unmatched(pins.folder, "gone.py")


def test_a_late_match_is_reported_but_a_changed_or_missing_one_is_refused(pins):
    pins = PinSet.take(pins.folder, ["**/*.py"])
    watch = PinWatch(pins)
    (pins.folder / "lib/plot.py").touch()
    pins.check()
    watch.check()
    assert pins.late_matches() == ["lib/plot.py"]
    (pins.folder / "sim.py").write_text("x = 2\n")
    with pytest.raises(IntegrityError, match=r"sim\.py has changed"):
        pins.check()
    (pins.folder / "lib/a.py").unlink()
    with pytest.raises(IntegrityError, match=r"lib/a\.py is missing"):
        pins.check()


def test_a_watch_over_many_files_rests_in_proportion_to_its_cost(pins, monkeypatch):
    few = CodeWatch(Code.in_place(PinSet.take(pins.folder, ["sim.py"])))
    for number in range(60):
        (pins.folder / f"lib/{number}").touch()
    many = CodeWatch(Code.in_place(PinSet.take(pins.folder, ["lib"])))
    for watch, expected in ((many, [False, True]), (few, [True, True])):
        monkeypatch.setattr("time.monotonic", iter([0, 1, 1, 20, 22]).__next__)
        watch.check()
        assert [watch.due, watch.due] == expected


def test_what_editors_and_caches_leave_is_not_pinned_but_other_hidden_files_are(pins):
    for name in (".a.py.swp", "a.py~", ".#a.py", "#a.py#", ".ruff_cache/CACHEDIR.TAG", ".conf/x"):
        (pins.folder / "lib" / name).parent.mkdir(exist_ok=True)
        (pins.folder / "lib" / name).touch()
    assert PinSet.take(pins.folder, pins.named).hashes.keys() - pins.hashes.keys() == {"lib/.conf/x"}


def test_a_swap_file_that_an_older_release_pinned_still_counts(pins):
    (pins.folder / "lib/.a.py.swp").write_bytes(b"")
    older = PinSet(pins.folder, pins.named, {**pins.hashes, "lib/.a.py.swp": hashlib.sha256().hexdigest()})
    older.check()
    (pins.folder / "lib/.a.py.swp").write_bytes(b"x")
    with pytest.raises(IntegrityError, match="swp has changed"):
        older.check()


def test_a_hard_link_is_no_write_and_hides_none(pins):
    watch, path = PinWatch(pins), pins.folder / "sim.py"
    before = path.stat()
    os.link(path, pins.folder / "backup")
    watch.check()
    (pins.folder / "backup").unlink()
    watch.check()
    os.link(path, pins.folder / "backup")
    path.write_bytes(b"x = 2\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(IntegrityError, match=r"sim\.py was changed"):
        watch.check()
