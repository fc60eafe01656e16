format: 1
round: 1
title: Simulated annealing against hill climbing
aim: A climber stops at the first local optimum. Taking some worse steps early should lead to a better one.
limits:
  - Random NK landscapes of 40 bits, and one cooling schedule.
  - The climber does not restart, which would make it a stronger baseline.

runner: {kind: python, function: "search.py:search"}

arms:
  climbing: {temperature: 0}
  annealing: {temperature: 0.015}
baseline: climbing

defaults: {evaluations: 2000}
scenarios:
  smooth: {ruggedness: 0}
  hilly: {ruggedness: 3}
  rugged: {ruggedness: 8}
  hurried: {ruggedness: 3, evaluations: 60}

seeds:
  design: 1-10
  heldout: 40
  per_scenario: {hurried: 250}   # the pilot put 80% power at about 230 seeds

hypotheses:
  - id: H1
    claim: Where there are local optima, annealing finds a fitter point.
    candidate: annealing
    scenarios: [hilly, rugged]
    metric: best_fitness
    better: higher
    criterion: {improves_by: 1%}
  - id: H2
    claim: Where there is one optimum, annealing loses next to nothing.
    candidate: annealing
    scenarios: [smooth]
    metric: best_fitness
    better: higher
    criterion: {no_worse_than: {absolute: 0.005}}
  - id: H3
    claim: Annealing is no worse when it has few evaluations.
    candidate: annealing
    scenarios: [hurried]
    metric: best_fitness
    better: higher
    criterion: {no_worse_than: 1%}
