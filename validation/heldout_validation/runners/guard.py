"""Ends a process group, together with whatever its members have started.

Run as a script, this file leads such a group and waits on standard input. However its parent ends, kill -9
included, that pipe closes, and the guard takes the group down.
"""

import contextlib
import os
import signal
import sys


def end_group(leader: int, scratch: str) -> None:
    """Kill the group of `leader` and the descendants that have left it, and remove its scratch folder."""
    # Imported late, so that a waiting guard costs no more than a bare interpreter.
    import shutil

    import psutil

    doomed: list[psutil.Process] = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if pid != leader and os.getpgid(pid) == leader:
                member = psutil.Process(pid)
                doomed += [member, *member.children(recursive=True)]
    for process in doomed:
        with contextlib.suppress(psutil.Error):
            process.kill()
    shutil.rmtree(scratch, ignore_errors=True)
    # Last, because the caller may be the leader. It also catches members born since the listing.
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


if __name__ == "__main__":
    sys.stdin.read()
    end_group(os.getpid(), sys.argv[1])
