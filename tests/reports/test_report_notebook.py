"""What Jupyter shows of the API's results, and how an item is named."""

import json
import re

import pytest

import heldout

MODEL = 'def score(seed, gain, item):\n    return {"cost": 100 + int(item["n"]) - gain}\n'
POOLS = {
    "pool.csv": "id,n\n" + "".join(f"q<{n}>,{n}\n" for n in range(20)),
    "pool.jsonl": "".join(json.dumps({"name": f"q<{n}>", "n": n}) + "\n" for n in range(20)),
}


def cells(result):
    return dict(re.findall(r"<th[^>]*>(.*?)</th><td[^>]*>(.*?)</td>", result._repr_html_()))


def write_round(folder, pool, **keys):
    (folder / "model.py").write_text(MODEL)
    (folder / pool).write_text(POOLS[pool])
    claim = {"id": "H1", "claim": "Cheaper.", "candidate": "new", "metric": "cost", "better": "lower"}
    return heldout.create(
        folder / "round1.yaml",
        round=1,
        title="Items",
        limits="A toy.",
        runner={"kind": "python", "function": "model.py:score"},
        arms={"old": {"gain": 0}, "new": {"gain": 10}},
        baseline="old",
        cases={"test": {"item": {"pool": pool, "design": "30%", **keys}}},
        seeds={"design": "1-2", "heldout": 4},
        hypotheses=[claim | {"criterion": {"improves_by": "2%"}}],
    )


@pytest.mark.parametrize(
    ("pool", "keys", "first_line"), [("pool.csv", {}, 2), ("pool.jsonl", {"id": "name"}, 1)]
)
def test_worst_items_have_their_ids(tmp_path, pool, keys, first_line):
    file = write_round(tmp_path, pool, **keys)
    pages = {2: heldout.pilot(file, jobs=1)._repr_html_()}
    heldout.freeze(file)
    (tmp_path / pool).unlink()
    heldout.run(file, jobs=1)
    pages[8] = heldout.report(file, "html").read_text(encoding="utf-8")  # as the worst, and among all pairs
    for count, page in pages.items():
        named = re.findall(rf"{pool}:(\d+) \({keys.get('id', 'id')} q&lt;(\d+)&gt;\)", page)
        assert [int(line) - int(n) for line, n in named] == [first_line] * count


def test_a_freeze_and_its_verification_show_as_tables(tmp_path):
    frozen = heldout.freeze(file := write_round(tmp_path, "pool.csv"))
    assert cells(frozen)["digest"] == frozen.digest
    shown = cells(heldout.verify(file))
    assert (shown["runs"], shown["anchor"]) == ("8", "state: no_repository")
    assert "Note: There are fewer than 10 seeds" in shown["notices"]
    assert "seal" not in shown


def test_a_comparison_shows_as_a_table():
    shown = cells(heldout.compare(None, [10, 12, 14], {"at_most": 30}))
    # 12 ± 2.919986 × 2 / √3
    assert (shown["verdict"], shown["estimate"], shown["interval"]) == ("PASS", "12", "8.62829 to 15.3717")
