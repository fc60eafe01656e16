"""Nothing but a failed hypothesis exits 1, and commands start without libraries that they do not use."""

import os
import pty
import signal
import subprocess
import sys
import time

import pytest
import typer

import heldout
import heldout._api.check
from heldout.cli import output
from support.studies import cli, spawn


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["bogus"],
        ["run"],
        ["run", "a", "b"],
        ["run", "a", "--jobs", "0"],
        ["report", "a", "--format", "pdf"],
        ["--x"],
    ],
)
def test_usage_errors_exit_2(arguments):
    ended = cli(*arguments)
    assert ended.code == 2 and "--help" in ended.err and not ended.out


def test_the_version_is_printed():
    assert cli("--version").out == f"heldout {heldout.__version__}\n"


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (RuntimeError("a bug"), 5),
        (ValueError("a bug"), 5),
        (MemoryError(), 5),
        (SystemExit(1), 5),
        (SystemExit(0), 5),
        (EOFError(), 5),
        (typer.Abort(), 5),
        (typer.Exit(1), 5),
        (typer.TyperException("Typer's own"), 2),
        (PermissionError(13, "Permission denied", "record"), 2),
        (KeyboardInterrupt(), 130),
    ],
)
def test_no_trouble_exits_1(monkeypatch, error, code):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(heldout._api.check, "check", fail)
    assert cli("check", "round1.yaml").code == code


class SignalledAsItGoes:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)


def in_a_finaliser(*_, **__):
    SignalledAsItGoes()
    for _ in range(600):
        time.sleep(0.01)


def in_an_import(*_, **__):
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException:
        raise ImportError("initialisation failed") from None


@pytest.mark.parametrize("where", [in_a_finaliser, in_an_import])
def test_a_signal_stops_a_command_wherever_it_strikes(monkeypatch, where):
    monkeypatch.setattr(heldout._api.check, "check", where)
    ended = cli("check", "round1.yaml")
    assert (ended.code, ended.err) == (143, "stopped\n")


def test_a_broken_installation_exits_5(monkeypatch):
    monkeypatch.setitem(sys.modules, "heldout.cli.app", None)
    assert cli("--help").code == 5


@pytest.mark.parametrize("command", ["--help", "run"])
def test_a_closed_pipe_is_no_failed_hypothesis(finished, command):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn(command, finished.file, stdout=writer)
    os.close(writer)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 141)


def test_a_terminal_gets_a_bar_on_standard_error_and_any_locale_will_do(frozen):
    screen, terminal = pty.openpty()
    settings = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "ascii"}
    process = spawn("run", frozen.file, stderr=terminal, env=settings)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as reader, pytest.raises(OSError):
        while chunk := reader.read(4096):
            shown += chunk
    out, _ = process.communicate(timeout=60)
    assert process.returncode == 0 and b"\x1b[" in shown and b"16 of 16 runs" in shown
    assert "PASS" in out and "\x1b" not in out


def test_users_text_cannot_steer_the_terminal(study):
    study.edit("It is faster.", r'"[red]It\e[2J is[/bold] faster."')
    shown = study("check", expect=0).out + study("freeze", expect=0).out + study("run", expect=0).out
    assert "\x1b" not in shown and shown.count("[red]It") == shown.count("is[/bold] faster") == 2


def heavy_libraries(code, folder):
    script = f"{code}\nimport sys; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True
    )
    heavy = {"numpy", "pydantic", "scipy", "matplotlib", "jinja2", "dask", "distributed", "rich", "ruamel"}
    return heavy & set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("code", "allowed"),
    [
        ("import heldout", set()),
        ("from heldout import Controller", {"numpy"}),
        ("from heldout.cli.endings import exit_code; assert exit_code(['--help']) == 0", set()),
    ],
)
def test_heavy_libraries_are_not_loaded(tmp_path, code, allowed):
    assert heavy_libraries(code, tmp_path) == allowed


def test_sim_loads_only_numpy_beyond_what_any_typer_program_does(tmp_path):
    """Newer versions of Typer read options with Pydantic."""
    bare = (
        "import typer; app = typer.Typer(rich_markup_mode=None)\n"
        "@app.command()\ndef bare(jobs: int = 1): pass\n"
        "app(['--jobs=2'], standalone_mode=False)"
    )
    (tmp_path / "one.cm").write_text("Nodes 16\nConnections 1\n0->1 id 1 start 0 size 8000\n")
    sim = "from heldout.cli.endings import exit_code; assert exit_code(['sim', '--matrix', 'one.cm']) == 0"
    assert heavy_libraries(sim, tmp_path) == heavy_libraries(bare, tmp_path) | {"numpy"}


def test_a_command_that_takes_long_says_so(monkeypatch):
    monkeypatch.setattr("heldout.cli.output.SILENCE_S", 0)
    monkeypatch.setattr("heldout._api.check.schema", lambda: output.heard.wait(60) and {})
    assert cli("schema").err == "Still working...\n"


def test_a_pilot_tells_of_a_result_that_would_fail_the_claim(study):
    study.trigger("nan", 1)
    assert "[pilot-unusable]" in study("pilot", expect=0).err
