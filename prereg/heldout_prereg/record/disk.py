"""Writing files so that they outlive a power cut. A file's name lives in its folder, which is synced too."""

import errno
import os
from pathlib import Path


def write_file(path: Path, content: bytes) -> None:
    make_folder(path.parent)
    path.write_bytes(content)
    sync(path)
    sync(path.parent)


def rename(draft: Path, path: Path) -> None:
    """Make a finished file or folder appear all at once, and only when all of it is on the disk."""
    # Syncing after everything is written lets the file system commit thousands of small files together.
    for written in (*draft.rglob("*"), draft):
        sync(written)
    make_folder(path.parent)
    draft.rename(path)
    sync(path.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)
