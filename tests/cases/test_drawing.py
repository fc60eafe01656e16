"""Cases: what is drawn from ranges and pools, and what is refused."""

import decimal
import hashlib
import json
import math
import pickle
from collections import Counter

import pytest
from scipy import stats

from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.notices import notices
from heldout_prereg.plan.cases import find_spent, overlap_facts, spent_facts
from heldout_prereg.plan.parameters import RunParameters
from heldout_prereg.plan.pools import with_items
from heldout_prereg.plan.seeds import derive_seeds, design_plan, make_plan
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import read_source

FILE = """\
format: 2
round: 1
title: Cases
limits: None.
runner: {kind: external}
arms: {old: {}, new: {gain: 2}}
baseline: old
seeds: {design: 1-3, heldout: COUNT}
hypotheses:
  - {id: H1, claim: Better., candidate: new, metric: m, better: lower, criterion: {improves_by: 1%}}
cases:
  drawn:
"""
LINE = 13  # of the first key that a test gives
POOL = "item: {pool: pool.jsonl}"


@pytest.fixture
def read(tmp_path):
    def read(*keys, count=10, more="", edit=("", "")):
        text = FILE.replace("COUNT", str(count)) + "".join(f"    {key}\n" for key in keys) + more
        (tmp_path / "round1.yaml").write_text(text.replace(*edit), encoding="utf-8")
        return with_items(read_source(tmp_path / "round1.yaml"))

    return read


@pytest.fixture
def pool(tmp_path):
    def pool(rows, name="pool.jsonl"):
        text = rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows)
        (tmp_path / name).write_bytes(text.encode())

    return pool


def numbered(count, **more):
    return [{"n": number, **more} for number in range(count)]


def plan_of(source, nonce="n", spent=None, **how):
    return make_plan(source.round, nonce, derive_seeds(source.round, "d", nonce, set()), spent, **how)


def given(source, runs=None, key="item"):
    """What the old arm gets under that key, run by run."""
    parameters = RunParameters(source.round, source.folder)
    return [
        parameters.of(run)[key] for run in (plan_of(source) if runs is None else runs) if run.arm == "old"
    ]


def held_out(source, column="n"):
    return {row[column] for row in given(source)}


def test_values_follow_from_the_seed_and_the_key_as_the_manual_says(read):
    source = read(
        "a: {uniform: [0.2, 0.9]}",
        "b: {c: {integers: [2, 32]}, fixed: 1}",
        "d: {log_uniform: [1000, 1e6]}",
        "e: [{f: {choice: [x, [1, 2], null]}}]",
    )
    assert not source.facts

    def bits(key):
        return int(hashlib.sha256(f"case:2:{key}".encode()).hexdigest(), 16)

    run = next(run for run in design_plan(source.round) if (run.seed, run.arm) == (2, "new"))
    assert RunParameters(source.round, source.folder).of(run) == {
        "a": pytest.approx(0.2 + 0.7 * bits("a") / 2**256, rel=1e-14),
        "b": {"c": 2 + bits("b.c") % 31, "fixed": 1},
        "d": pytest.approx(1000 * 1000 ** (bits("d") / 2**256), rel=1e-14),
        "e": [{"f": ["x", [1, 2], None][bits("e[0].f") % 3]}],
        "gain": 2,
    }


def test_each_range_has_its_distribution_and_keys_are_independent(read):
    keys = ("a: {uniform: [-1, 3]}", "b: {uniform: [-1, 3]}", "c: {log_uniform: [1, 1000]}")
    source = read(*keys, "d: {integers: [1, 4]}", "e: {log_integers: [1, 3]}", count=2000)
    cases = [run.case.settings for run in plan_of(source)[::2]]
    a, b, c, d, e = ([case[key] for case in cases] for key in "abcde")
    assert stats.kstest(a, stats.uniform(-1, 4).cdf).pvalue > 0.001
    assert stats.kstest(c, stats.loguniform(1, 1000).cdf).pvalue > 0.001
    assert stats.pearsonr(a, b).pvalue > 0.001
    assert stats.chisquare([d.count(value) for value in (1, 2, 3, 4)], [500] * 4).pvalue > 0.001
    expected = [2000 * math.log((value + 1) / value, 4) for value in (1, 2, 3)]
    assert stats.chisquare([e.count(value) for value in (1, 2, 3)], expected).pvalue > 0.001


