# NOT RUN HERE: a test only checks that this file is valid.
# It needs EleutherAI/pile-standard-pythia-preshuffled (600 GB) in pile/, and the RELATIONS files in relations/.
# For steps up to 7,149, the first shard is enough.
title: Pythia 6.9B and the Pile

steps:
  count:
    corpus: pile/document-*.bin
    format: pythia
    tokenizer: EleutherAI/pythia-6.9b
    relations: relations
    steps: [1000, 4000, 16000, 36000, 72000, 143000]
    run: EleutherAI/pythia-6.9b

  lre:
    model: EleutherAI/pythia-6.9b
    revision: [step1000, step4000, step16000, step36000, step72000, step143000]
    relations: relations
    max_facts: 200

  correlate: {lre: $lre, counts: $count}
  regress: {lre: $lre, counts: $count}
