# This study needs no download but its four models. To see what it costs first:
#   holdsup run index-study.yaml --dry-run
# It sends the terms in relations/facts.csv to infini-gram's public service, which counts them in the Pile.
# A language model wrote those facts from memory, and chose each relation's to run from famous to obscure.
title: Does linearity follow counts in the Pile, in four small real models?

steps:
  pile:
    method: count
    index: v4_piletrain_llama
    relations: relations

  pythia:
    method: lre
    relations: relations
    for_each: {model: [EleutherAI/pythia-70m, EleutherAI/pythia-160m, EleutherAI/pythia-410m]}

  # Pythia was trained on the Pile. SmolLM2 was not, so for it the Pile only stands in for text like its own.
  smollm:
    method: lre
    model: HuggingFaceTB/SmolLM2-135M
    relations: relations

  # One entry for each model. THEORY-005 compares two tools for counting, so one count says nothing about it.
  each-pythia:
    method: correlate
    lre: $pythia
    counts: $pile
    attach: [THEORY-001, THEORY-002, THEORY-003]

  each-smollm:
    method: correlate
    lre: $smollm
    counts: $pile
    attach: [THEORY-001, THEORY-002, THEORY-003]

  # Only the Pythia models share their data and its order, so only they are compared by size.
  sizes:
    method: correlate
    lre: $pythia.all
    counts: $pile
    attach: THEORY-004

  all-models:
    method: correlate
    lre: [$pythia.all, $smollm]
    counts: $pile
