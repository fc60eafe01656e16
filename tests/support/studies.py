"""A small study on disk, and ways to drive the command line over it."""

import contextlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from heldout.cli import exit_code
from support.record_checker import ZEROS, sha

HYPOTHESIS = """\
format: 1
round: 1
title: A faster café
limits:
  - Only a model.
runner: {kind: python, function: "model.py:simulate"}
arms:
  old: {gain: 1.0}
  new: {gain: 0.9}
baseline: old
scenarios:
  light: {load: 1}
  heavy: {load: 5}
seeds:
  design: 1-3
  heldout: 4
hypotheses:
  - id: H1
    claim: It is faster.
    candidate: new
    metric: time
    better: lower
    criterion: {improves_by: 2%}
"""
RUNS = 16

# Tests steer it through unpinned files: `<action>-at` holds the number of the call at which to act.
MODEL = """\
import os
import random
import time
from pathlib import Path

HERE = Path(__file__).parent


def due(action, call):
    trigger = HERE / f"{action}-at"
    return trigger.exists() and trigger.read_text() == str(call)


def simulate(seed, load, gain):
    with (HERE / "calls").open("a") as calls:
        calls.write(f"{seed}\\n")
    call = len((HERE / "calls").read_text().split())
    if due("crash", call):
        raise RuntimeError("the model broke")
    if due("die", call):
        os._exit(9)
    if due("nan", call):
        return {"time": float("nan")}
    while due("wait", call):
        (HERE / "waiting").touch()
        time.sleep(0.01)
    return {"time": load * gain * (100 + random.Random(f"{seed} {gain}").random())}
"""


@dataclass
class Ended:
    code: int
    out: str
    err: str


def cli(*arguments):
    """Carry out a command line in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = exit_code([str(argument) for argument in arguments])
    return Ended(code, *(stream.detach().getvalue().decode() for stream in (out, err)))


def spawn(*arguments, **options):
    """Start a command line as a process of its own, in its own process group as a shell would."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    # A test run in the background of a shell ignores SIGINT, and its children would too.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    return subprocess.Popen(
        [sys.executable, "-m", "heldout", *map(str, arguments)], process_group=0, **options
    )


def git(folder, *arguments, date=None, check=True):
    settings = {"GIT_CONFIG_GLOBAL": os.devnull} | ({"GIT_AUTHOR_DATE": date} if date else {})
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(
        ["git", *identity, *arguments],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        check=check,
    )
    return done.stdout.decode().strip()


def replace_in(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text, f"{old!r} is not in {path.name}"
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


class Study:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.file = self.folder / "round1.yaml"
        self.model = self.folder / "model.py"

    def folder_of(self, attempt=1, round=1):
        (found,) = self.folder.glob(f"record/round{round}/attempt{attempt}*")
        return found

    @property
    def attempt(self):
        return self.folder_of()

    @property
    def ledger(self):
        return self.attempt / "ledger.jsonl"

    @property
    def registration(self):
        return self.attempt / "registration.json"

    @property
    def results(self):
        return self.attempt / "results.jsonl"

    @classmethod
    def create(cls, folder, text=HYPOTHESIS):
        study = cls(folder)
        study.folder.mkdir(exist_ok=True)
        study.file.write_text(text, encoding="utf-8")
        study.model.write_text(MODEL)
        return study

    def copy(self, folder):
        return Study(shutil.copytree(self.folder, folder))

    def __call__(self, command, *options, expect=None):
        ended = cli(
            command, self.file, *options, *["--jobs", "1"] * (command in ("run", "pilot", "replicate"))
        )
        assert expect in (None, ended.code), ended
        return ended

    def edit(self, old, new):
        replace_in(self.file, old, new)

    def trigger(self, action, call):
        (self.folder / f"{action}-at").write_text(str(call))

    def calls(self):
        path = self.folder / "calls"
        return [int(seed) for seed in path.read_text().split()] if path.exists() else []

    @contextlib.contextmanager
    def run_held_at(self, call):
        """A real `run`, whose model is inside that call until `release`."""
        self.trigger("wait", call)
        with spawn("run", self.file, "--jobs", "1") as process:
            try:
                deadline = time.monotonic() + 120
                while not (self.folder / "waiting").exists():
                    assert process.poll() is None and time.monotonic() < deadline, "the run never got there"
                    time.sleep(0.01)
                yield process
            finally:
                self.release()

    def release(self):
        self.trigger("wait", 0)  # not removed, since the model may be just about to read it

    def events(self):
        return [line["event"] for line in read_lines(self.ledger) if line["event"] != "progress"]

    def seeds(self, attempt=1, round=1):
        return json.loads((self.folder_of(attempt, round) / "registration.json").read_bytes())["seeds"]

    def json_report(self):
        self("report", "--format", "json", expect=0)
        return json.loads((self.folder / "REPORT1.json").read_bytes())

    def markdown_report(self):
        return (self.folder / "REPORT1.md").read_text(encoding="utf-8")

    def contents(self):
        """Every file, but for what the model itself and Python write."""
        paths = (
            path for path in self.folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
        )
        return {
            str(path.relative_to(self.folder)): path.read_bytes() for path in paths if path.name != "calls"
        }

    def forge_results(self, change):
        """Edit the result log as someone would who has read the specification. Returns its new last hash."""
        return forge(self.results, sha(self.ledger.read_bytes().splitlines()[0]), change)

    def undo_stop(self):
        """Leave the ledger as a kill would, just after the first start."""
        self.ledger.write_bytes(b"".join(self.ledger.read_bytes().splitlines(keepends=True)[:2]))

    def forge_ledger(self, change):
        return forge(self.ledger, ZEROS, change)


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def forge(path, previous, change):
    entries = read_lines(path)
    change(entries)
    text = ""
    for entry in entries:
        entry.pop("check", None)
        body = json.dumps(entry | ({"prev": previous} if "prev" in entry else {}), separators=(",", ":"))[:-1]
        line = f'{body},"check":"{sha(previous + body)}"}}'
        text, previous = text + line + "\n", sha(line)
    path.write_text(text)
    return previous
