import csv
import io
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heldout
from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import CAME_EMPTY, Result, Run
from heldout_validation.exchange import ArmRange, Awaiting, format_plan, read_results, table
from heldout_validation.exchange.numbers import Evidence, NumberReader
from support.runner_studies import write_study
from support.studies import cli, read_lines

PLAN = [Run("ra", "010", "old", 1234567), Run("rb", "010", "new", 1234567), Run("rc", "010", "old", 5)]
CLEAN = [Result("ra", "ok", {"mean_wait": 1.5}), Result("rb", "ok", {"mean_wait": 2530.25})]


def make_round(folder, metrics=("mean_wait",), **changes):
    return write_study(folder, {"kind": "external"}, metrics=metrics, scenarios={"010": {}}, **changes).round


@pytest.fixture
def summarise(tmp_path):
    def summarise(given, existing=(), metrics=("mean_wait",), decimal=None, columns=(), **changes):
        if isinstance(given, str | bytes):
            (tmp_path / "results.csv").write_bytes(given if isinstance(given, bytes) else given.encode())
            given = tmp_path / "results.csv"
        round, tries = make_round(tmp_path, metrics, **changes), Counter(each.run_id for each in existing)
        awaiting = Awaiting(round, tmp_path, PLAN, {each.run_id: each for each in existing}, tries)
        return read_results(given, awaiting, decimal, dict(columns))

    return summarise


@pytest.fixture
def read(summarise):
    return lambda *arguments, **options: plain(summarise(*arguments, **options))


def plain(imported):
    return [replace(result, facts=()) for result in imported.results]


def codes(imported):
    return [notice.code for notice in imported.notices]


def test_the_plan_has_a_column_per_parameter(tmp_path):
    arms = {"old": {"on": True, "note": 'a,"b"'}, "new": {"flags": ["-n", 2], "mean_wait": -1}}
    assert format_plan(make_round(tmp_path, arms=arms), PLAN[:2], tmp_path).splitlines() == [
        "run_id,scenario,arm,seed,note,on,flags,parameter.mean_wait",
        'ra,010,old,1234567,"a,""b""",true,,',
        'rb,010,new,1234567,,,"[""-n"", 2]",-1',
    ]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-2+f()", "'-2+f()"),
        ("--level=2", "--level=2"),
        (-1e-9, "-1e-09"),
    ],
)
def test_the_plan_holds_no_formula(tmp_path, value, cell):
    text = format_plan(make_round(tmp_path, defaults={"x": value}), PLAN, tmp_path)
    assert next(csv.DictReader(io.StringIO(text)))["x"] == cell