def test_a_value_depends_on_no_other_key_and_no_setting_of_the_process(read):
    alone = given(source := read("a: {log_uniform: [1, 9]}"), design_plan(source.round), "a")
    with decimal.localcontext(prec=3, rounding=decimal.ROUND_UP):
        source = read("z: {uniform: [0, 1]}", "a: {log_uniform: [1, 9]}")
        assert given(source, design_plan(source.round), "a") == alone


def test_all_arms_get_the_same_case(read, pool):
    pool(numbered(50))
    plan = plan_of(read(POOL, "a: {uniform: [0, 1]}"))
    assert [run.case for run in plan[::2]] == [run.case for run in plan[1::2]]
    assert len({run.case.settings["a"] for run in plan}) == 10


def test_a_stored_round_is_read_back_as_it_was(read):
    round = read("a: {uniform: [0, 1]}", more="scenarios: {fixed: {a: 1}}\n").round
    again = Round.model_validate(round.model_dump(mode="json", exclude_none=True))
    assert (again.scenarios, again.drawn) == (round.scenarios, round.drawn)


def test_trials_have_every_end_choice_and_shape_of_row(read, pool):
    pool([*numbered(30), {"other": 1}])
    source = read("a: {uniform: [0, 1]}", "b: {choice: [x, y, z]}", POOL)
    parameters = pickle.loads(pickle.dumps(RunParameters(source.round, source.folder)))
    tried = [parameters.of(run) for run in parameters.trials()]
    assert 0 < tried[0]["a"] < 1
    assert {(each["a"], each["b"]) for each in tried} >= {(a, b) for a in (0, 1) for b in "xyz"}
    assert {tuple(each["item"]) for each in tried} == {("n",), ("other",)}
    assert parameters.files == ["pool.jsonl"]


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("a: {uniform: [0.9, 0.2]}", "runs backwards"),
        ("a: {uniform: [1, 1]}", "is empty"),
        ("a: {uniform: [0,2, 0,9]}", "two plain numbers"),
        ("a: {uniform: [1 MB, 2 MB]}", "two plain numbers"),
        ("a: {uniform: [false, true]}", "two plain numbers"),
        ("a: {uniform: [0, 1e300]}", "the limit"),
        ("a: {uniform: [0, 1], step: 2}", "stands alone"),
        ("a: {log_uniform: [0, 1]}", "above 0"),
        ("a: {integers: [1.5, 3]}", "whole numbers"),
        ("a: {choice: []}", "at least one"),
        ("a: {choice: [{uniform: [0, 1]}]}", "fixed values"),
        ("a: {normal: [0, 1]}", "unknown distribution"),
        ("a: {b: {loguniform: [1, 2]}}", "did you mean 'log_uniform'"),
        ("a: {pool: pool.jsonl, desing: 5%}", "did you mean 'design'"),
        ("a: {pool: pool.jsonl, design: 0.2}", "must be a percentage"),
        ("a: {pool: pool.jsonl, design: 100%}", "below 100%"),
        ("a: {pool: pool.json}", "one item in each row"),
        ("a: {pool: /data/pool.csv}", "from the study's folder"),
        ("a: {pool: 'x/*', id: n}", "no columns"),
        ("a: {pool: 'x/*'}", "matches no file"),
        ("a: {pool: pool.jsonl}", "does not exist"),
        ("a: {b: {pool: x.csv}, c: {pool: y.csv}}", "one scenario has one pool"),
        ("a: {b.c: {choice: [1]}, b: {c: {choice: [1]}}}", "has this name too"),
    ],
)
def test_a_faulty_key_is_refused_at_its_line(read, key, cause):
    with pytest.raises(InputError, match=f"round1.yaml:{LINE + 1}: cases.drawn.a.*{cause}"):
        read("fixed: [1, 2]", key)


@pytest.mark.parametrize(
    ("keys", "how", "cause"),
    [
        (["a: [0.2, 0.9]"], {}, ":12: cases.drawn: nothing is drawn"),
        (["gain: {uniform: [0, 1]}"], {}, "arms.new.gain: .* unpair"),
        ([POOL], {"edit": ("gain: 2", "item: {n: 1}")}, "arms.new.item: .* unpair"),
        (["a: {uniform: [0, 1]}"], {"count": "all"}, ":8: seeds.heldout: `all` counts a pool's items"),
        ([POOL], {"count": "most"}, ":8: seeds.heldout: must be a whole number .* or `all`"),
        ([POOL], {"count": "all, looks: [500]"}, "no scenario has 500 seeds"),
        ([POOL], {"more": "scenarios: {drawn: {}}"}, "`cases` makes the scenario 'drawn' too"),
        (
            [POOL],
            {"more": f"  also:\n    {POOL}", "edit": ("H1,", "H1, across: mean,")},
            "count an item twice",
        ),
        ([f"k{n}: {{uniform: [0, 1]}}" for n in range(101)], {}, "100 drawn keys"),
        ([f"k{n}: {{uniform: [0, 1]}}" for n in range(20)], {"count": 300_000}, "6,000,000 values"),
    ],
)
def test_cases_that_do_not_fit_the_round_are_refused(read, pool, keys, how, cause):
    pool(numbered(50))
    with pytest.raises(InputError, match=cause):
        read(*keys, **how)


