"""The tutorial, as a reader would type it."""

import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
BLOCK = re.compile(r"(?:Save this as `(\S+)`:\s+)?```\w+\n(.*?)```", re.DOTALL)


def test_the_tutorials_commands_do_what_it_says(tmp_path):
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        **{f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")},
    }
    printed = {}
    for file, block in BLOCK.findall(TUTORIAL.read_text(encoding="utf-8")):
        if file:
            (tmp_path / file).write_text(block)
            continue
        for line in block.splitlines():
            command, _, code = line.partition("  # exits ")
            done = subprocess.run(
                command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            printed[line] = done.stdout + done.stderr
            assert done.returncode == int(code or 0), f"{command}\n{printed[line]}"

    assert re.search(r"H1.*PASS.*H2.*FAIL", printed["heldout run round1.yaml  # exits 1"], re.DOTALL)
    assert "no_worse_than" in printed["heldout run round1.yaml  # exits 4"]
    assert "Restock to a forecast" in (tmp_path / "REPORT2.md").read_text(encoding="utf-8")
    assert "seven herons at dusk" in (tmp_path / "REPORT2.html").read_text(encoding="utf-8")
