"""From a hypothesis file to a verdict, and the steps that come out of order."""

import csv
import io
import json
import shutil

import pytest

from support.record_checker import check_record
from support.studies import HYPOTHESIS, RUNS, Study, cli, read_lines, replace_in

EXTERNAL = HYPOTHESIS.replace('python, function: "model.py:simulate"', "external")


def test_a_passing_round(frozen):
    ended = frozen("run", expect=0)
    results, seals = check_record(frozen.folder)
    assert len(results[1, 1]) == RUNS and frozen.events() == ["freeze", "start", "stop", "seal"]
    assert "PASS" in ended.out and seals[1, 1] in ended.out and seals[1, 1] in frozen.markdown_report()
    assert f"{RUNS} of {RUNS} runs" in ended.err and "\x1b" not in ended.out + ended.err
    for scenario in frozen.json_report()["hypotheses"][0]["scenarios"]:
        assert scenario["estimate"] == pytest.approx(-10, abs=1)
        for pair in scenario["pairs"]:
            assert pair["candidate"] == results[1, 1][scenario["scenario"], "new", pair["seed"]]["time"]


def test_only_run_exits_1_for_a_failing_round(study):
    study.edit("2%", "20%")
    study("freeze", expect=0)
    assert "refuted" in study("run", expect=1).out
    study("run", expect=1)
    for command in ("check", "freeze", "report", "verify", "plan"):
        study(command, expect=0)
    assert cli("status", study.folder).code == 0


def test_check_prints_the_plan_and_writes_nothing(study):
    before = study.contents()
    ended = study("check", expect=0)
    assert all(part in ended.out for part in ("16 runs", "8 held-out seeds", "model.py", "H1", "2%"))
    assert not ended.err and study.contents() == before and set(study.calls()) <= {1, 2, 3}


@pytest.mark.parametrize(("margin", "said"), [("2%", True), ("{absolute: 2}", False)])
def test_check_says_that_a_percentage_is_not_points(study, margin, said):
    study.edit("2%", margin)
    assert ("1% of the baseline's value, not one percentage point" in study("check", expect=0).out) == said


@pytest.mark.parametrize(
    "command", [["run"], ["plan"], ["report"], ["verify"], ["import", "x.csv"], ["freeze", "--amend", "x"]]
)
def test_a_step_before_the_freeze_exits_2(study, command):
    assert "not frozen" in study(*command, expect=2).err
    assert not (study.folder / "record").exists() and not study.calls()


