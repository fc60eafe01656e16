# Round 2 of a published congestion-control study, reconstructed. See README.md.
format: 1
round: 2
title: Cut the window by the share of marked packets
aim: >-
  The candidate keeps round 1's long median, and replaces NSCC's decrease by one cut per round trip, made only
  when more than half of the traffic was marked. One congested path among many should then cause no cut.
limits:
  - >-
    A reconstruction of a study by The Labs, whose code and scenario definitions are not public. The scenarios
    and controllers follow its published description, and the figures need not equal the published ones.
  - A simulation result. Whether the idea is new was not checked.

runner: {kind: engine}

arms:
  adaptive: {controller: mnscc}
  ungated: {controller: mark-cut}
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
    candidate: ungated
    scenarios: [ele16, ele8, p16, failed8, n1024]
    metric: max_fct
    criterion: {improves_by: 2%}
  - id: H2
    claim: With cross traffic, no seed loses.
    candidate: ungated
    scenarios: [ele16, ele8, p16, failed8, n1024]
    metric: max_fct
    criterion: {worst_seed: 0%}
  - id: H3
    claim: In an incast, the mean completion time is unchanged.
    candidate: ungated
    scenarios: [incast-local, incast-spread]
    metric: mean_fct
    criterion: {within: ±2%}
  - id: H4
    claim: In an incast, the slowest flow's completion time is unchanged.
    candidate: ungated
    scenarios: [incast-local, incast-spread]
    metric: max_fct
    criterion: {within: ±2%}