@pytest.mark.parametrize(
    "text",
    [
        "run_id,mean_wait\nra,1.5\nrb,2530.25",
        "\ufeffrun_id,mean_wait\r\nra,1.5\r\nrb,2530.25\r\n",
        "run_id,mean_wait\rra,1.5\rrb,2.53025E+03\r",
        "sep=;\nrun_id;mean_wait\nra;1,5\nrb;2.530,25\n;\n",
        "run_id;mean_wait;\nra;1,500;\nrb;2\u202f530,25;\n",
        'run_id,mean_wait\nra,"1,5"\nrb, "2530,25"\n',
        'run_id,mean_wait\nra,1.500,\nrb,"2,530.25",\n',
        "Mean Wait\t Run ID \n1,5\tRA\n\n2530,25\trb\n",
        'Results, "week 3\n\nrun_id,mean_wait\n# by hand\nra,1.5\n,\nrb,2530.25\n',
        "job,run_id,mean_wait\n# by hand, today\n#1,ra,1.5\n#2,rb,2530.25\n",
        "run_id,mean_wait\nra,1.5\n\ufeffrun_id,mean_wait\nrb,2530.25\n",
        '"","run_id","mean_wait","error"\n"1","ra",1.5,NA\n"2","rb",2530.25,NA\n',
        'run_id,scenario,arm,seed,mean_wait\nra,10,old,"1,234,567",1.5\nrb,010,new,1234567.0,2530.25\n',
        "run_id,mean_wait,error\nra,1.5,0\nrb,2530.25,0.0\n",
        "run_id,mean_wait,error\nra,1.5,FALSE\nrb,2530.25,",
        "Run ID,Status,run_id,mean_wait\n0123,FINISHED,ra,1.5\n4567,finished,rb,2530.25\n",
        ",Unnamed: 0,run_id,gain,mean_wait\n0,0,ra,1,1.5\n1,1,rb,2,2530.25\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, text):
    imported = read(text)
    assert imported == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run_id,mean_wait\nra,1,5\n", ":2: this row has 3 cells.*decimal comma"),
        ("run_id,mean_wait,error\nra,1,5\n", ":2: .*decimal comma"),
        ("run_id,mean_wait,note\nra,1,5,\n", ":2: .*decimal comma"),
        ('run_id,mean_wait\nra,"2,530"\n', ":2: .*2,530 is ambiguous"),
        ("run_id;mean_wait\nra;2.530\n", ":2: .*2.530 is ambiguous"),
        ("run_id;mean_wait\nra;1,5\nrb;2.530\n", ":3: .*2.530 is ambiguous"),
        ("run_id;mean_wait\nra;1.5\nrb;2,530\n", ":3: .*2,530 is ambiguous"),
        ("run_id\tmean_wait\nra\t998\nrb\t1.002\n", ":3: .*1.002 is ambiguous"),
        ("run_id;mean_wait\nra;998\nrb;1,002\n", ":3: .*1,002 is ambiguous"),
        ("run_id,mean_wait,error\nra,inf,diverged\n", ":2: ra has both a value and the error"),
        ("mean_wait,run_id\n#DIV/0!,ra\n1,rb\n", ":2: .*not a number"),
        ("run_id,mean_wait\nra,5%\n", ":2: .*not a number"),
        ("run_id,mean_wait\nra,1_0\n", ":2: .*not a number"),
        ("run_id,mean_wait\nra,NA\n", ":2: .*write a plain number, NaN"),
        ("Title\nrun_id,mean_wait\nra,1\n\nra,1\n", ":5: ra is repeated: it is also on line 3"),
        ("run_id,mean_wait\nrx,1\nra,1\nry,1\n", ":2: unplanned run 'rx'.*\n.*:4: unplanned run 'ry'"),
        ("run_id,seed,mean_wait\nra,1.23E+06,1\n", ":2: the plan gives ra the seed 1234567"),
        ("run_id,arm,mean_wait\nra,new,1\n", ":2: the plan gives ra the arm old"),
        ("run_id,mean_wait,error\nra,1,killed\n", ":2: ra has both a value and the error"),
        ('run_id,mean_wait,note\nra,1,"open\nrb,2,x\n', ":2: .*quotation marks"),
        ("run_id,wait\nra,1\n", ":1: no column for the metric mean_wait"),
        ("run_id,mean_wait,mean_wait\nra,1,2\n", ":1: 2 columns are called mean_wait"),
        ("run_id,mean_wait\n", ":1: no row"),
        ("run_id,mean_wait\nra,\n", ":1: no row.*pandas writes NaN as an empty cell"),
        ("run_id,mean_wait\nra,true\n", ":2: .*type: binary"),
        pytest.param("run_id,mean_wait\n" + "," * 1_000_001, ":2: the limit for a line", id="long line"),
        pytest.param("run_id,mean_wait\n" + '"\n",' * 260_000, ":2: the limit for a row", id="long row"),
        ("", ":1: found no header"),
        ("run_id,mean_wait\n".encode("utf-16"), ":1: .*not UTF-8"),
    ],
)
def test_an_ambiguous_or_faulty_file_is_refused_with_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=rf"results\.csv{message}"):
        read(text)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_FILE_BYTES", 20)
    with pytest.raises(InputError, match="several batches"):
        read("run_id,mean_wait\nra,1.5\n")