@pytest.mark.parametrize("command", ["check", "pilot", "freeze"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("candidate:", "candidat:", "round1.yaml:20: "),
        ("2%", "2", "round1.yaml:23: "),
        ("model.py", "absent.py", "round1.yaml:6: "),
        ("heldout: 4", "heldout: 1", "no outcome could pass"),
        ("kind: python", "kind: python, files: [.]", "round1.yaml:6: "),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(study, command, old, new, message):
    study.edit(old, new)
    ended = study(command, expect=2)
    assert message in ended.err and ended.err.count("\n") == 1 and not ended.out
    assert set(study.contents()) == {"round1.yaml", "model.py"} and not (study.folder / "record").exists()


@pytest.mark.parametrize("command", ["check", "pilot", "freeze", "run", "report", "verify", "plan", "status"])
def test_a_missing_file_gives_one_line(tmp_path, command):
    ended = cli(command, tmp_path / "absent.yaml")
    assert ended.code == 2 and "absent.yaml" in ended.err and ended.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_held_out_seeds_are_new_and_the_same_for_every_arm(finished):
    by_arm = {"old": set(), "new": set()}
    for scenario, arm, seed in check_record(finished.folder)[0][1, 1]:
        by_arm[arm].add((scenario, seed))
    seeds = {seed for _, seed in by_arm["old"]}
    assert by_arm["old"] == by_arm["new"] and len(seeds) == 8 and not seeds & {1, 2, 3}
    assert set(finished.calls()) == seeds | {1, 2, 3}


def test_the_same_file_has_the_same_digest_anywhere_but_seeds_nobody_could_know(frozen, tmp_path):
    twin = Study.create(tmp_path / "twin")
    digest = read_lines(frozen.ledger)[0]["digest"]
    assert digest in twin("freeze", expect=0).out
    assert not set(twin.seeds()["light"]) & set(frozen.seeds()["light"])


def test_nothing_is_frozen_or_run_twice(finished):
    before, calls = finished.contents(), finished.calls()
    assert "Already frozen" in finished("freeze", expect=0).out
    assert "nothing has changed" in finished("freeze", "--amend", "A better draw", expect=2).err
    finished("run", expect=0)
    assert (finished.contents(), finished.calls()) == (before, calls)


def test_a_report_before_any_run_is_the_registration(frozen):
    frozen("report", expect=0)
    assert read_lines(frozen.ledger)[0]["digest"] in frozen.markdown_report()
    assert "none yet" in frozen("verify", expect=0).out and frozen.events() == ["freeze"]


def test_notes_reach_the_report_and_break_nothing(finished):
    (finished.folder / "notes1.md").write_bytes("\ufeffWritten at the café.\r\n".encode())
    finished("report", expect=0)
    assert "Written at the café." in finished.markdown_report()
    finished("verify", expect=0)


def test_unreadable_notes_are_refused_before_anything_is_run(frozen):
    (frozen.folder / "notes1.md").write_bytes("café".encode("cp1252"))
    assert "notes1.md:1: this is not UTF-8" in frozen("run", expect=2).err
    assert frozen.events() == ["freeze"]


def test_an_amendment_is_a_new_attempt_and_the_failure_stays(study):
    study.edit("2%", "20%")
    study("freeze", expect=0)
    study("run", expect=1)
    first = study.results.read_bytes()
    study.edit("20%", "2%")
    study("freeze", expect=4)
    study("freeze", "--amend", " ", expect=2)
    assert "improves_by changed from 20% to 2%" in study("freeze", "--amend", "A typing slip", expect=0).out
    study("run", expect=0)
    assert all(
        part in study.markdown_report() for part in ("PASS at attempt 2", "A typing slip", "FAIL", "20%")
    )
    assert (
        not set(study.seeds(1)["light"]) & set(study.seeds(2)["light"])
        and study.results.read_bytes() == first
    )
    assert list(check_record(study.folder)[1]) == [(1, 1), (1, 2)]
    study.edit("2%", "20%")
    study("run", expect=4)


def test_a_copy_under_another_name_gets_no_seeds_of_its_own(finished):
    copy = finished.folder / "again.yaml"
    shutil.copy(finished.file, copy)
    assert "Already frozen" in cli("freeze", copy).out
    replace_in(copy, "2%", "1%")
    for command in (["check"], ["pilot"], ["freeze"], ["freeze", "--amend", "x"], ["run"]):
        ended = cli(*command, copy)
        assert (
            ended.code == 2
            and "again.yaml:2: round: this round is already frozen from round1.yaml" in ended.err
        )
    assert "its number is taken" in cli("status", finished.folder).out
    finished.file.unlink()
    assert cli("freeze", copy).code == 4 and len(check_record(finished.folder)[0]) == 1


def test_a_lower_number_does_not_hide_a_failed_round(study):
    study.edit("round: 1\ntitle: A faster café", "round: 7\ntitle: The one that failed")
    study.edit("2%", "20%")
    study("freeze", expect=0)
    study("run", expect=1)
    study.file.write_text(HYPOTHESIS, encoding="utf-8")
    study("freeze", expect=0)
    study("run", expect=0)
    assert "The one that failed" in study.markdown_report() and "FAIL" in study.markdown_report()


def test_work_on_the_next_round_does_not_break_this_one(finished):
    report, second = finished.markdown_report(), finished.folder / "round2.yaml"
    second.write_text(HYPOTHESIS.replace("round: 1", "round: 2"), encoding="utf-8")
    replace_in(finished.model, "100 +", "200 +")
    assert cli("freeze", second).code == 0
    finished("verify", expect=0)
    finished("report", expect=0)
    assert finished.markdown_report() == report
    assert "model.py" in finished("verify", "--rerun", "1", expect=4).err


def test_status_lists_every_round(finished):
    for number in (2, 3, 4):
        (finished.folder / f"r{number}.yml").write_bytes(
            HYPOTHESIS.replace("round: 1", f"round: {number}").encode()
        )
    for number in (2, 3):
        cli("freeze", finished.folder / f"r{number}.yml")
    replace_in(finished.folder / "r3.yml", "2%", "1%")
    (finished.folder / "broken.yaml").write_text("hypotheses: [")
    (finished.folder / "settings.yaml").write_text("rate: 1")
    ended = cli("status", finished.folder)
    rows = [" ".join(line.split()) for line in ended.out.splitlines()[1:] if line.lstrip()[:1].isdigit()]
    starts = [
        "1 round1.yaml sealed PASS",
        "2 r2.yml frozen -",
        "3 r3.yml frozen, file changed",
        "4 r4.yml not frozen",
    ]
    assert [row[: len(start)] for row, start in zip(rows, starts, strict=True)] == starts
    assert ended.code == 0 and "broken.yaml" in ended.err and "settings.yaml" not in ended.err


def test_a_pilot_gives_no_verdict_and_freeze_holds_it_against_the_final_criteria(study):
    ended = study("pilot", expect=0)
    assert (
        "PASS" not in ended.out
        and set(study.calls()) == {1, 2, 3}
        and len(list(study.folder.rglob("pilot1-*"))) == 1
    )
    assert not study.copy(study.folder.with_name("modest"))("freeze", expect=0).err
    study.edit("2%", "10.5%")
    assert "warning: H1" in study("freeze", expect=0).err


def test_a_pilot_cannot_peek_at_held_out_seeds(frozen):
    peek = frozen.folder / "round2.yaml"
    text = HYPOTHESIS.replace("round: 1", "round: 2").replace("1-3", str(frozen.seeds()["light"]))
    peek.write_text(text, encoding="utf-8")
    for command in ("check", "pilot", "freeze"):
        assert "is held out for the unfinished round 1" in cli(command, peek).err
    assert not frozen.calls()
    frozen("run", expect=0)
    assert cli("pilot", peek).code == 0


def test_no_name_steers_a_write_out_of_the_study(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/shared.txt").write_text("data")
    text = (
        HYPOTHESIS.replace("light", "../../../../../s")
        .replace(" new", f" {tmp_path}/arm")
        .replace("H1", "../../../../h")
    )
    study = Study.create(
        tmp_path / "a/b/study", text.replace("python,", "python, files: [../../shared.txt],")
    )
    for command in (["pilot"], ["freeze"], ["run"], ["report", "--format", "html"], ["verify"]):
        study(*command, expect=0)
    outside = {path.name for path in tmp_path.rglob("*") if not path.is_relative_to(study.folder)}
    assert outside == {"a", "b", "shared.txt"}
    copies = [path for path in (study.folder / "record").rglob("*") if path.is_file()]
    assert [path.read_bytes() for path in copies].count((tmp_path / "a/shared.txt").read_bytes()) == 1


def test_a_large_pinned_file_is_only_hashed(study):
    (study.folder / "data.bin").write_bytes(bytes(1_000_001))
    study.edit("python,", "python, files: [data.bin],")
    study("freeze", expect=0)
    assert not list(study.attempt.rglob("data.bin"))
    (study.folder / "data.bin").write_bytes(bytes(1_000_002))
    assert "data.bin" in study("run", expect=4).err


def results_file(study, value, rows=slice(None)):
    plan = list(csv.DictReader(io.StringIO(study("plan", expect=0).out)))[rows]
    path = study.folder / "results.csv"
    path.write_text("run_id,time\n" + "".join(f"{row['run_id']},{value(row)}\n" for row in reversed(plan)))
    return path


def test_the_published_incast_means_fail_the_published_rule(tmp_path):
    study = Study.create(tmp_path, EXTERNAL.replace("improves_by: 2%", "within: ±2%, test: point"))
    means = {("light", "new"): 2530, ("light", "old"): 2455, ("heavy", "new"): 2507, ("heavy", "old"): 2450}
    study("freeze", expect=0)
    ended = study("import", results_file(study, lambda row: means[row["scenario"], row["arm"]]), expect=1)
    scenarios = study.json_report()["hypotheses"][0]["scenarios"]
    assert [(round(s["estimate"], 1), s["verdict"]) for s in scenarios] == [(3.1, "FAIL"), (2.3, "FAIL")]
    assert all(
        figure in text for figure in ("+3.1%", "+2.3%") for text in (ended.out, study.markdown_report())
    )


def test_results_come_back_in_batches_and_are_never_overwritten(tmp_path):
    def value(row):
        return float(row["gain"]) * 100 + int(row["seed"]) % 997 / 1000

    study = Study.create(tmp_path, EXTERNAL)
    study("freeze", expect=0)
    assert "heldout import" in study("run", expect=2).err and study.events() == ["freeze"]
    last = study("plan").out.splitlines()[-1].split(",")[0]
    assert last in study("import", results_file(study, value, slice(10)), expect=3).err
    before = study.results.read_bytes()
    assert "never overwritten" in study("import", results_file(study, lambda row: 1), expect=2).err
    assert study.results.read_bytes() == before
    study("import", results_file(study, value, slice(10, None)), expect=0)
    study("verify", "--rerun", "1", expect=2)
    assert len(check_record(study.folder)[0][1, 1]) == RUNS


def test_a_witnessed_round_takes_no_imported_results(frozen):
    assert "external" in frozen("import", results_file(frozen, lambda row: row["gain"]), expect=2).err
    assert not frozen.results.exists()


def test_the_schema_takes_good_files_and_refuses_bad_ones():
    from jsonschema import Draft202012Validator
    from ruamel.yaml import YAML

    schema = json.loads(cli("schema").out)
    Draft202012Validator.check_schema(schema)
    is_valid, load = Draft202012Validator(schema).is_valid, YAML(typ="safe").load
    assert is_valid(load(HYPOTHESIS)) and is_valid(load(EXTERNAL.replace("2%", "{absolute: 1}")))
    for old, new in [
        ("2%", "2"),
        ("baseline", "baselin"),
        ("function", "functon"),
        ("lower", "less"),
        ("\n  - Only a model.", " []"),
    ]:
        assert not is_valid(load(HYPOTHESIS.replace(old, new))), new
