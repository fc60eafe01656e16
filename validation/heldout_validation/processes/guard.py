"""Ends a process group, together with whatever its members have started.

Run as a script, this file leads such a group and reads standard input, where its parent writes the process id
of each child that it starts, and 0 once that is gone. However the parent ends, kill -9 included, that pipe
closes, and the guard takes the group down.
"""

import contextlib
import os
import signal
import sys


def end_group(leader: int, child: int, scratch: str) -> None:
    """Kill the group of `leader` and the descendants that have left it, and remove its scratch folder.

    `child` may have founded a group of its own, as `timeout` and `mpirun` do.
    """
    # Imported late, so that a waiting guard costs no more than a bare interpreter.
    import shutil

    import psutil

    groups = {leader, child or leader}
    doomed: list[psutil.Process] = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if pid != leader and os.getpgid(pid) in groups:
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
    latest = 0
    for line in sys.stdin:
        latest = int(line)
    end_group(os.getpid(), latest, sys.argv[1])
