"""Results are part of users' records, so they may move only together with MODEL_VERSION.

If this fails after a change to the model, put the change under a new MODEL_VERSION. The figures are
the engine's own earlier results: the other tests say whether they are right.
"""

import pytest

from heldout_engine import Scenario, simulate

# pattern, its options, settings -> mean_fct, max_fct, retransmissions of seed 1
RECORDED = [
    (
        "permutation",
        {"elephants": 4},
        {"balancer": "reps", "controller": "mnscc", "degraded_links": 3},
        (79.444618, 120.222494, 77),
    ),
    (
        "permutation",
        {},
        {"balancer": "bitmap", "paths": 2, "controller": "wide-median"},
        (87.412904, 153.916814, 111),
    ),
    (
        "incast",
        {"senders": 9},
        {"balancer": "oblivious", "controller": "mark-cut"},
        (406.778728, 475.793715, 381),
    ),
    (
        "incast",
        {"senders": 9},
        {"trimming": False, "queue": "90 KB", "controller": "gated-cut"},
        (423.718034, 472.161586, 585),
    ),
    ("all-to-all", {"ranks": 4, "parallel": 2}, {}, (92.327231, 112.206392, 0)),
    ("ring-allreduce", {"ranks": 3}, {"link_gbps": 400}, (19.121985, 20.592277, 0)),
]


@pytest.mark.parametrize(("pattern", "options", "settings", "figures"), RECORDED)
def test_model_1_keeps_its_results(pattern, options, settings, figures):
    traffic = {"pattern": pattern, "hosts": 16, "size": "600 KB", **options}
    (outcome,) = simulate(Scenario.from_parameters({"traffic": traffic, **settings}, model_version=1), [1])
    assert (outcome.mean_fct, outcome.max_fct, outcome.retransmissions) == figures
