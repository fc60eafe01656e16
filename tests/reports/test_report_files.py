"""Reports and tables on disk: where they go, that they stay true, and that an edit shows."""

import csv
import io
import json
import shutil

import pandas
import pytest

import heldout
from heldout_reports import RENDERERS, render
from heldout_reports.audit import Written, disagreement
from heldout_reports.formats.stamp import checksum, split
from heldout_reports.model.scale import Scale
from heldout_reports.sections import trust
from heldout_reports.sections.findings import findings_of
from heldout_reports.sections.tidy import result_rows, run_rows
from support.report_inputs import make_attempt, make_input, make_round, noisy
from support.report_reading import markdown_of
from support.studies import cli, git, replace_in

ROUND = """\
round: 1
title: A cheaper way
limits: [A toy.]
runner: {kind: external}
arms: {old: {k: 0}, new: {k: 1}}
baseline: old
metrics: {cost: {unit: ms, better: lower}}
scenarios: {"=small": {size: {rows: 2}}}
seeds: {heldout: 3}
hypotheses:
  - {id: H1, claim: It costs less., candidate: new, metric: cost, criterion: {improves_by: 2%}}
"""


def answer(file, new):
    """The old arm costs 100, 200 and 300, and the new one `new` times as much."""
    rows = list(csv.DictReader(io.StringIO(heldout.plan(file))))
    seeds = list(dict.fromkeys(row["seed"] for row in rows))
    costs = [100 * (1 + seeds.index(row["seed"])) * (new if row["arm"] == "new" else 1) for row in rows]
    table = file.parent.parent / "results.csv"
    table.write_text(
        "run_id,cost\n" + "".join(f"{r['run_id']},{c}\n" for r, c in zip(rows, costs, strict=True))
    )
    return heldout.import_results(file, table)


@pytest.fixture(scope="module")
def passed_once(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("reported") / "study").mkdir()
    (file := folder / "round1.yaml").write_text(ROUND)
    heldout.freeze(file)
    answer(file, 0.75)
    for form in RENDERERS:
        heldout.report(file, form)
    return folder


@pytest.fixture
def file(passed_once, tmp_path):
    return shutil.copytree(passed_once, tmp_path / "study") / "round1.yaml"


def house_style(folder):
    folder.mkdir()
    (folder / "report.md.j2").write_text(
        "# Ours\n\nIt is a {{ report.verdict }}.\n{% for h in report.hypotheses if h.verdict %}\n\n"
        "{{ h.id }}: {{ h.scenarios[0].estimate | percent }}\n{% endfor %}\n"
    )
    return folder


def complaint(file):
    with pytest.raises(heldout.IntegrityError) as caught:
        heldout.verify(file, reports=True)
    return str(caught.value)


def test_export_gives_tidy_rows(file):
    runs = pandas.DataFrame(heldout.export(file))
    assert list(runs.columns) == [
        "scenario",
        "arm",
        "seed",
        "k",
        "size.rows",
        "cost",
        "status",
        "error",
        "run_id",
    ]
    assert runs.groupby("arm").cost.mean().to_dict() == {"old": 200, "new": 150}
    assert [pair["change"] for pair in heldout.export(file, "pairs")] == pytest.approx([-25] * 3)
    (result,) = heldout.export(file, "results")
    assert (result["estimate"], result["interval_high"]) == pytest.approx((-25, -25))
    assert (result["unit"], result["verdict"], result["baseline_sd"]) == ("percent", "PASS", 100)


def test_the_command_writes_the_same_rows_and_no_formula(file, tmp_path):
    assert cli("export", file, "--output", tmp_path / "runs.csv").code == 0
    written, rows = pandas.read_csv(tmp_path / "runs.csv"), pandas.DataFrame(heldout.export(file))
    assert written[["arm", "seed", "cost"]].equals(rows[["arm", "seed", "cost"]])
    assert (written.scenario[0], rows.scenario[0]) == ("'=small", "=small")


def test_no_column_hides_another():
    round = make_round(arms={"old": {"seed": 1, "mean_fct": 2}, "new": {"flags": ["-a"]}})
    row, *_, last = run_rows(make_attempt(round, lambda *_: {"mean_fct": 5.0, "arm": 6.0}))
    assert (row["arm"], row["metric.arm"], row["parameter.seed"]) == ("old", 6, 1)
    assert (row["mean_fct"], row["parameter.mean_fct"], row["flags"], last["flags"]) == (5, 2, None, '["-a"]')


