"""Cases through the command line, from the file to a clone's record."""

import csv
import io
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import heldout
from heldout_prereg.errors import IntegrityError
from heldout_prereg.plan.pools import check_listing
from support.record_checker import check_courses, file_hash
from support.runner_studies import install_htsim_stand_in
from support.studies import cli

# The new arm is 10% cheaper at a load of 0.3, and up to twice as dear away from it.
MODEL = """\
import json, random, sys

def cost(seed, tuned, load, item={"n": 0}):
    factor = 0.9 + 3 * (load - 0.3) ** 2 if tuned else 1
    noise = random.Random(f"{seed} {tuned}").random()
    return {"cost": factor * (100 + noise), "given": load, "n": item["n"]}

if __name__ == "__main__":
    print(json.dumps(cost(*map(json.loads, sys.argv[1:]))))
"""
PYTHON = {"kind": "python", "function": "model.py:cost"}
COMMAND = {
    "kind": "command",
    "argv": [sys.executable, "-S", "model.py", "{seed}", "{tuned}", "{load}", "{item}"],
}
NEAR = {"load": {"uniform": [0.25, 0.35]}, "item": {"pool": "pool.jsonl", "design": "0%"}}


def write_round(folder, number=1, *, metric="cost", margin=None, rows=12, padding="", **keys):
    (folder / "model.py").write_text(MODEL)
    (folder / "pool.jsonl").write_text(
        "".join(json.dumps({"n": n, "text": padding}) + "\n" for n in range(rows))
    )
    claim = {"id": "H1", "claim": "Cheaper.", "candidate": "new", "metric": metric, "better": "lower"}
    keys = {
        "runner": PYTHON,
        "arms": {"old": {"tuned": False}, "new": {"tuned": True}},
        "seeds": {"heldout": 8},
        "hypotheses": [claim | {"criterion": margin or {"improves_by": "2%"}}],
    } | keys
    path = folder / f"round{number}.yaml"
    return heldout.create(path, round=number, title="Tuned", limits="A model.", baseline="old", **keys)


def succeed(*arguments, code=0):
    ended = cli(*arguments)
    assert ended.code == code, ended.out + ended.err
    return ended.out + ended.err


def test_a_candidate_tuned_to_one_load_passes_as_a_scenario_and_fails_as_cases(tmp_path):
    fixed = write_round(tmp_path, 1, scenarios={"usual": {"load": 0.3}})
    drawn = write_round(tmp_path, 2, cases={"any": {"load": {"uniform": [0.2, 0.9]}}}, seeds={"heldout": 40})
    for file, code, verdict in ((fixed, 0, "PASS"), (drawn, 1, "FAIL")):
        succeed("freeze", file)
        assert f": {verdict}." in succeed("run", file, code=code)
    heaviest = max(heldout.export(drawn), key=lambda row: row["load"])
    assert heaviest["load"] == heaviest["given"]
    assert heldout.explain(drawn, scenario="any", arm="new", seed=heaviest["seed"]).warnings == ()


TRAFFIC = {"pattern": "permutation", "hosts": 16, "size": {"log_uniform": [2e4, 1e5]}}
FABRIC = {
    "arms": {"old": {}, "new": {}},
    "metric": "max_fct",
    "margin": {"worst_seed": "1%"},
    "cases": {"any": {"traffic": TRAFFIC, "degraded_links": {"integers": [0, 1]}}},
}


@pytest.mark.parametrize(
    "keys",
    [
        {"runner": PYTHON, "cases": {"any": NEAR}},
        {"runner": COMMAND, "cases": {"any": NEAR}},
        {"runner": {"kind": "engine"}, **FABRIC},
        {"runner": {"kind": "htsim", "binary": "htsim"}, **FABRIC},
    ],
    ids=lambda keys: keys["runner"]["kind"],
)
def test_a_clone_explains_replicates_and_reruns_cases_from_its_record_alone(tmp_path, keys):
    study, clone = tmp_path / "study", tmp_path / "clone"
    study.mkdir()
    install_htsim_stand_in(study / "htsim")
    file = write_round(study, seeds={"heldout": 4}, **keys)
    succeed("freeze", file)
    (study / "pool.jsonl").unlink()
    succeed("run", file)
    shutil.copytree(study / "record", clone / "record")
    file = Path(shutil.copy(file, clone))
    told = succeed("explain", file, "--scenario", "any", "--arm", "new")
    assert re.search(r"seed \d+ \((load|traffic.size)=", told) and "not the run on record" not in told
    succeed("replicate", file, "--phrase", "three grey herons", "--by", "A reader")
    assert "2 repeated with the same result" in succeed("verify", file, "--rerun", 2)

    # The independent checker draws the same values, and each run was given its own.
    for course in check_courses(clone):
        rows = heldout.export(file, phrase=course.phrase)
        assert len(rows) == 8
        for row in rows:
            for key, value in course.cases["any", row["seed"]].items():
                assert row[key] == (f"pool.jsonl:{row['n'] + 1:.0f}" if key == "item" else value)


