from heldout_prereg.plan.seeds import derive_seeds
from heldout_prereg.spec.source import read_source
from support.studies import Study


def test_a_seed_that_was_seen_or_is_a_design_seed_is_skipped(tmp_path):
    # By chance such a clash would take millions of freezes, so here the first draws are made to clash.
    study = Study.create(tmp_path)
    first = derive_seeds(read_source(study.file).round, "digest", "nonce", set())["heavy"]
    study.edit("1-3", f"[{first[0]}]")
    second = derive_seeds(read_source(study.file).round, "digest", "nonce", {first[2]})["heavy"]
    assert second[:2] == (first[1], first[3])
    assert len(second) == 4 and not {first[0], first[2]} & set(second)


def test_no_seed_is_drawn_twice_even_among_very_many(tmp_path):
    # 200,000 draws from 2**31 values hold about nine repeats.
    study = Study.create(tmp_path)
    study.edit("heldout: 4", "heldout: 100000")
    seeds = derive_seeds(read_source(study.file).round, "digest", "nonce", set())
    drawn = {*seeds["light"], *seeds["heavy"]}
    assert len(drawn) == 200_000 and min(drawn) >= 1 and max(drawn) < 2**31
