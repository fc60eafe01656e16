import hashlib
import os

import pytest

from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.record.pins import PinSet, PinWatch, hash_file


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
