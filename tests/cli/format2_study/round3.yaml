format: 1
round: 3
title: A challenge
limits: [A test fixture.]
runner: {kind: python, function: "cost.py:cost"}
metrics: {cost: {better: lower}, broken: {type: binary, better: lower}}
arms: {old: {factor: 1}, new: {factor: 0.9}}
baseline: old
sweeps: {load: {load: [1, 2]}}
seeds: {heldout: 4, source: challenge}
hypotheses:
  - {id: H1, claim: It costs less., candidate: new, metric: cost, across: mean, criterion: {improves_by: 2%}}
  - {id: H2, claim: It seldom breaks., arm: new, metric: broken, criterion: {at_most: 0.9}}
