format: 1
round: 2
title: Faster links
limits: [A test fixture.]
arms: {slow: {link_gbps: 100}, fast: {link_gbps: 200}}
baseline: slow
scenarios: {small: {traffic: {pattern: permutation, hosts: 16, size: 100 KB}}}
seeds: {heldout: 2}
hypotheses:
  - {id: H1, claim: No seed loses., candidate: fast, metric: max_fct, criterion: {worst_seed: 0%}}
  - {id: H2, claim: Nothing changes., candidate: fast, metric: mean_fct, criterion: {within: ±1%, test: point}}
