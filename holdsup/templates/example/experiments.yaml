# The experiments that the paper could not run: holdsup run experiments.yaml
title: Cause, model size, transfer and attributes, in models small enough to train many times

steps:
  intervention:
    method: intervene
    width: 64
    doses: [20, 300, 1200]
    seeds: 6
    attach: [THEORY-002, THEORY-009, QUESTION-001, {target: "NOTE-001#C5", metric: effect}]

  # Three sizes on one corpus. With 4 objects, each has the 10 subjects that a probe needs.
  train:
    method: pretrain
    for_each: {width: [64, 128, 192]}
    objects: 4
    share: [1, 0, 0.75, 0.25, 0.5, 0]

  # A step that reads $train runs once for each width.
  counts:
    method: count
    corpus: $train
    relations: $train

  linearity:
    method: lre
    model: $train
    relations: $train
    whole_grid: true

  correlation:
    method: correlate
    lre: $linearity
    counts: $counts
    attach: [THEORY-001, THEORY-009]

  sizes:
    method: correlate
    lre: $linearity.all
    counts: $counts.all
    attach: THEORY-005

  transfer-up:
    method: regress
    lre: $linearity(width=64)
    counts: $counts(width=64)
    test: $linearity(width=192)
    test_counts: $counts(width=192)
    attach: THEORY-006

  transfer-down:
    method: regress
    lre: $linearity(width=192)
    counts: $counts(width=192)
    test: $linearity(width=64)
    test_counts: $counts(width=64)
    attach: THEORY-006

  probes:
    method: probe
    model: $train
    relations: $train
    counts: $counts
    attach: THEORY-007
