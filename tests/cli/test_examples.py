"""The studies in examples/ are real records, which every later release must verify."""

import shutil
from pathlib import Path

import pytest

from heldout.cli import exit_code

CONGESTION = Path(__file__).parents[2] / "examples" / "uet-congestion"


@pytest.mark.parametrize("round", [1, 2, 3])
def test_the_congestion_study_verifies(round):
    assert exit_code(["verify", str(CONGESTION / f"round{round}.yaml")]) == 0


def test_a_looser_margin_does_not_turn_the_congestion_study_into_a_pass(tmp_path):
    file = shutil.copytree(CONGESTION, tmp_path / "study") / "round3.yaml"
    file.write_text(file.read_text(encoding="utf-8").replace("±2%", "±3%"), encoding="utf-8")
    assert exit_code(["verify", str(file)]) == exit_code(["run", str(file)]) == 4
