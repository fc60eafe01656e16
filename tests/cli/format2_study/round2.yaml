format: 1
round: 2
title: Frozen on two branches
limits: [A test fixture.]
runner: {kind: python, function: "cost.py:cost"}
metrics: {cost: {better: lower}, broken: {type: binary, better: lower}}
arms: {old: {factor: 1}, new: {factor: 0.9}}
baseline: old
scenarios: {only: {}}
seeds: {heldout: 3}
hypotheses:
  - {id: H1, claim: It costs less., candidate: new, metric: cost, criterion: {improves_by: 3%}}
