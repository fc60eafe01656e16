"""Every study that ships with heldout runs as it is."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import heldout
from heldout_validation.runners.traits import TRAITS
from support.runner_studies import install_htsim_stand_in

EXAMPLE = Path(__file__).parents[2] / "examples" / "optimisers"


@pytest.mark.parametrize("kind", TRAITS)
def test_a_starter_study_reaches_its_verdict(tmp_path, kind):
    file = heldout.init(tmp_path, runner=kind)
    if kind == "htsim":
        install_htsim_stand_in(tmp_path / "htsim_uec")
    assert [warning for warning in heldout.check(file).warnings if "too slow" not in warning] == []
    heldout.freeze(file)
    if kind == "external":
        program = [sys.executable, tmp_path / "elsewhere.py"]
        (tmp_path / "results.csv").write_bytes(
            subprocess.check_output(program, input=heldout.plan(file).encode())
        )
        result = heldout.import_results(file, tmp_path / "results.csv")
    else:
        result = heldout.run(file)
    # The stand-in knows no balancers, so its arms tie.
    assert (result.verdict, result.missing) == ("FAIL" if kind == "htsim" else "PASS", ())


def test_the_optimisers_example_verifies_and_repeats(tmp_path):
    study = shutil.copytree(EXAMPLE, tmp_path / "study")
    command = [sys.executable, "-m", "heldout", "verify", "round1.yaml", "--rerun", "4"]
    assert subprocess.run(command, cwd=study, capture_output=True).returncode == 0
