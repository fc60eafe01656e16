"""The public API, and the examples in its documentation."""

import ast
import re
from pathlib import Path

import pytest

import heldout

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in examples("api.md", "python"):
        exec(example, {})
    assert "H1 busy PASS" in capsys.readouterr().out and Path("my-study/REPORT1.html").exists()


def test_the_documented_hypothesis_file_is_valid(tmp_path):
    (tmp_path / "round3.yaml").write_text(examples("hypothesis-file.md", "yaml")[0], encoding="utf-8")
    assert heldout.check(tmp_path / "round3.yaml").runs == 3 * (20 + 40)


def test_every_public_name_loads_is_typed_and_is_documented():
    tree = ast.parse(Path(heldout.__file__).read_text())
    imports = [
        node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and "heldout" in node.module
    ]
    assert {alias.name for node in imports for alias in node.names} == set(heldout.__all__)
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    for name in heldout.__all__:
        assert getattr(heldout, name).__name__ == name and re.search(rf"`{name}[`(]", page), name
    with pytest.raises(AttributeError):
        heldout.frieze  # noqa: B018


def test_a_loaded_file_is_read_afresh_by_each_step(frozen):
    source = heldout.load(frozen.file)
    assert source.round.hypotheses[0].criterion.margin.value == 2
    assert heldout.verify(source).verdict is None
    frozen.edit("2%", "1%")
    with pytest.raises(heldout.IntegrityError):
        heldout.run(source)


def test_a_result_names_what_is_missing_and_why(frozen):
    frozen.trigger("crash", 2)
    result = heldout.run(frozen.file, jobs=1)
    (run,) = result.missing
    assert (result.verdict, result.seal, run.seed) == ("INCOMPLETE", None, frozen.calls()[1])
    assert "the model broke" in result.errors[run.run_id] and result.report == frozen.folder / "REPORT1.md"
