format: 2
round: 2
title: A grouped pool
limits: [A stored study for the tests.]
runner: {kind: python, function: "model.py:simulate", files: [], describe: [python3, -c, "print('tools 1')"]}
arms: {old: {gain: 1.0}, new: {gain: 0.9}}
baseline: old
cases:
  families: {item: {pool: items.jsonl, group_by: family}}
metrics:
  solved: {type: binary, better: higher}
seeds: {design: 1-2, heldout: 10}
hypotheses:
  - {id: H1, claim: It solves more., candidate: new, metric: solved, criterion: {improves_by: {absolute: 0}}}
