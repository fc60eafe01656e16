import subprocess
import sys

from heldout_validation.runners.traits import traits_of
from support.runner_studies import python_study


def test_reading_traits_runs_none_of_the_study(tmp_path):
    source = python_study(tmp_path, "open('ran', 'w')")
    assert traits_of(source.round).own_program and not (tmp_path / "ran").exists()


def test_reading_traits_does_not_load_the_engine():
    script = "import sys, heldout_validation.runners.traits; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "heldout_validation.runners.traits" in loaded and "heldout_engine" not in loaded
