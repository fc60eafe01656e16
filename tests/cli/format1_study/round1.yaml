format: 1
round: 1
title: A café that costs less
limits: [A test fixture.]
runner: {kind: python, function: "cost.py:cost"}
arms: {old: {scale: 1}, new: {scale: 0.8}}
baseline: old
scenarios: {010: {}}
seeds: {design: 1-2, heldout: 3}
hypotheses:
  - {id: H1, claim: It costs less., candidate: new, metric: cost, better: lower, criterion: {improves_by: 5%}}
