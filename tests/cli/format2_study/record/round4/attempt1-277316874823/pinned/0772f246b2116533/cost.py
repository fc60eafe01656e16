import random
from pathlib import Path


def cost(seed, factor, load=1):
    if Path(__file__).with_name("outage").exists() and factor < 1 and seed % 2:
        raise RuntimeError("an outage")
    draw = random.Random(f"{seed} {factor}")
    return {"cost": round(load * factor * (100 + 10 * draw.random()), 3), "broken": int(draw.random() < 0.1)}
