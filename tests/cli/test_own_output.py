"""A file that the program itself writes is never pinned silently, and never stops a later command."""

import pytest

import heldout
from support.runner_studies import write_study

PROGRAM = 'echo "$1" > "$3"; echo "{\\"score\\": $((1000 + $1 % 50 - 300 * $2))}"'


def study(folder, log, files=()):
    """With `files`, the log's name stands in the program and not in the command."""
    runner = {"kind": "command", "argv": ["sh", "sim.sh", "{seed}", "{gain}", *[log] * (not files)]}
    program = PROGRAM.replace("$3", log)
    return write_study(folder, runner | {"files": files}, {"sim.sh": program, "data/input": ""})


def test_a_log_that_the_command_names_is_not_left_for_the_freeze_to_pin(tmp_path):
    file = study(tmp_path, "sim.log")
    (warning,) = heldout.check(file).warnings
    assert "made sim.log" in warning and not (tmp_path / "sim.log").exists()
    heldout.freeze(file)
    assert heldout.run(file, jobs=1).verdict == "PASS"
    assert heldout.verify(file, rerun=1).repeated_runs == 1


def test_a_named_file_that_the_runs_did_not_make_is_still_refused(tmp_path):
    file = study(tmp_path, "override")
    heldout.freeze(file)
    (tmp_path / "override").touch()
    with pytest.raises(heldout.IntegrityError, match="override is new"):
        heldout.run(file, jobs=1)


@pytest.mark.parametrize(
    ("log", "files"), [("data/input", []), ("data/new", ["data"]), ("data/new", ["data/*"])]
)
def test_any_other_pinned_file_that_a_trial_writes_is_named_and_left_alone(tmp_path, log, files):
    (warning,) = heldout.check(study(tmp_path, log, files=files)).warnings
    assert f"wrote {log}" in warning and (tmp_path / log).exists()