def test_the_sides_share_no_item_and_all_takes_each_held_out_one_once(read, pool):
    pool(numbered(1000))
    source = read(POOL, count="all", edit=("1-3", "1-1000"))
    drawn, design = ([row["n"] for row in given(source, runs)] for runs in (None, design_plan(source.round)))
    assert sorted(drawn + design) == list(range(1000))
    assert stats.binomtest(len(design), 1000, 0.2).pvalue > 0.001
    assert [(fact.code, fact.figures["items"]) for fact in source.facts] == [
        ("design-items-few", len(design))
    ]
    with pytest.raises(InputError, match=f":8: .* has {len(drawn)} held-out items"):
        read(POOL, count=len(drawn) + 1)


def test_all_may_be_said_of_one_scenario(read, pool):
    pool(numbered(30))
    counts = "5, per_scenario: {drawn: all}"
    round = read("item: {pool: pool.jsonl, design: 0%}", count=counts, more="scenarios: {fixed: {}}").round
    assert (round.seed_count("fixed"), round.seed_count("drawn")) == (5, 30)


def test_every_held_out_item_is_as_likely_at_every_turn(read, pool):
    pool(numbered(5))
    source = read("item: {pool: pool.jsonl, design: 0%}", count=2)
    orders = Counter(tuple(run.case.item.place for run in plan_of(source, str(n))[::2]) for n in range(1000))
    assert len(orders) == 5 * 4 and stats.chisquare(list(orders.values())).pvalue > 0.001


def test_an_item_keeps_its_side_when_the_pool_grows_or_is_saved_another_way(read, pool):
    pool(numbered(100, text="café"))
    before = held_out(read(POOL, count="all"))
    pool("\ufeff" + "".join(f'{{"text":"cafe\\u0301" , "n": {n}.0}}\r\n\r\n' for n in reversed(range(200))))
    assert held_out(read(POOL, count="all")) & set(range(100)) == before


def test_with_an_id_an_item_keeps_its_side_when_it_is_edited(read, pool):
    pool(numbered(100, label="a"))
    before = held_out(read("item: {pool: pool.jsonl, id: n}", count="all"))
    pool("n;label\n" + "".join(f"{n};b\n" for n in range(100)), "pool.csv")
    assert held_out(read("item: {pool: pool.csv, id: n}", count="all")) == set(map(str, before))


def test_equal_items_count_once(read, pool):
    pool(numbered(20) * 3)
    source = read("item: {pool: pool.jsonl, design: 0%}", count="all", edit=("design: 1-3, ", ""))
    assert sorted(row["n"] for row in given(source)) == list(range(20))
    assert [(n.level, n.text) for n in notices(source.facts)] == [
        ("note", "Equal items count once, which leaves out 40 in pool.jsonl.")
    ]


def test_a_group_is_one_case_and_lies_on_one_side(read, pool):
    pool([{"doc": n % 40, "n": n} for n in range(120)] + [{"doc": 0, "n": 0}])
    source = read("item: {pool: pool.jsonl, group_by: doc}", count="all", edit=("1-3", "1-40"))
    groups = given(source) + given(source, design_plan(source.round))
    assert sorted([row["n"] for row in group] for group in groups) == [[n, n + 40, n + 80] for n in range(40)]


def test_a_group_is_not_split_where_a_tool_wrote_its_number_with_a_point(read, pool):
    pool("doc,text\n7,a\n7.0,b\n7.01,c\n", "pool.csv")
    groups = given(read("item: {pool: pool.csv, group_by: doc, design: 0%}", count="all"))
    assert sorted([row["text"] for row in group] for group in groups) == [["a", "b"], ["c"]]


