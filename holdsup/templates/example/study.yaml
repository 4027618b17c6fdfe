# What `holdsup demo` runs. Change a value and run it again: only the steps that it reaches are computed.
title: Does linearity follow exposure in a model whose training data we know exactly?

steps:
  # Twelve invented relations, whose facts are stated from 10 to 2,000 times each.
  train:
    method: pretrain
    exposures: [10, 16, 26, 42, 68, 110, 180, 290, 470, 760, 1230, 2000]
    # Some rare relations' terms are also mentioned outside facts, so that pair counts and term counts come apart.
    subject_mentions: [800, 0, 0, 800, 0, 0, 400, 0, 0, 0, 0, 0]
    object_mentions: [0, 4800, 0, 0, 4800, 0, 0, 2400, 0, 0, 0, 0]
    checkpoints: 4
    seed: 0

  # Count in the batches that the model really saw, up to each checkpoint.
  counts:
    method: count
    corpus: $train
    relations: $train

  linearity:
    method: lre
    model: $train
    relations: $train
    whole_grid: true  # this model is so small that every layer and rank can be tried on every fact
    attach: {target: "NOTE-002#C1", metric: hard_causality}

  correlation:
    method: correlate
    lre: $linearity
    counts: $counts
    attach:
      - THEORY-001
      - THEORY-004
      - THEORY-009
      - QUESTION-001
      - {target: "NOTE-001#C1", metric: r_within_hard}  # the number that is shown beside that claim
      - "NOTE-001#C2"

  regression:
    method: regress
    lre: $linearity
    counts: $counts
    attach: [THEORY-003, {target: "NOTE-001#C4", metric: mae_gain}]

  # A script of our own. holdsup runs it, and finds what it reads. `$train` is the folder of that step's outputs.
  subjects-alone:
    run: python scripts/subjects_alone.py $train out/subjects-alone.json
    result: out/subjects-alone.json
    attach: THEORY-004
