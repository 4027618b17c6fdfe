# This study has not been run. Tests check that it is valid, and that a dry run estimates it.
# Estimated cost: 700 to 800 GB of disk, a GPU with 40 GB, and 2.4 to 5.5 A100-hours. docs/studies.md gives the method.
# It needs relations in relations/, and the Hugging Face dataset EleutherAI/pile-standard-pythia-preshuffled in pile/.
# That is 600 GB. For steps up to 7,149, its first shard of 30 GB is enough.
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