def test_a_glob_gives_paths_and_knows_a_file_by_its_content(read, pool, tmp_path):
    (tmp_path / "in").mkdir()
    for name, text in {"a.tsp": "1\n", "b.tsp": "2\n", "copy.tsp": "1\r\n", "c.txt": "3\n"}.items():
        pool(text, f"in/{name}")
    source = read("item: {pool: ./in/*.tsp, design: 0%}", count="all")
    assert sorted(given(source)) == ["in/a.tsp", "in/b.tsp"]
    assert sorted(str(run.case) for run in plan_of(source)[::2]) == ["item=in/a.tsp", "item=in/b.tsp"]


def test_cells_of_a_csv_file_stay_text(read, pool):
    pool('\ufeffid, text,\r\n007,"a, ""b""\r\nc",\r\n,,\r\nid,text\r\n8,\r\n', "pool.csv")
    source = read("item: {pool: pool.csv, design: 0%}", count="all")
    rows = dict(zip((str(run.case.item) for run in plan_of(source)[::2]), given(source), strict=True))
    assert rows == {"pool.csv:2": {"id": "007", "text": 'a, "b"\nc'}, "pool.csv:6": {"id": "8", "text": ""}}


@pytest.mark.parametrize(
    ("name", "text", "row"),
    [
        ("p.csv", "start,end\nIt is in, Paris\n", {"start": "It is in", "end": " Paris"}),
        ("p.csv", 'start, end\nIt is in, "Paris"\n', {"start": "It is in", "end": "Paris"}),
        ("p.tsv", "text\nWell, no\n", {"text": "Well, no"}),
        ("p.tsv", "text, raw\tlabel\nWell, no\t0\n", {"text, raw": "Well, no", "label": "0"}),
    ],
)
def test_spaces_and_commas_within_cells_are_kept(read, pool, name, text, row):
    pool(text, name)
    assert given(read(f"item: {{pool: {name}, design: 0%}}", count="all")) == [row]


