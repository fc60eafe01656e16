format: 1
round: 1
title: Coverage of SciPy's bootstrap intervals on skewed data
aim: >-
  BCa, SciPy's default, corrects the percentile interval for bias and skew. That should bring a 95% interval
  near its promise on small, skewed samples, at little cost in width.
limits:
  - Only the mean of exponential data, with 1,999 resamples. Heavier tails would lower the coverage.

runner: {kind: python, function: "trial.py:trial"}

arms:
  percentile: {method: percentile}
  bca: {method: BCa}
baseline: percentile

sweeps:
  sizes: {size: [10, 30, 100]}

metrics:
  covered: {label: Coverage, type: binary, better: higher}
  width: {label: Width of the interval, better: lower}
  too_low: {label: Interval wholly below the mean, type: binary, better: lower}

seeds: {design: 1-100, heldout: 800, looks: [200, 400]}

hypotheses:
  - id: H1
    claim: The 95% BCa interval covers the true mean in at least 90% of samples.
    arm: bca
    metric: covered
    criterion: {at_least: 0.9}
  - id: H2
    claim: BCa's coverage is at most two points below the percentile interval's.
    candidate: bca
    metric: covered
    criterion: {no_worse_than: {absolute: 0.02}}
  - id: H3
    claim: Its intervals are on average at most 15% wider.
    candidate: bca
    metric: width
    criterion: {no_worse_than: 15%, average: arithmetic}
