"""Jobs queueing at a row of servers."""

import random

SERVERS = 10
JOBS = 2000


def simulate(seed: int, load: float, choices: int) -> dict[str, float]:
    """Send each job to the least busy of `choices` servers, picked at random."""
    # Separate streams give every arm the same jobs, however many servers it looks at.
    jobs, picks = random.Random(f"jobs {seed}"), random.Random(f"picks {seed}")
    free_at = [0.0] * SERVERS
    now = waited = 0.0
    for _ in range(JOBS):
        now += jobs.expovariate(load * SERVERS)
        server = min(picks.sample(range(SERVERS), choices), key=free_at.__getitem__)
        start = max(now, free_at[server])
        waited += start - now
        free_at[server] = start + jobs.expovariate(1)
    return {"mean_wait": waited / JOBS}