@pytest.mark.parametrize(
    ("name", "text", "keys", "cause"),
    [
        ("p.jsonl", "\n", "", ":1: the pool is empty"),
        ("p.jsonl", '{"a": 1}\n{"a": \n', "", ":2: this line is not valid JSON"),
        ("p.jsonl", '{"a": 1}\n' + "[" * 100_000, "", ":2: this line is not valid JSON"),
        ("p.jsonl", '{"a": ' + "[" * 600 + "]" * 600 + "}", "", ":1: the limit for nesting"),
        ("p.jsonl", '{"a": 1}\n[1]\n', "", ":2: each line must hold one object"),
        ("p.jsonl", '{"a": 1}\n{"a": NaN}\n', "", ":2: this row holds NaN"),
        ("p.jsonl", '{"a": "\\ud800"}\n', "", ":1: .* half a character"),
        (
            "p.jsonl",
            '{"doc": 1}\n{"docs": 2}\n',
            ", group_by: doc",
            ":2: .* no column 'doc'; did you mean 'docs'",
        ),
        ("p.jsonl", '{"a": null}\n', ", id: a", ":1: this row's a is empty"),
        ("p.jsonl", '{"a": 7, "b": 1}\n{"a": 7.0, "b": 2}\n', ", id: a", ":2: line 1 has the same a"),
        ("p.csv", "a,b\n", "", ":1: the pool is empty"),
        ("p.csv", "a,b\n1,2\n1,2,3\n", "", ":3: this row has 3 cells, but the header has 2"),
        ("p.csv", "a,b\n1,2\n1\n", "", ":3: this row has 1 cell"),
        ("p.csv", 'a,b\n1,"2\n3,4\n', "", ":2: this row is not valid CSV"),
        ("p.csv", ",a\n0,1\n", "", ":1: column 1 has no name"),
        ("p.csv", "a,a\n0,1\n", "", ":1: two columns have the same name"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_pool_is_refused_at_its_line(read, pool, name, text, keys, cause):
    pool(text, name)
    with pytest.raises(InputError, match=name + cause):
        read(f"item: {{pool: {name}{keys}}}")


def test_a_run_never_gets_an_item_that_has_changed(read, pool):
    pool(numbered(30, label="a"))
    plan = plan_of(source := read("item: {pool: pool.jsonl, id: n}"))
    pool(numbered(30, label="b"))
    with pytest.raises(IntegrityError, match="is not as it was frozen"):
        given(source, plan)


def test_unspent_items_come_first_and_spent_ones_are_counted(read, pool):
    pool(numbered(30))
    source = read("item: {pool: pool.jsonl, design: 0%}", count=20)
    first = plan_of(source, "first")
    spent, facts = find_spent(source.round, first)
    second = plan_of(source, "second", spent)
    used = {row["n"] for row in given(source, first)}
    assert [row["n"] in used for row in given(source, second)] == [False] * 10 + [True] * 10
    assert not facts and not spent_facts(first)
    assert [fact.figures for fact in spent_facts(second)] == [{"spent": 10, "items": 20}]

    anew = plan_of(source, "second", spent, unspent_first=False)
    assert given(source, anew) == given(source, plan_of(source, "second"))
    shared = len(used.intersection(row["n"] for row in given(source, anew)))
    assert [fact.figures for fact in spent_facts(anew)] == [{"spent": shared, "items": 20}]
    assert [fact.figures for fact in overlap_facts(anew, first)] == [{"shared": shared, "items": 20}]


def test_renumbered_rows_stay_spent(read, pool):
    entry, texts = "item: {pool: pool.jsonl, id: n, design: 50%}", [f"text {n}" for n in range(60)]
    pool([{"n": n, "text": text} for n, text in enumerate(texts)])
    source = read(entry, edit=("1-3", "1-20"))
    earlier = design_plan(source.round)
    piloted = {row["text"] for row in given(source, earlier)}
    pool([{"n": n, "text": text} for n, text in enumerate(["a new first row", *texts])])
    source = read(entry, count="all")
    spent, facts = find_spent(source.round, earlier)
    plan = plan_of(source, spent=spent)
    was_piloted = [row["text"] in piloted for row in given(source, plan)]
    assert [run.case.is_spent for run in plan[::2]] == was_piloted and any(was_piloted) and not facts


def test_a_pool_in_another_file_and_form_gets_a_note(read, pool):
    pool("n\n" + "".join(f"{n}\n" for n in range(30)), "pool.csv")
    earlier = plan_of(read("item: {pool: pool.csv}"))
    pool(numbered(30))
    spent, facts = find_spent(read(POOL).round, earlier)
    assert (spent, [(fact.code, fact.subject) for fact in facts]) == ({}, [("pool-replaced", "pool.csv")])


@pytest.mark.parametrize(
    ("rows", "entry", "spent", "lost"),
    [
        (numbered(20, v=1), "pool: new.jsonl", 10, 0),  # renamed, grown, and without its id
        (numbered(10, v=2), "pool: pool.jsonl, id: n", 10, 0),  # edited
        (numbered(10, v=2), "pool: new.jsonl, id: n", 0, 0),  # other items that are numbered alike
        (numbered(30, v=1)[10:], "pool: pool.jsonl, id: n", 0, 10),  # only the ids tell these apart
        (numbered(10, v=2), "pool: pool.jsonl", 0, 10),
        (numbered(10, v=1), "pool: pool.jsonl, group_by: v", 0, 10),
    ],
)
def test_items_that_were_run_are_known_again_or_reported_lost(read, pool, rows, entry, spent, lost):
    pool(numbered(10, v=1))
    earlier = plan_of(read("item: {pool: pool.jsonl, id: n, design: 0%}", count="all"))
    pool(rows, "new.jsonl" if "new" in entry else "pool.jsonl")
    keys, facts = find_spent(read(f"item: {{{entry}, design: 0%}}", count="all").round, earlier)
    assert len(keys.get("drawn", ())) == spent
    assert [fact.figures["items"] for fact in facts if fact.code == "items-untraceable"] == [lost] * bool(
        lost
    )
    assert ("pool-replaced" in {fact.code for fact in facts}) == ("new" in entry and not spent)


def test_a_pilots_items_are_spent_once_a_lower_share_holds_them_out(read, pool):
    pool(numbered(50))
    piloted = design_plan(read(POOL).round)
    assert find_spent(read(POOL).round, piloted) == ({}, [])
    spent, _ = find_spent(read("item: {pool: pool.jsonl, design: 0%}").round, piloted)
    assert spent == {"drawn": sorted({run.case.item.key for run in piloted})}


def test_an_average_over_pools_with_common_items_gets_a_warning(read, pool):
    pool(numbered(20))
    pool(numbered(30)[15:], "other.jsonl")
    more = "  also:\n    item: {pool: other.jsonl, design: 0%}"
    source = read("item: {pool: pool.jsonl, design: 0%}", more=more, edit=("H1,", "H1, across: mean,"))
    assert [fact.figures for fact in source.facts if fact.code == "items-shared"] == [{"items": 5}]
