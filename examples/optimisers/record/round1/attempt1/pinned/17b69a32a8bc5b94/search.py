"""Two ways to search an NK landscape: bit strings whose bits each interact with `ruggedness` neighbours."""

import math
import random

BITS = 40


class Landscape:
    """Fitness is the mean of one random contribution per bit, so it lies between 0 and 1."""

    def __init__(self, rng: random.Random, ruggedness: int) -> None:
        self._mask = 2 ** (ruggedness + 1) - 1
        self._tables = [[rng.random() for _ in range(self._mask + 1)] for _ in range(BITS)]

    def fitness(self, point: int) -> float:
        ring = point | point << BITS
        return sum(table[ring >> bit & self._mask] for bit, table in enumerate(self._tables)) / BITS


def search(seed: int, ruggedness: int, evaluations: int, temperature: float) -> dict[str, float]:
    """Flip one bit at a time. A worse point is taken with odds that cool to nothing; at 0, never."""
    # The landscape, the start and the flips depend on the seed alone, so both arms meet the same ones.
    rng = random.Random(seed)
    landscape = Landscape(rng, ruggedness)
    point = rng.getrandbits(BITS)
    best = current = landscape.fitness(point)
    for step in range(1, evaluations):
        neighbour = point ^ 1 << rng.randrange(BITS)
        tolerated_loss = -temperature * (1 - step / evaluations) * math.log(1 - rng.random())
        if (fitness := landscape.fitness(neighbour)) >= current - tolerated_loss:
            point, current = neighbour, fitness
            best = max(best, current)
    return {"best_fitness": best}
