"""Results are part of users' records, so they may move only together with MODEL_VERSION.

If this fails after a change to the model, raise MODEL_VERSION and record the new figures. These are the
engine's own earlier results: the other tests say whether they are right.
"""

import pytest

from heldout_engine import MODEL_VERSION, simulate
from support.scenarios import from_pattern

RECORDED_VERSION = 1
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
def test_results_move_only_with_the_model_version(pattern, options, settings, figures):
    (outcome,) = simulate(from_pattern(pattern, size="600 KB", options=options, **settings), [1])
    assert MODEL_VERSION == RECORDED_VERSION
    assert (outcome.mean_fct, outcome.max_fct, outcome.retransmissions) == figures
