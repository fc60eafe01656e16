format: 1
round: 3
title: Scores from elsewhere
limits: [A test fixture.]
runner: {kind: external}
arms: {a: {}, b: {}}
baseline: a
scenarios: {only: {}}
seeds: {heldout: 6}
correction: holm
hypotheses:
  - id: H1
    claim: The score rises.
    candidate: b
    metric: score
    better: higher
    criterion: {improves_by: {absolute: 0.5}, test: wilcoxon}
  - {id: H2, claim: The spread stays., candidate: b, metric: spread, better: lower, criterion: {no_worse_than: 5%}}
