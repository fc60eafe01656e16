"""Git repositories for tests, which heed none of the machine's settings."""

import os
import subprocess

_WHO = {
    f"GIT_{role}_{key}": "test@example.org" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
}


def git(folder, *arguments, date="2020-01-01T00:00:00Z"):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_DATE": date, **_WHO}
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


def commit(folder, **options):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "A step", **options)
    return git(folder, "rev-parse", "HEAD")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