def test_an_error_may_be_answered_later_but_an_answer_is_never_replaced(read):
    first = read("run_id,mean_wait,error\nra,1.5,\nrb,,out of memory\nrc,NaN,\n")
    assert first == [
        CLEAN[0],
        Result("rb", "error", {}, "out of memory"),
        Result("rc", "ok", {"mean_wait": None}),
    ]

    second = read("run_id,mean_wait\nrb,2530.25\nra,1.5\n", first)
    assert second == [CLEAN[1]]
    for row in ("ra,1.6,", "rc,1,", "ra,,crashed"):
        with pytest.raises(InputError, match="never overwritten"):
            read(f"run_id,mean_wait,error\n{row}\n", first)


def test_a_metric_may_be_called_error(read):
    imported = read("run_id,error,failure\nra,0.5,\nrb,,crashed\n", metrics=("error",))
    assert imported == [Result("ra", "ok", {"error": 0.5}), Result("rb", "error", {}, "crashed")]


def test_a_count_in_one_column_casts_no_doubt_on_the_decimals_of_another(read):
    assert read("run_id,a,b\nra,998,1.002\n", metrics=("a", "b"))[0].metrics == {"a": 998, "b": 1.002}


def test_a_half_filled_row_is_refused(read):
    with pytest.raises(InputError, match=":2: b is empty"):
        read("run_id,a,b\nra,1\n", metrics=("a", "b"))


@pytest.mark.parametrize(
    "text",
    [
        "run_id,mean_wait,error,host\nra,100,,n1\nrb,98",
        "run_id,mean_wait\nra,100\nrb,98",
        "run_id,mean_wait\n\nra,100",
        "run_id,mean_wait\nra,1.2345678e-05\nrb,1.2345678",
    ],
)
def test_a_last_row_that_looks_cut_is_a_warning_in_format_1_and_refused_in_format_2(summarise, text):
    taken = summarise(text)
    assert codes(taken) == ["row-cut-short"] and taken.warnings[0].startswith("results.csv:3: ")
    assert taken.results[-1].metrics == {"mean_wait": float(text.rpartition(",")[2])}
    with pytest.raises(InputError, match=r"results\.csv:3: .*cut short.*end it with a line break"):
        summarise(text, format=2)


@pytest.mark.parametrize("state", ["FA", ""])
def test_a_last_state_that_is_cut_gives_no_clean_result(summarise, state):
    text = f"run_id,mean_wait,Status\nra,1,FINISHED\nrb,1,{state}"
    assert "row-cut-short" in codes(summarise(text))
    assert [result.final for result in summarise(text, format=2).results] == [True, False]


def test_a_last_number_without_a_line_end_is_pointed_out(summarise):
    (note,) = summarise("run_id,mean_wait\nra,100\nrb,980").notices
    assert note.level == "note" and ":3: " in note.text and "980 was not cut short" in note.text
    assert not summarise("run_id,mean_wait,host\nra,100,n1\nrb,9,n").notices


def test_a_long_wrong_file_is_refused_without_reading_it_all(read):
    rows = b"run_id,mean_wait\n" + b"rx,1\n" * 10_000
    with pytest.raises(InputError, match=r":11: unplanned run.*\nand more"):
        read(rows + b"\xff")


@pytest.mark.parametrize(
    ("column", "state"),
    [
        ("Status", "FAILED"),
        ("State", "crashed"),
        ("state", "killed"),
        ("STATUS", "Running"),
        ("State", "NODE_FAIL"),
        ("run_status", "FAILED"),
        ("attributes.status", "KILLED"),
        ("JobState", "TIMEOUT"),
    ],
)
def test_a_run_that_did_not_finish_is_an_error_whatever_it_last_logged(read, column, state):
    imported = read(f"run_id,{column},mean_wait\nra,finished,1.5\nrb,{state},0.1\n")
    assert imported == [CLEAN[0], Result("rb", "error", {}, f"{column} is {state}")]


