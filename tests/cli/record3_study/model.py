import random


def simulate(seed, gain, load=1.0, item=None, limit=None):
    rng = random.Random(f"{seed} {gain}")
    cost = load * gain * (100 + rng.random())
    answer = {"cost": cost, "steps": cost if load < 0.8 else float("inf"), "loss": [3 * gain, 2 * gain, gain]}
    if item:
        answer["solved"] = all(row["size"] * gain < 60 for row in item)
    return answer | ({"status": "failed"} if limit else {})
