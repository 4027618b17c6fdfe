# This study has not been run. Tests check that it is valid, and that a dry run estimates it.
# Estimated cost: 3.7 TB of disk, a GPU with 40 GB, and 1.6 to 3.7 A100-hours. docs/studies.md gives the method.
# It needs relations in relations/, and the run's token files in dolma/. The run's config lists their 1,033 addresses:
# it is configs/official-0724/OLMo-7B-0424.yaml in github.com/allenai/OLMo. The seed and the sizes below are from there.
# Check the revisions' names against the model's page, since they end in a rounded count of tokens.
title: OLMo-7B-0424 and Dolma

steps:
  count:
    # Save the entries of the config's data.paths as 0-of-1033.npy to 1032-of-1033.npy, or make links with those names.
    # They are then read in the config's order, and a missing one is an error. Two files are listed twice, and need
    # both their numbers.
    corpus: dolma/*.npy
    format: olmo
    dtype: uint16
    row_length: 4096
    rows_per_step: 1024
    order_seed: 6198
    tokenizer: allenai/OLMo-7B-0424-hf
    relations: relations
    steps: [10000, 25000, 50000, 100000]
    run: allenai/OLMo-7B-0424-hf

  lre:
    model: allenai/OLMo-7B-0424-hf
    revision: [step10000-tokens41B, step25000-tokens104B, step50000-tokens209B, step100000-tokens419B]
    relations: relations
    max_facts: 200

  correlate: {lre: $lre, counts: $count}
  regress: {lre: $lre, counts: $count}
