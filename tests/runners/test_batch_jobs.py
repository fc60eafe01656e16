"""Cluster files, and jobs on a stand-in for Slurm that starts nothing. .ci/check-slurm tries the real one."""

import os
import re

import psutil
import pytest

from heldout_prereg.errors import InputError
from heldout_validation.execution import batch_jobs
from heldout_validation.execution.cluster_file import read_cluster_file
from support.runner_studies import command_study, design_results

CLUSTER = "kind: slurm\nmax_jobs: 2\ncores: 2\nmemory: 1GB\n"
# It accepts as many jobs as `room` says. They have all ended by the time that anybody asks.
SBATCH = """
cd "$(dirname "$0")"; echo >> submitted; cp "$1" job.sh; id=$(wc -l < submitted)
[ $id -le $(cat room) ] || { echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1; }
echo "No module named distributed" > "$(sed -n "s/^#SBATCH -e \\(.*\\)%J.err/\\1$id.err/p" "$1")"
echo "Submitted batch job $id"
"""


def read(tmp_path, text):
    (tmp_path / "cluster.yaml").write_text(text)
    return read_cluster_file(tmp_path / "cluster.yaml")


def test_options_reach_the_library_as_they_were_meant(tmp_path):
    text = (
        "account: 0042\nwalltime: 04:00:00\njob-extra-directives: --exclusive\nworker_extra_args: [--x, 1.0]"
    )
    file = read(tmp_path, CLUSTER.replace("slurm", "SLURM") + text)
    assert (file.cluster_type.__name__, file.max_jobs) == ("SLURMCluster", 2)
    assert file.options == {
        "cores": 2,
        "memory": "1GB",
        "account": "0042",
        "walltime": "04:00:00",
        "job_extra_directives": ["--exclusive"],
        "worker_extra_args": ["--x", "1.0"],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- slurm", ":1: a cluster file is a mapping"),
        (CLUSTER.replace("slurm", "slrum"), ":1: kind: unknown batch system 'slrum'; did you mean 'slurm'"),
        (CLUSTER.replace("max_jobs: 2\n", ""), "the key `max_jobs` is missing"),
        (CLUSTER.replace("max_jobs: 2", "max_jobs: 0"), ":2: max_jobs: must be a whole number"),
        (CLUSTER.replace("1GB", "16"), ":4: memory: must be the memory of one job with its unit"),
        (CLUSTER + "waltime: 5", ":5: waltime: unknown option; did you mean 'walltime'"),
        (CLUSTER + "max-jobs: 5", ":5: max-jobs: this option is given twice"),
        (CLUSTER + "processes: 3", ":5: processes: must divide"),
        (CLUSTER + "security: false", ":5: security: heldout always uses TLS"),
        (CLUSTER + "scheduler_options: {protocol: tcp}", "always uses TLS"),
        (CLUSTER + "scheduler_options: {dashboard_address: ':8787'}", "must be on loopback"),
    ],
)
def test_a_bad_cluster_file_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(tmp_path, text)


@pytest.fixture
def run_with_room(tmp_path, monkeypatch):
    scripts = {"sbatch": SBATCH, "scancel": f'echo "$1" >> {tmp_path}/cancelled', "squeue": ""}
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "cluster.yaml").write_text(CLUSTER + "scheduler_options: {host: 127.0.0.1}")

    def run(room, **options):
        (tmp_path / "room").write_text(str(room))
        design_results(command_study(tmp_path, ""), cluster=tmp_path / "cluster.yaml", **options)

    return run


def test_a_refusal_is_told_in_the_batch_systems_words(run_with_room):
    with pytest.raises(InputError, match=r"sbatch refused the job: sbatch: error: QOSMax\w+$"):
        run_with_room(0)


def test_accepted_jobs_are_kept_after_a_refusal_and_cancelled_at_a_stop(tmp_path, run_with_room, monkeypatch):
    before = set(psutil.Process().net_connections())

    def stop(*_):
        sockets = set(psutil.Process().net_connections()) - before
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
        raise KeyboardInterrupt

    monkeypatch.setattr("heldout_validation.execution.dispatch.Dispatcher.wait", stop)
    with pytest.raises(KeyboardInterrupt):
        run_with_room(1)
    assert (tmp_path / "cancelled").read_text() == "1\n"
    script = (tmp_path / "job.sh").read_text()
    assert (
        "tls://127.0.0.1" in script and "--tls-key" in script and "--dashboard-address 127.0.0.1:0" in script
    )
    assert not list(tmp_path.glob(".heldout*"))


def test_jobs_that_end_before_they_connect_are_replaced_but_not_for_ever(run_with_room, monkeypatch):
    monkeypatch.setattr(batch_jobs, "QUEUE_POLL_S", 0)
    with pytest.raises(InputError, match=r"(?s)4 jobs ended before a worker .*No module named distributed"):
        run_with_room(100)


def test_a_scheduler_and_a_cluster_file_exclude_each_other(run_with_room):
    with pytest.raises(InputError, match="not both"):
        run_with_room(0, scheduler="tcp://127.0.0.1:1")