def test_an_external_plan_has_the_cases_and_takes_their_results(tmp_path):
    file = write_round(tmp_path, runner={"kind": "external"}, cases={"any": NEAR}, seeds={"heldout": "all"})
    succeed("freeze", file)
    plan = list(csv.DictReader(io.StringIO(heldout.plan(file))))
    assert sorted(json.loads(row["item"])["n"] for row in plan) == sorted([*range(12)] * 2)
    with (tmp_path / "results.csv").open("w", newline="") as results:
        writer = csv.DictWriter(results, [*plan[0], "cost"])
        writer.writeheader()
        writer.writerows(row | {"cost": float(row["load"]) + (row["arm"] == "old")} for row in plan)
    assert "Round 1: PASS." in succeed("import", file, tmp_path / "results.csv")


def test_later_rounds_take_unspent_items_first_and_own_up_to_the_others(tmp_path):
    items = []
    for number in (1, 2):
        file = write_round(tmp_path, number, cases={"any": NEAR})
        foreseen = [notice.text for notice in heldout.check(file).notices if notice.code == "items-spent"]
        assert ["4 of the 8 items" in text for text in foreseen] == [True] * (number == 2)
        heldout.freeze(file)
        codes = {notice.code for notice in heldout.run(file).notices}
        assert ("items-spent" in codes) == (number == 2)
        items.append({row["item"] for row in heldout.export(file)})
    assert (len(items[0] | items[1]), len(items[0] & items[1])) == (12, 4)
    heldout.replicate(file, phrase="three grey herons", by="A reader")
    shared = len(items[1] & {row["item"] for row in heldout.export(file, phrase="three grey herons")})
    report = (tmp_path / "REPORT2.md").read_text(encoding="utf-8")
    assert "4 of the 8 items are spent" in report
    assert f"also ran {shared} of this replication's 8 items" in report
    assert len(check_courses(tmp_path)) == 3


def test_a_pool_too_large_for_the_record_is_not_needed_to_draw_or_to_verify(tmp_path):
    seeds = {"heldout": 8, "source": "challenge"}
    file = write_round(tmp_path, cases={"any": NEAR}, seeds=seeds, padding="a long text " * 10_000)
    succeed("freeze", file)
    pool = (tmp_path / "pool.jsonl").rename(tmp_path / "elsewhere")
    succeed("draw", file, "--phrase", "three grey herons", "--by", "A reader")
    assert "pool.jsonl" in cli("run", file).err
    pool = pool.rename(tmp_path / "pool.jsonl")
    succeed("run", file)
    pool.unlink()
    succeed("verify", tmp_path, "--reports")
    assert not any(b"a long text" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_listing_that_leaves_an_item_out_is_caught(tmp_path):
    round, rows = heldout.load(write_round(tmp_path, cases={"any": NEAR})).round, tmp_path / "pool.jsonl"
    check_listing(round.pools["any"], round.listings["any"], rows, file_hash(rows))
    with pytest.raises(IntegrityError, match=r"does not list the items that pool\.jsonl holds"):
        check_listing(round.pools["any"], round.listings["any"].partition(b"\n")[2], rows, file_hash(rows))


def test_more_items_do_not_hide_that_the_same_code_had_another_try(tmp_path):
    for number, rows, margin in ((1, 12, "50%"), (2, 30, "2%")):
        file = write_round(tmp_path, number, cases={"any": NEAR}, rows=rows, margin={"improves_by": margin})
        heldout.freeze(file)
        result = heldout.run(file, jobs=1)
    assert [notice.code for notice in result.notices if notice.level == "warning"] == ["same-code-again"]


def test_an_import_holds_a_changed_pool_against_the_freeze(tmp_path):
    file = write_round(tmp_path, runner={"kind": "external"}, cases={"any": NEAR})
    succeed("freeze", file)
    (tmp_path / "pool.jsonl").write_text("{}\n")
    (tmp_path / "results.csv").write_text("run_id,cost\n")
    assert "pool.jsonl" in succeed("import", file, tmp_path / "results.csv", code=4)
