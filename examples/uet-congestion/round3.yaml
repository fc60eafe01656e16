# Round 3 of a published congestion-control study, reconstructed. See README.md.
format: 1
round: 3
title: Cut the window only when the median delay is at or above target
aim: >-
  Switches mark packets from about 40 KB of queue, while the delay target stands for about 100 KB. A flow can
  thus be below its target, see most of its packets marked, and cut its window for nothing. The candidate cuts
  only if the median delay agrees with the marks.
limits:
  - >-
    A reconstruction of a study by The Labs, whose code and scenario definitions are not public. The scenarios
    and controllers follow its published description, and the figures need not equal the published ones.
  - A simulation result. Whether the idea is new was not checked.

runner: {kind: engine}

arms:
  adaptive: {controller: mnscc}
  gated: {controller: gated-cut}
  ungated: {controller: mark-cut}   # round 2's controller, for reference
  nscc: {controller: nscc}          # for reference
baseline: adaptive

defaults:
  tiers: 3
  link_gbps: 800
  hop_latency_us: 0.5
  queue: 800950
  ecn_low: 41500
  ecn_high: 41500
  target_delay_us: 1
  trimming: true
  balancer: reps
  traffic: {hosts: 128, size: 8 MB}

scenarios:
  ele16: {traffic: {pattern: permutation, elephants: 16}}
  ele8: {traffic: {pattern: permutation, elephants: 8}}
  p16: {traffic: {pattern: permutation, elephants: 4}, paths: 16}
  failed8: {traffic: {pattern: permutation, elephants: 4}, degraded_links: 8}
  n1024: {traffic: {pattern: permutation, hosts: 1024, elephants: 32}}
  incast-local: {traffic: {pattern: incast, senders: 32, placement: local}}
  incast-spread: {traffic: {pattern: incast, senders: 32, placement: spread}}

seeds:
  design: 1-3
  heldout: 20
  per_scenario: {n1024: 8, incast-local: 40, incast-spread: 40}

hypotheses:
  - id: H1
    claim: With cross traffic, the slowest flow finishes sooner.
    candidate: gated
    scenarios: [ele16, ele8, p16, failed8, n1024]
    metric: max_fct
    criterion: {improves_by: 2%}
  - id: H2
    claim: With cross traffic, no seed loses.
    candidate: gated
    scenarios: [ele16, ele8, p16, failed8, n1024]
    metric: max_fct
    criterion: {worst_seed: 0%}
  - id: H3
    claim: In an incast, the mean completion time is unchanged.
    candidate: gated
    scenarios: [incast-local, incast-spread]
    metric: mean_fct
    criterion: {within: ±2%}
  - id: H4
    claim: In an incast, the slowest flow's completion time is unchanged.
    candidate: gated
    scenarios: [incast-local, incast-spread]
    metric: max_fct
    criterion: {within: ±2%}