@pytest.mark.parametrize("column", ["state", "run_status", "JobState"])
@pytest.mark.parametrize(
    "state", ["PRUNED", "started", "DEADLINE", "abgebrochen", "中止", "done, but not well"]
)
def test_no_word_for_unfinished_gives_a_clean_result(summarise, column, state):
    text = f'run_id,{column},mean_wait\nra,COMPLETE,1.5\nrb,"{state}",0.1\n'
    failure = Result("rb", "error", {}, f"{column} is {state}")
    assert plain(summarise(text, format=2)) == [CLEAN[0], failure]
    assert [[fact.code for fact in each.facts] for each in summarise(text).results] == [
        [],
        ["row-state-unclear"],
    ]
    assert plain(summarise(f"{text}rb,COMPLETE,2530.25\n")) == [CLEAN[0], failure, CLEAN[1]]


def test_format_2_asks_about_states_that_show_no_word_for_finished(summarise):
    text = "run_id,solver_status,mean_wait\nra,optimal,1.5\n"
    assert codes(summarise(text)) == ["row-state-unclear"]
    with pytest.raises(InputError, match=r":2: solver_status is 'optimal'.*--column solver_status=`"):
        summarise(text, format=2)
    imported = summarise(text, format=2, columns={"solver_status": ""})
    assert (
        imported.results == (CLEAN[0],) and "pass over the column solver_status" in imported.notices[0].text
    )


@pytest.mark.parametrize("column", ["state", "trial_state", "JobState", "run.status"])
def test_in_format_2_a_batch_of_only_unfinished_runs_is_not_clean_either(summarise, column):
    with pytest.raises(InputError, match=rf":2: {column} is 'PRUNED'"):
        summarise(f"run_id,{column},mean_wait\nra,PRUNED,1.5\n", format=2)
    assert not summarise("run_id,random_state,mean_wait\nra,None,1.5\nrb,7,2\n", format=2).notices


def test_a_crash_and_its_retry_are_both_recorded_and_only_once(read, summarise):
    header, crash, retry = "run_id,status,mean_wait\n", "ra,FAILED,9\n", "ra,FINISHED,1.5\n"
    failure = Result("ra", "error", {}, "status is FAILED")
    assert read(header + retry + crash) == read(header + crash + retry) == [failure, CLEAN[0]]
    assert read(header + retry + crash + crash, [failure]) == [failure, CLEAN[0]]
    assert read(header + retry + crash, [failure]) == [CLEAN[0]]
    again = summarise(header + retry + crash, [failure, CLEAN[0]])
    assert (again.results, again.notices, again.repeated, again.errors) == ((), (), 1, 1)
    late = summarise(header + retry + crash, [CLEAN[0]])
    assert late.results == () and codes(late) == ["failure-after-answer"]
    with pytest.raises(InputError, match=":4: ra is repeated: it is also on line 2"):
        read(header + retry + crash + "ra,FINISHED,1.4\n")
    with pytest.raises(InputError, match=":102: ra is repeated: the limit"):
        read(header + crash * 101)


TRACKED = "run_id,mean_wait,params.job,metrics.wait\n07,1,ra,1.5\n08,2,rb,2530.25\n09,3,,\n"
NAMES = {"run_id": "params.job", "mean_wait": "metrics.wait"}


