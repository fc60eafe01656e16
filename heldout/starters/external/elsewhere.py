"""Runs a plan on a least-recently-used cache. Usage: elsewhere.py < plan.csv > results.csv"""

import csv
import functools
import random
import sys

ITEMS = 1000
REQUESTS = 5000


def hit_rate(seed: int, capacity: int, skew: float) -> float:
    popularity = [rank**-skew for rank in range(1, ITEMS + 1)]
    fetch = functools.lru_cache(capacity)(str)
    for item in random.Random(seed).choices(range(ITEMS), popularity, k=REQUESTS):
        fetch(item)
    return fetch.cache_info().hits / REQUESTS


if __name__ == "__main__":
    print("run_id,hit_rate")
    for run in csv.DictReader(sys.stdin):
        print(run["run_id"], hit_rate(int(run["seed"]), int(run["capacity"]), float(run["skew"])), sep=",")
