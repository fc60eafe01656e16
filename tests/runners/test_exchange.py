import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import Result, Run
from heldout_validation.exchange import format_plan, read_results, table
from heldout_validation.exchange.numbers import NumberReader
from support.runner_studies import write_study

PLAN = [Run("ra", "010", "old", 1234567), Run("rb", "010", "new", 1234567), Run("rc", "010", "old", 5)]
CLEAN = [Result("ra", "ok", {"mean_wait": 1.5}), Result("rb", "ok", {"mean_wait": 2530.25})]


def make_round(folder, metrics=("mean_wait",), **changes):
    return write_study(folder, {"kind": "external"}, metrics=metrics, scenarios={"010": {}}, **changes).round


@pytest.fixture
def read(tmp_path):
    def read(text, existing=(), metrics=("mean_wait",)):
        path = tmp_path / "results.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_results(path, make_round(tmp_path, metrics), PLAN, {r.run_id: r for r in existing})

    return read


def test_the_plan_has_a_column_per_parameter(tmp_path):
    arms = {"old": {"on": True, "note": 'a,"b"'}, "new": {"flags": ["-n", 2], "mean_wait": -1}}
    assert format_plan(make_round(tmp_path, arms=arms), PLAN[:2]).splitlines() == [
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
    text = format_plan(make_round(tmp_path, defaults={"x": value}), PLAN)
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
        'run_id,scenario,arm,seed,mean_wait\nra,10,old,"1,234,567",1.5\nrb,010,new,1234567.0,2530.25\nrc,10,old,5,\n',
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
    reader = NumberReader([cells], delimiter)
    for cell, value in zip(cells, values, strict=True):
        try:
            assert reader.read(cell) == value
        except ValueError as error:
            assert "ambiguous" in str(error)
