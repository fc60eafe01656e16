# Round 4 takes up the problem that the published study left open. See README.md.
format: 1
round: 4
title: Give up the cut by marked share once a packet is trimmed at the last hop
aim: >-
  The gated cut wins where paths collide, but in an incast it cuts twice as deep as the baseline and the last flow
  ends 2% later. A trim in front of the receiver tells the two apart: it means that senders share the receiver's
  link. The candidate starts as the gated cut, and behaves as the baseline from its first such trim on.
limits:
  - >-
    The scenarios are those of round 3, a reconstruction of a study by The Labs. None of them mixes an incast with
    cross traffic, where a flow that has switched would give up the gain for good.
  - >-
    The candidate is built to equal the baseline in an incast, so H3 and H4 show only that it switches soon enough.
    It needs trimming, and an incast too mild to fill the last queue would not switch it.
  - A simulation result. Whether the idea is new was not checked.

runner: {kind: engine}

arms:
  adaptive: {controller: mnscc}
  switching: {controller: "last_hop_switch.py:LastHopSwitch"}
  gated: {controller: gated-cut}   # round 3's controller, for reference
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
  looks: [10, 20]
  per_scenario: {n1024: 8, incast-local: 40, incast-spread: 40}

hypotheses:
  - id: H1
    claim: With cross traffic, the slowest flow finishes sooner.
    candidate: switching
    scenarios: [ele16, ele8, p16, failed8, n1024]
    metric: max_fct
    criterion: {improves_by: 2%}
  - id: H2
    claim: With cross traffic, no seed loses.
    candidate: switching
    scenarios: [ele16, ele8, p16, failed8, n1024]
    metric: max_fct
    criterion: {worst_seed: 0%}
  - id: H3
    claim: In an incast, the mean completion time is unchanged.
    candidate: switching
    scenarios: [incast-local, incast-spread]
    metric: mean_fct
    criterion: {within: ±2%}
  - id: H4
    claim: In an incast, the slowest flow's completion time is unchanged.
    candidate: switching
    scenarios: [incast-local, incast-spread]
    metric: max_fct
    criterion: {within: ±2%}
