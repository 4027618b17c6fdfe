from dataclasses import dataclass

from holdsup.engine.spec import Config, option

_PACKED = ("", ".gz", ".zst", ".zstd")
ENDINGS = {
    "jsonl": tuple(stem + packed for stem in (".jsonl", ".ndjson", ".json") for packed in _PACKED),
    "text": tuple(stem + packed for stem in (".txt", ".md") for packed in _PACKED),
    "parquet": (".parquet",),
    "arrow": (".arrow",),
    "raw": (".bin",),
    "npy": (".npy",),
    "pythia": (".bin",),
    "olmo": (".npy",),
    "megatron": (".bin",),
    "llmc": (".bin",),
    "datatrove": (".ds",),
}
FORMATS = ("auto", *ENDINGS)


@dataclass(frozen=True)
class CorpusConfig(Config):
    """Where a corpus is and how it is read."""

    corpus: tuple[str, ...] = option(
        "Files, folders or globs, in order; or a training entry.",
        (),
        positional=True,
        reads="corpora.finding:corpus_inputs",
        output="batches.bin",
        read_as="corpora.finding:text_format",
        ordered=True,
        streamed=True,
    )
    format: str = option("The corpus's layout. auto goes by the file's ending.", "auto", choices=FORMATS)
    tokenizer: str | None = option(
        "For token data: a hub name, a folder or a tokenizer.json.",
        None,
        reads="corpora.finding:tokenizer_inputs",
        hub=True,
    )
    dtype: str | None = option(
        "Of token ids, where the file does not say.", None, choices=("uint16", "uint32", "int32", "int64")
    )
    row_length: int | None = option("Tokens in a training sequence.", None, least=1, most=2**26)
    unit: str | None = option(
        "What a pair must share. Sequences, where there are any.", None, choices=("sequence", "document")
    )
    eos: int | None = option("The token id between documents.", None, least=0)
    steps: tuple[int, ...] = option("Count cumulatively up to these steps, such as 1000,2000.", (), least=0)
    rows_per_step: int | None = option("Sequences in one training step.", None, least=1)
    order: tuple[str, ...] = option(
        "OLMo's global_indices.npy (one an epoch), or Megatron's *_shuffle_idx.npy.",
        (),
        reads="corpora.finding:order_inputs",
        ordered=True,
        streamed=True,
    )
    run: str | None = option("The model that trained on exactly these steps; joins to it are exact.", None)
    field: str | None = option("The JSON field or column to read: text, or input_ids with a tokenizer.", None)
