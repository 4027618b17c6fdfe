"""The options that say where a corpus is and how it is read."""

from dataclasses import dataclass

from holdsup.engine.spec import MethodConfig, option

COMPRESSION_BY_ENDING = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}


def _plain_or_compressed(*endings: str) -> tuple[str, ...]:
    return tuple(ending + compression for ending in endings for compression in ("", *COMPRESSION_BY_ENDING))


# The endings of each format's data files.
ENDINGS = {
    "jsonl": _plain_or_compressed(".jsonl", ".ndjson", ".json"),
    "text": _plain_or_compressed(".txt", ".md"),
    "parquet": (".parquet",),
    "arrow": (".arrow",),
    "raw": (".bin",),
    "npy": (".npy",),
    "pythia": (".bin",),
    "olmo": (".npy",),
    "megatron": (".bin",),
    "nanogpt": (".bin",),
    "llmc": (".bin",),
    "datatrove": (".ds",),
}
FORMATS = ("auto", *ENDINGS)


@dataclass(frozen=True)
class CorpusConfig(MethodConfig):
    """Where a corpus is and how it is read."""

    corpus: tuple[str, ...] = option(
        "Files, folders or globs, in order; or a training entry.",
        (),
        positional=True,
        list_files="holdsup.engine.corpora.finding:corpus_inputs",
        training_output="batches.bin",
        format_of="holdsup.engine.corpora.finding:text_format",
        streamed=True,
    )
    format: str = option("The corpus's layout. auto goes by the file's ending.", "auto", choices=FORMATS)
    tokenizer: str | None = option(
        "For token data: a hub name, a folder or a tokenizer.json.",
        None,
        list_files="holdsup.engine.corpora.finding:tokenizer_inputs",
        hub_name=True,
        ordered=False,
    )
    dtype: str | None = option(
        "Of token ids, where the file does not say.", None, choices=("uint16", "uint32", "int32", "int64")
    )
    row_length: int | None = option("Tokens in a training sequence.", None, minimum=1, maximum=2**26)
    unit: str | None = option(
        "What a pair must share. Sequences, where there are any.", None, choices=("sequence", "document")
    )
    eos: int | None = option("The token id between documents.", None, minimum=0)
    steps: tuple[int, ...] = option(
        "Count cumulatively up to these steps, such as 1000,2000.", (), minimum=0, ordered=False
    )
    rows_per_step: int | None = option("Sequences in one training step.", None, minimum=1)
    order: tuple[str, ...] = option(
        "OLMo's global_indices.npy (one an epoch), or Megatron's *shuffle_idx.npy or *shuffle_index.npy.",
        (),
        list_files="holdsup.engine.corpora.finding:order_inputs",
        streamed=True,
    )
    order_seed: int | None = option("OLMo's seed, to rebuild its order from in place of --order.", None, minimum=0)
    run: str | None = option("The model that trained on exactly these steps; joins to it are exact.", None)
    field: str | None = option("The JSON field or column to read: text, or input_ids with a tokenizer.", None)