def test_a_named_column_wins_over_one_that_has_the_name(summarise):
    imported = summarise(TRACKED, columns=NAMES)
    assert list(imported.results) == CLEAN and imported.warnings == ()
    assert [notice.text for notice in imported.notices] == [
        "An import was told to read run_id from the column params.job and read mean_wait from the column "
        "metrics.wait.",
        "An import passed over rows that name no run: 1.",
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "unplanned run '07'.*--column run_id=COLUMN"),
        ({"run_id": "job"}, "no header with a job column"),
        (NAMES | {"mean_wait": "metrics.wiat"}, ":1: no column is called metrics.wiat; did you mean"),
        (NAMES | {"mean_wiat": "mean_wait"}, "nothing is called mean_wiat; did you mean 'mean_wait'"),
        (NAMES | {"seed": "metrics.wait"}, "metrics.wait cannot be both mean_wait and seed"),
    ],
)
def test_a_wrong_name_for_a_column_is_refused(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(TRACKED, columns=columns)


def test_a_dataframe_is_read_as_its_file_would_be(read):
    frame = pd.read_csv(io.StringIO(TRACKED))
    assert read(frame, columns=NAMES) == read(frame.set_index("params.job"), columns=NAMES) == CLEAN
    with pytest.raises(InputError, match=r"the DataFrame's row 0: unplanned run '7'"):
        read(frame)
    with pytest.raises(InputError, match="the DataFrame: no column for run_id"):
        read(frame.drop(columns="run_id"))
    with pytest.raises(InputError, match="or a pandas DataFrame, not list"):
        read([{"run_id": "ra"}])


def test_a_dataframes_nan_is_a_value_only_where_it_is_judged(read):
    frame = pd.DataFrame(
        {
            "run_id": ["ra", "rb", "rc"],
            "seed": [1234567, np.nan, 5],
            "mean_wait": [1.002, np.nan, np.nan],
            "error": [np.nan, np.nan, "killed"],
            "loss": [np.array([3, np.nan]), None, None],
        }
    )
    assert read(frame, format=2, declared={"loss": {"type": "curve"}}) == [
        Result("ra", "ok", {"mean_wait": 1.002}, curves={"loss": [3, None]}),
        Result("rb", "ok", {"mean_wait": None}),
        Result("rc", "error", {}, "killed"),
    ]


def test_infinity_counts_as_the_limit_of_a_censored_metric(read):
    imported = read(
        "run_id,mean_wait\nra,inf\nrb,-Infinity\nrc,1e999\n", declared={"mean_wait": {"censor_at": 9}}
    )
    assert [result.metrics["mean_wait"] for result in imported] == [9, None, 9]


def test_the_plan_has_each_runs_case_and_an_import_is_held_to_it(tmp_path):
    (tmp_path / "items.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(40)))
    drawn = {"load": {"uniform": [0.2, 0.9]}, "traffic": {"senders": {"integers": [2, 32]}}}
    cases = {"any": drawn | {"item": {"pool": "items.jsonl"}}}
    source = write_study(tmp_path, {"kind": "external"}, format=2, scenarios={"fixed": {}}, cases=cases)
    heldout.freeze(source.path)
    plan = pd.read_csv(io.StringIO(heldout.plan(source.path)))
    old, new = (plan[(plan.scenario == "any") & (plan.arm == arm)] for arm in ("old", "new"))
    assert old.load.between(0.2, 0.9).all() and old.load.nunique() == old["item"].nunique() == 5
    assert list(old.load) == list(new.load) and list(old["item"]) == list(new["item"])
    assert [json.loads(cell)["senders"] for cell in old.traffic] == list(old["traffic.senders"])
    assert all(json.loads(cell)["n"] in range(40) for cell in old["item"])
    answered = plan.assign(score=1.5, load=plan.load.round(8))
    imported = heldout.preview_import(source.path, answered)
    assert imported.notices == () and all(each.metrics == {"score": 1.5} for each in imported.results)
    assert codes(heldout.preview_import(source.path, answered.assign(load=0.1))) == ["row-other-parameter"]


def test_the_record_keeps_a_crash_its_retry_and_the_doubts_of_an_export(tmp_path):
    source = write_study(tmp_path, {"kind": "external"})
    heldout.freeze(source.path)
    plan = pd.read_csv(io.StringIO(heldout.plan(source.path)))
    export = pd.DataFrame({"job": plan.run_id, "value": 1 + plan.index / 100, "state": "COMPLETE"})
    export.loc[1, "state"] = "PRUNED"
    pd.concat([export, export[:1].assign(state="FAIL")]).to_csv(path := tmp_path / "trials.csv")
    for _ in range(2):
        cli("import", source.path, path, "--column", "run_id=job", "--column", "score=value")
        found = heldout.verify(source.path)
        assert found.verdict == "PASS" and {"row-state-unclear", "column-chosen"} <= set(codes(found))
        (log,) = tmp_path.glob("record/round1/*/results.jsonl")
        tries = [each["status"] for each in read_lines(log) if each.get("run_id") == plan.run_id[0]]
        assert tries == ["error", "ok"] and str(tmp_path) not in log.read_text(encoding="utf-8")
    assert "NAME=COLUMN" in cli("import", source.path, path, "--column", "job").err


def test_a_state_that_is_a_parameter_or_unknown_fails_no_run(summarise):
    text = "run_id,state,Status,mean_wait\nra,running,odd,1.5\n"
    imported = summarise(text, defaults={"state": "running"})
    assert plain(imported) == [CLEAN[0]]
    assert "Status 'odd' are taken as finished" in imported.warnings[0]


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        *[
            ("status", "ok", state)
            for state in ("completed with errors", "Completed (timeout)", "done: diverged", "success=false")
        ],
        ("run_status", "FINISHED", "Finished (failed)"),
        ("error_message", "", "OOM"),
        ("errors", "none", "OOM"),
        ("exit_code", "0", "137"),
        ("success", "True", "False"),
        ("failed", "False", "True"),
        ("done", "True", "False"),
        ("phase", "Succeeded", "Evicted"),
    ],
)
def test_a_sign_of_failure_beside_an_answer_is_pointed_out(summarise, column, good, bad):
    imported = summarise(f"run_id,mean_wait,{column}\nra,1.5,{good}\nrb,2.5,{bad}\n")
    assert imported.answers == 2
    assert f"rows with {column} {bad!r} are taken as finished runs" in imported.warnings[0]
    assert [bool(result.facts) for result in imported.results] == [False, True]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("run_id,mean_wait,status\nra,1.5,ok\nrb,2.5\n", "an empty status"),
        ("run_id,mean_wait,note\nra,900\nrb,1,204\n", ":2: this row ends before note"),
        ("run_id,mean_wait,note\nra,900,\nrb,1,204\n", ":3: mean_wait is read as 1; if 1,204 is one"),
        ("run_id,x,mean_wait,y\nra,7,900,1.5\nrb,950,1.5\n", ":3: this row ends before y"),
        ("run_id,gain,mean_wait\nra,1,1.5\nrb,1,2.5\n", ":3: the plan has gain 2, but this row says '1'"),
    ],
)
def test_a_row_that_may_not_be_what_it_seems_is_pointed_out(summarise, text, warning):
    assert any(warning in told for told in summarise(text).warnings)


