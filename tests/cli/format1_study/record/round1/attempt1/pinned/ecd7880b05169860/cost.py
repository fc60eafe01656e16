import random


def cost(seed, scale):
    return {"cost": scale * (10 + random.Random(f"{seed} {scale}").random())}
