"""Against a stand-in; set HTSIM to the path of an htsim_uec binary to try the real one too."""

import os
from pathlib import Path

import pytest

from heldout_prereg.errors import InputError
from heldout_prereg.plan.seeds import design_plan
from heldout_validation.runners import make_runner
from support.runner_studies import design_results, first_run, install_htsim_stand_in, write_study

TRAFFIC = {"pattern": "permutation", "hosts": 16, "size": "2 MB"}
needs_htsim = pytest.mark.skipif("HTSIM" not in os.environ, reason="HTSIM names no binary")


def htsim_study(folder, scenario=None, files=None, *, real=False, **changes):
    if real:
        (folder / "htsim").symlink_to(Path(os.environ["HTSIM"]).resolve())
    else:
        install_htsim_stand_in(folder / "htsim")
    changes = {"arms": {"old": {}, "new": {}}, "metrics": ("max_fct",)} | changes
    scenarios = {"only": {"traffic": TRAFFIC, **(scenario or {})}}
    return write_study(folder, {"kind": "htsim", "binary": "htsim"}, files, scenarios=scenarios, **changes)


def test_metrics_come_from_the_flow_lines(tmp_path):
    source = htsim_study(tmp_path, {"traffic": TRAFFIC | {"pattern": "incast", "placement": "local"}})
    metrics = first_run(source).result.metrics
    # Flows 1, 2 to 3 and 4 to 15 cross 2, 4 and 6 links. Alone, htsim takes these times for them.
    slowdowns = [101 / 166.85, 201 / 171.526, 301 / 171.526, *((100 * i + 1) / 176.2 for i in range(4, 16))]
    assert metrics == {
        "mean_fct": 801,
        "median_fct": 801,
        "p99_fct": 1487,
        "max_fct": 1501,
        "makespan": 1516,
        "mean_slowdown": pytest.approx(sum(slowdowns) / 15, rel=1e-4),
        "p99_slowdown": pytest.approx(1487 / 176.2, rel=1e-4),
        "retransmissions": 12,
    }
    assert {path.name for path in tmp_path.iterdir()} == {"htsim", "round1.yaml"}


def test_settings_become_flags_in_htsims_units(tmp_path):
    scenario = {
        "link_gbps": 800,
        "hop_latency_us": 0.5,
        "queue": 800_950,
        "ecn_low": "40 KB",
        "ecn_high": 83_000,
        "trimming": False,
        "balancer": "reps",
        "flags": ["-sack_threshold", 0],
    }
    source = htsim_study(tmp_path, scenario)
    assert first_run(source).stderr.splitlines()[0].strip() == (
        "-tm matrix.cm -seed 1 -disable_trim -linkspeed 800000 -hop_latency 0.5 -q 193 -ecn 10 20 "
        "-load_balancing_algo reps -sack_threshold 0 -end 1000000"
    )
    (warning,) = make_runner(source).warnings
    assert "40000 B is rounded to 10 packets" in warning


def test_the_arms_share_a_seeds_matrix_and_may_have_their_own_binary(tmp_path):
    install_htsim_stand_in(tmp_path / "patched")
    source = htsim_study(tmp_path, arms={"old": {}, "new": {"binary": "./patched"}})
    runner = make_runner(source)
    old, new, next_seed = (runner.replay(run) for run in design_plan(source.round)[:3])
    assert runner.files == ("htsim", "patched")
    assert [Path(transcript.command.split()[0]).name for transcript in (old, new)] == ["htsim", "patched"]
    assert old.stderr.splitlines()[1:] == new.stderr.splitlines()[1:] != next_seed.stderr.splitlines()[1:]


@pytest.mark.parametrize(
    ("scenario", "status", "cause"),
    [
        ({"time_limit_us": 1000}, "unfinished", "7 of 16 flows did not finish"),
        ({"flags": ["-cut_short"]}, "error", "closing line"),
    ],
)
def test_exit_code_0_alone_is_not_an_answer(tmp_path, scenario, status, cause):
    result = first_run(htsim_study(tmp_path, scenario)).result
    assert result.status == status and cause in result.error


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({"controller": "mnscc"}, "only the controllers nscc and dctcp"),
        ({"traffic": TRAFFIC | {"elephants": 4}}, "cannot run elephants"),
        ({"ecn_low": 4150}, "both ecn_low and ecn_high"),
        ({"flags": ["-seed", 1]}, "heldout sets the seed"),
        ({"paths": 4, "flags": ["-paths", 8]}, "`paths` already sets it"),
        ({"flags": "-sleek"}, "must be a list"),
        ({"flags": ["-mtu 1500"]}, "one item per argument"),
        ({"binary": "gone"}, "not an executable file"),
    ],
)
def test_what_htsim_cannot_do_is_refused(tmp_path, scenario, cause):
    with pytest.raises(InputError, match=rf"yaml:3: .*{cause}"):
        make_runner(htsim_study(tmp_path, scenario))


def test_matrix_features_that_htsim_treats_differently_are_pointed_out(tmp_path):
    def runner(matrix):
        files = {"m.cm": f"Nodes 16\n{matrix}\n"}
        return make_runner(htsim_study(tmp_path, {"traffic": {"matrix": "m.cm"}}, files))

    fractional, failed = runner(
        "Connections 1\nFailures 1\n0->15 start 0.5 size 9000\nfailure switch_type AGG switch_id 0 link_id 0"
    ).warnings
    assert "whole microseconds" in fractional and "failed links" in failed
    with pytest.raises(InputError, match="never fires"):
        runner(
            "Connections 2\nTriggers 1\n0->1 start 0 size 9000 recv_done_trigger 1\n"
            "1->2 trigger 1 size 9000\ntrigger id 1 oneshot"
        )


@needs_htsim
def test_the_real_binary_times_a_lone_flow(tmp_path):
    files = {"one.cm": "Nodes 16\nConnections 1\n0->15 start 5 size 2000000\n"}
    metrics = first_run(
        htsim_study(tmp_path, {"traffic": {"matrix": "one.cm"}}, files, real=True)
    ).result.metrics
    assert (metrics["max_fct"], metrics["makespan"]) == pytest.approx((176.2, 181.2), abs=0.05)


@needs_htsim
def test_the_real_binary_heeds_seed_and_settings(tmp_path):
    traffic = {"pattern": "ring-allreduce", "hosts": 16, "size": "1 MB"}
    source = htsim_study(
        tmp_path, {"traffic": traffic}, real=True, arms={"old": {}, "new": {"link_gbps": 25}}
    )
    results = design_results(source)
    makespans = {key: result.metrics["makespan"] for key, result in results.items()}
    assert len(set(makespans.values())) == 6
    assert all(makespans["new", seed] > 1.5 * makespans["old", seed] for seed in (1, 2, 3))