def test_each_result_names_its_unit(every_kind):
    units = {row["hypothesis"]: row["unit"] for row in result_rows(findings_of(every_kind.current))}
    assert (units["means"], units["share"], units["value"]) == ("percent", "percent of seeds", "ms")


def test_output_works_for_every_format_and_its_links_hold(file, tmp_path):
    for form in RENDERERS:
        path = heldout.report(file, form, output=tmp_path / "paper" / f"my {form}.txt")
        assert "PASS" in path.read_text(encoding="utf-8")
    assert "(my-md-files/change-1.svg)" in (tmp_path / "paper/my md.txt").read_text(encoding="utf-8")
    assert (tmp_path / "paper/my-md-files/change-1.svg").is_file()


@pytest.mark.parametrize("name", ["round1.yaml", "record/ledger.jsonl", "notes1.md", "."])
def test_output_never_replaces_what_the_study_is_made_of(file, name):
    for write in (heldout.report, heldout.export):
        with pytest.raises(heldout.InputError):
            write(file, output=file.parent / name)
    heldout.verify(file)


def test_a_link_is_followed_only_where_the_user_names_it(file, tmp_path):
    (elsewhere := tmp_path / "elsewhere.txt").write_text("Mine.")
    for link in (file.parent / "REPORT1.md", tmp_path / "link.md"):
        link.unlink(missing_ok=True)
        link.symlink_to(elsewhere)
    heldout.report(file)
    assert elsewhere.read_text() == "Mine."
    heldout.report(file, output=tmp_path / "link.md")
    assert "Verdict: PASS" in elsewhere.read_text(encoding="utf-8")


def test_no_report_keeps_a_pass_that_is_no_longer_true(file):
    study = file.parent
    heldout.report(file, "html", template=house_style(study / "house"))
    reports = [heldout.report(file, "tex", output=study / "paper/results.tex"), *study.glob("REPORT1.*")]
    replace_in(file, "A toy.", "A mended toy.")
    heldout.freeze(file, amend="A bug")
    assert json.loads((study / "REPORT1.json").read_bytes())["verdict"] is None
    heldout.verify(file, reports=True)
    answer(file, 1.5)
    assert len(reports) == 6
    assert all("FAIL" in path.read_text(encoding="utf-8") for path in reports)
    assert "It is a FAIL." in (study / "REPORT1.html").read_text(encoding="utf-8")
    heldout.verify(file, reports=True)


def test_a_name_that_has_found_another_use_is_left_alone(file):
    summary = heldout.report(file, output=file.parent / "summary.md")
    summary.write_text("My own words.")
    replace_in(file, "A toy.", "A mended toy.")
    assert any("summary.md is out of date" in each for each in heldout.freeze(file, amend="A bug").warnings)
    assert summary.read_text() == "My own words."


def test_an_honest_study_passes_whatever_git_shows_by_now(file, tmp_path):
    study = file.parent
    git(study, "init")
    for form in RENDERERS:
        heldout.report(file, form)  # each says that nothing is committed
    (study / "notes1.md").write_text("Written later.")
    for message in ("results", "more"):
        git(study, "add", "-A")
        git(study, "commit", "--allow-empty", "-m", message)
    heldout.verify(file, reports=True)
    heldout.report(file, "html")
    git(study, "commit", "-am", "anchored")
    git(tmp_path, "clone", "--depth", "1", "--config", "core.autocrlf=true", study.as_uri(), "shallow")
    heldout.verify(shallow := tmp_path / "shallow/round1.yaml", reports=True)
    for form in ("md", "html", "json"):
        shutil.copy(heldout.report(shallow, form), study)
    heldout.verify(file, reports=True)
    heldout.report(file)
    replace_in(study / "REPORT1.md", "committed, but not before the results", "committed before any result")
    assert "REPORT1.md" in complaint(file)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("REPORT1.md", "25.0% lower", "35.0% lower"),
        ("REPORT1.md", "heldout did not witness them", ""),
        ("REPORT1.html", "Verdict: PASS", "Verdict: FAIL"),
        ("REPORT1.json", '"wins": 3', '"wins": 4'),
        ("REPORT1.json", '"warnings"', '"gone"'),
        ("REPORT1.tex", "25.0", "35.0"),
        ("REPORT1.xml", 'failures="0"', 'failures="1"'),
        ("record/round1/report/change-1.svg", "25.0%", "35.0%"),
    ],
)
def test_an_edit_shows(file, name, old, new):
    replace_in(file.parent / name, old, new)
    assert name in complaint(file)


