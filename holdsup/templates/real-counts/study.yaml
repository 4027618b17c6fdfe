# This study needs three files in data/: relations.csv, and the pair counts wimbd.csv and infini-gram.csv.
# docs/experiments.md says where they come from, and what came out.
title: Does linearity follow published counts in Dolma, in four small real models?

steps:
  wimbd:
    method: count
    table: data/wimbd.csv
    relations: data/relations.csv

  infini-gram:
    method: count
    table: data/infini-gram.csv
    unit: meeting
    zeros_unknown: true  # infini-gram samples, so its 0 may only mean that the sample held no meeting
    relations: data/relations.csv

  pythia:
    method: lre
    relations: data/relations.csv
    for_each: {model: [EleutherAI/pythia-70m, EleutherAI/pythia-160m, EleutherAI/pythia-410m]}

  smollm:
    method: lre
    model: HuggingFaceTB/SmolLM2-135M
    relations: data/relations.csv

  # One entry for each model. The first count is the one that is correlated, and the second is compared with it.
  each-pythia:
    method: correlate
    lre: $pythia
    counts: [$wimbd, $infini-gram]
    attach: [THEORY-001, THEORY-002, THEORY-003, THEORY-005]

  each-smollm:
    method: correlate
    lre: $smollm
    counts: [$wimbd, $infini-gram]
    attach: [THEORY-001, THEORY-002, THEORY-003, THEORY-005]

  # Only the Pythia models share their data and its order, so only they are compared by size.
  sizes:
    method: correlate
    lre: $pythia.all
    counts: $wimbd
    attach: THEORY-004

  all-models:
    method: correlate
    lre: [$pythia.all, $smollm]
    counts: $wimbd
