# A study of a program in any language. Put your own in place of sim.py, edit this file, then:
#
#   heldout check  round1.yaml    validate it, and read the plan back
#   heldout pilot  round1.yaml    look at the design seeds, as often as you like
#   heldout freeze round1.yaml    fix the claims; only now are the held-out seeds drawn
#   heldout run    round1.yaml    run, judge, and write REPORT1.md
format: 2                         # the freeze pins this folder, and runs see a copy of it
round: 1
title: Hedge slow requests with a second copy
aim: A request that is late is probably stuck, so asking another server should cut the tail.
limits:                           # at least one; every report ends with them
  - A simulation in which the second copies add no load.

runner:
  kind: command                   # no shell; the last line of output is a JSON object of metrics
  argv: [python3, sim.py, "{spread}", "{hedge_after_ms}", "{seed}"]
  timeout_s: 600
  # `read: "measure.py:read"` takes metrics from any other output; `keep: [model.json]` saves a run's files

arms:                             # name -> parameters; every arm runs in every scenario, on the same seeds
  patient: {hedge_after_ms: 1000}
  hedged: {hedge_after_ms: 20}
baseline: patient

scenarios:                        # name -> parameters
  steady: {spread: 0.8}
  erratic: {spread: 1.5}

seeds:
  design: 1-3                     # for pilots
  heldout: 10                     # a count: the freeze draws the values

hypotheses:
  - id: H1
    claim: The slowest requests are answered sooner.
    candidate: hedged
    metric: p99_ms
    better: lower
    criterion: {improves_by: 20%}