@pytest.mark.parametrize("kept", [True, False])
def test_a_report_from_templates_is_checked_with_or_without_them(file, tmp_path, kept):
    path = heldout.report(file, template=house_style(tmp_path / "house"))
    if not kept:
        shutil.rmtree(tmp_path / "house")
    heldout.verify(file, reports=True)
    replace_in(path, "25.0", "35.0")
    assert ("35.0" if kept else "it has been edited") in complaint(file)


def test_reports_pass_after_a_release_has_reworded_them(file, monkeypatch):
    monkeypatch.setattr(trust, "seeds_sentence", lambda attempt: "Other words.")
    monkeypatch.setattr(Scale, "figure", lambda self, value: "other digits")
    before = {path: path.read_bytes() for path in file.parent.glob("REPORT1.*")}
    heldout.verify(file, reports=True)
    assert all(before[path] != path.read_bytes() for path in [heldout.report(file, f) for f in RENDERERS])


@pytest.mark.parametrize("form", RENDERERS)
def test_a_report_that_the_record_has_outgrown_shows(file, form):
    path = heldout.report(file, form)
    before = path.read_bytes()
    heldout.replicate(file, phrase="some words", by="A reader")
    heldout.verify(file, reports=True)
    path.write_bytes(before)
    assert f"{path.name} does not say what the record says: it is out of date" in complaint(file)


def test_a_changed_verdict_in_the_stamp_shows_too(file):
    replace_in(file.parent / "REPORT1.md", '"rows":[["PASS"', '"rows":[["FAIL"')
    assert 'rows[0][0] is "FAIL" where the record gives "PASS"' in complaint(file)


@pytest.mark.parametrize("form", RENDERERS)
@pytest.mark.parametrize(("old", "new"), [("PASS", "FAIL"), ("25.0", "35.0")])
def test_an_edit_shows_even_if_the_checksum_is_worked_out_anew(file, form, old, new):
    path = heldout.report(file, form)
    text = path.read_text(encoding="utf-8")
    edited = text.replace('"wins": 3', '"wins": 4') if form == "json" else text.replace(old, new, 2)
    was, now = (checksum(split(form, each)[0]) for each in (text, edited))
    path.write_text(edited.replace(was, now), encoding="utf-8")
    assert "where the record gives" in complaint(file)


def test_a_stamp_cannot_leave_out_what_the_record_has_outgrown(file):
    replace_in(file.parent / "REPORT1.md", '"pilots":0,', "")
    assert "pilots is null" in complaint(file)


def test_no_text_can_hide_in_a_stamp(file):
    replace_in(file.parent / "REPORT1.md", '{"version":1', '{"a":"-->FAIL<!--","version":1')
    assert "REPORT1.md" in complaint(file)


def test_a_round_that_no_older_release_could_read_needs_a_stamp():
    report = make_input(make_round(), noisy(), attempt={"rules_version": 3})
    text = markdown_of(report)
    assert disagreement(report, Written("md", text, None, None, render(report, "md").get)) is None
    bare = Written("md", text.partition("<!-- heldout-stamp")[0], None, None, render(report, "md").get)
    assert disagreement(report, bare) == "its stamp is missing or damaged"


def test_a_formatter_may_lay_out_the_json_and_an_editor_may_trim_lines(file):
    path = file.parent / "REPORT1.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()), sort_keys=True).replace("100.0,", "100,"))
    path = file.parent / "REPORT1.md"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().rstrip().replace(b"\n", b"\r\n"))
    heldout.verify(file, reports=True)


def test_notes_that_changed_after_their_report_show(file):
    (file.parent / "notes1.md").write_text("First thoughts.")
    heldout.report(file)
    (file.parent / "notes1.md").write_text("Second thoughts.")
    assert "the notes have changed" in complaint(file)