@pytest.mark.parametrize(
    "text",
    [
        "run_id,mean_wait,note,error\nra,1.5,slow node\nrb,2.5\nrc,,,killed\n",
        "run_id,mean_wait,errors,failed\nra,12,300,0\nrb,15,7,25\n",
        "run_id,mean_wait,status\nra,1.5,\nrb,2.5,failed\n",
        "run_id,gain,mean_wait,status\nra,1.0,1.5,Succeeded\nrb,2.00,2.5,COMPLETED\n",
        "run_id,mean_wait,random_state,hidden_state,http_status\nra,1.5,0,lstm,200\nrb,2.5,42,None,304\n",
    ],
)
def test_an_ordinary_file_gets_no_warning(summarise, text):
    assert summarise(text).warnings == ()


def test_an_empty_row_is_noted_once_and_replaces_nothing(summarise):
    text = "run_id,mean_wait\nra,1.5\nrb,\n"
    first = summarise(text)
    assert plain(first) == [CLEAN[0], Result("rb", "error", {}, CAME_EMPTY)]
    assert ":3: the row came empty" in first.warnings[0] and 'na_rep="NaN"' in first.warnings[0]
    for before in (first.results, CLEAN, [CLEAN[0], Result("rb", "error", {}, "killed")]):
        assert summarise(text, before).results == ()


@pytest.mark.parametrize(("decimal", "value"), [(",", 2.53), (".", 2530)])
def test_the_decimal_mark_can_be_stated(read, decimal, value):
    assert read("run_id;mean_wait\nra;998\nrb;2,530\n", decimal=decimal)[1].metrics == {"mean_wait": value}
    with pytest.raises(InputError, match=r":3: .*does not fit"):
        read("run_id;mean_wait\nra;1\nrb;" + {",": "2.5\n", ".": "2,5\n"}[decimal], decimal=decimal)


