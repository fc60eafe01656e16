format: 2
round: 1
title: Ranges, a curve, a limit and looks
limits: [A stored study for the tests.]
runner: {kind: python, function: "model.py:simulate", files: [], describe: [python3, -c, "print('tools 1')"], keep: []}
arms: {old: {gain: 1.0}, new: {gain: 0.9}}
baseline: old
cases:
  anywhere: {load: {log_uniform: [0.2, 0.9]}}
metrics:
  cost: {better: lower}
  steps: {better: lower, censor_at: 90}
  loss: {type: curve}
seeds: {design: 1-2, heldout: 10, looks: [5], spending: [80%, 100%], futility: true}
hypotheses:
  - {id: H1, claim: It is cheaper., candidate: new, metric: cost, criterion: {improves_by: 5%}}
  - {id: H2, claim: It takes no more steps., candidate: new, metric: steps, criterion: {no_worse_than: 5%}}
