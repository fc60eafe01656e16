"""One sample of skewed data, and SciPy's 95% bootstrap interval for its mean."""

import numpy as np
from scipy import stats

TRUE_MEAN = 1.0


def trial(seed, size, method):
    # Both arms see the same sample and the same resamples, so they differ in the method alone.
    rng = np.random.default_rng(seed)
    sample = rng.exponential(TRUE_MEAN, size)
    low, high = stats.bootstrap(
        (sample,), np.mean, n_resamples=1999, method=method, rng=rng
    ).confidence_interval
    return {"covered": low <= TRUE_MEAN <= high, "width": high - low, "too_low": high < TRUE_MEAN}