@pytest.mark.parametrize(
    ("recorded", "cell", "value"),
    [
        (952, "1,253", None),
        (952.5, "1,253", None),
        (1.253, "952", None),
        (1.1, "1,253", 1.253),
        (1.5, "952", 952),
    ],
)
def test_answers_on_record_count_when_a_number_is_ambiguous(read, summarise, recorded, cell, value):
    arguments = f"run_id;mean_wait\nrb;{cell}\n", [Result("ra", "ok", {"mean_wait": recorded})]
    if value is None:
        with pytest.raises(InputError, match=rf"ambiguous beside the recorded {recorded}.*--decimal"):
            read(*arguments, format=2)
        taken = summarise(*arguments)
        assert codes(taken) == ["row-number-ambiguous"] and f"recorded {recorded}" in taken.warnings[0]
        assert taken.results[0].metrics == {"mean_wait": float(cell.replace(",", "."))}
        assert read(*arguments, decimal=".")[0].metrics == {"mean_wait": int(cell.replace(",", ""))}
    else:
        assert read(*arguments, format=2)[0].metrics == {"mean_wait": value}


def test_a_binary_column_takes_booleans_and_nothing_but_0_and_1(read):
    declared = {"mean_wait": {"type": "binary"}}
    imported = read("run_id,mean_wait\nra,False\nrc,0.0\nrb,TRUE", declared=declared)
    assert [result.metrics["mean_wait"] for result in imported] == [0, 0, 1]
    with pytest.raises(InputError, match=r":2: metric 'mean_wait' is 2.0, but"):
        read("run_id,mean_wait\nra,2\n", declared=declared)


def test_every_other_number_is_kept_up_to_the_limit(summarise):
    imported = summarise('run_id,mean_wait,cpu,ok,host,size\nra,1.5,7,true,n1,"1,200"\nrb,2.5,,false,n2,5\n')
    assert [result.metrics for result in imported.results] == [
        {"mean_wait": 1.5, "cpu": 7, "ok": 1},
        {"mean_wait": 2.5, "ok": 0, "size": 5},
    ]
    assert imported.notices[-1].text.endswith("no number in the unjudged size.")
    wide = f"run_id,{','.join(f'x{n}' for n in range(150))},mean_wait\nra{',1.5' * 151}\n"
    assert len(summarise(wide).results[0].metrics) == 101
    assert summarise(wide, CLEAN).repeated == 1


def test_the_summary_counts_rows_and_gives_each_arms_range(summarise):
    imported = summarise("run_id,mean_wait\nrb,NaN\nra,1.5\nrc,-4\n", [CLEAN[0]])
    assert (imported.rows, imported.answers, imported.repeated, imported.errors) == (3, 2, 1, 0)
    assert imported.ranges == (
        ArmRange("mean_wait", "old", 2, -4, 1.5, 0),
        ArmRange("mean_wait", "new", 0, None, None, 1),
    )


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=4),
    st.sampled_from(
        [(",", ".", ""), (",", ".", ","), (";", ",", ""), (";", ",", "."), ("\t", ",", " "), (";", ".", "'")]
    ),
)
def test_a_number_is_read_rightly_or_called_ambiguous(thousandths, convention):
    delimiter, decimal, group = convention
    values = [number / 1000 for number in thousandths]
    marks = str.maketrans({".": decimal, ",": group})
    cells = [f"{value:,.3f}".rstrip("0").rstrip(".").translate(marks) for value in values]
    stated = NumberReader(Evidence.of(cells), delimiter, decimal)
    assert list(map(stated.read, cells)) == values
    reader = NumberReader(Evidence.of(cells), delimiter)
    for cell, value in zip(cells, values, strict=True):
        try:
            assert reader.read(cell) == value
        except ValueError as error:
            assert "ambiguous" in str(error)
