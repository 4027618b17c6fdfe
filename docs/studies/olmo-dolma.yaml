# NOT RUN HERE: a test only checks that this file is valid.
# It needs the run's token files, its global_indices.npy, and the RELATIONS files in relations/.
# Check the revisions' names against the model's page, since they end in a rounded count of tokens.
title: OLMo-7B-0424 and Dolma

steps:
  count:
    # One path for each entry of data.paths in the run's config, in that order, repeats included.
    # Links named 0.npy, 1.npy, ... do this, since a glob is read in numerical order. Each link needs its own name.
    corpus: dolma/*.npy
    format: olmo
    dtype: uint16
    row_length: 4096
    rows_per_step: 1024
    order: global_indices.npy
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
