"""Requests that are sent a second time when they are late. Usage: sim.py SPREAD HEDGE_AFTER_MS SEED"""

import json
import random
import sys

REQUESTS = 2000

spread, hedge_after_ms, seed = float(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
rng = random.Random(seed)
latencies = sorted(
    min(10 * rng.lognormvariate(0, spread), hedge_after_ms + 10 * rng.lognormvariate(0, spread))
    for _ in range(REQUESTS)
)
print(json.dumps({"p99_ms": latencies[REQUESTS * 99 // 100]}))
