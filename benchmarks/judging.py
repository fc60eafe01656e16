"""How the time and memory of judging grow with the number of pairs.

python benchmarks/judging.py
"""

import time
import tracemalloc

import numpy as np

from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Round
from heldout_validation.judging import judge


def measure(test: str, pairs: int) -> tuple[float, float]:
    """CPU seconds, and the peak of newly allocated megabytes, to judge one hypothesis."""
    claim = {"id": "H1", "claim": "The arms agree.", "candidate": "new", "metric": "m"}
    round = Round.model_validate(
        {
            "round": 1,
            "title": "Judging",
            "limits": ["Random numbers."],
            "arms": {"old": {}, "new": {}},
            "baseline": "old",
            "scenarios": {"s": {}},
            "seeds": {"heldout": pairs},
            "hypotheses": [claim | {"criterion": {"within": "2%", "test": test}}],
        }
    )
    plan = [Run(f"{arm}{seed}", "s", arm, seed) for arm in round.arms for seed in range(pairs)]
    values = np.random.default_rng(0).lognormal(5, 0.05, len(plan)).tolist()
    results = {run.run_id: Result(run.run_id, "ok", {"m": m}) for run, m in zip(plan, values, strict=True)}
    tracemalloc.start()
    judge(round, plan, results)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    judge(round, plan, results)
    return time.process_time() - start, peak / 1e6


def main() -> None:
    measure("wilcoxon", 100)  # pays for the imports
    for test in ("t", "wilcoxon"):
        (few_seconds, few_mb), (seconds, mb) = measure(test, 5_000), measure(test, 50_000)
        print(
            f"{test}: 50,000 pairs take {seconds:.2f} s and {mb:.0f} MB, "
            f"{seconds / few_seconds:.1f} and {mb / few_mb:.1f} times what 5,000 take"
        )


if __name__ == "__main__":
    main()
