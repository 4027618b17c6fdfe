from dataclasses import dataclass
from pathlib import Path

from holdsup.engine.spec import Config, Method, option
from holdsup.errors import HoldsupError

TEXT_FORMATS = ("jsonl", "text")
FORMATS = ("auto", *TEXT_FORMATS, "parquet", "arrow", "raw", "npy", "pythia", "olmo", "megatron", "llmc", "datatrove")


def datatrove_companions(path: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for ending in (".index", ".metadata")]


@dataclass(frozen=True)
class CorpusConfig(Config):
    """Where a corpus is and how it is read."""

    corpus: tuple[str, ...] = option(
        "Files, folders or globs, in order; or a training entry.",
        (),
        positional=True,
        reads="counts.corpus:corpus_inputs",
        output="batches.bin",
        ordered=True,
        streamed=True,
    )
    format: str = option("The corpus's layout. auto goes by the file's ending.", "auto", choices=FORMATS)
    tokenizer: str | None = option(
        "For token data: a hub name, a folder or a tokenizer.json.",
        None,
        reads="counts.corpus:tokenizer_inputs",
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
        reads="counts.corpus:order_inputs",
        ordered=True,
        streamed=True,
    )
    run: str | None = option("The model that trained on exactly these steps; joins to it are exact.", None)
    field: str | None = option("The JSON field or column to read: text, or input_ids with a tokenizer.", None)


@dataclass(frozen=True)
class CountConfig(CorpusConfig):
    relations: tuple[str, ...] = option(
        "A file, folder or glob of relations, or a training entry.",
        (),
        reads="relations:relation_inputs",
        output="relations",
    )
    terms: str | None = option("A .txt file of further terms, one a line.", None, reads="counts.terms:terms_inputs")
    table: tuple[str, ...] = option(
        "A CSV of counts made elsewhere, in place of a corpus.", (), reads="counts.imported:table_inputs"
    )
    ignore_case: bool = option("Match terms in any letter case, as WIMBD does.", False)
    show: int = option("First print this many mentions in context.", 0, least=0, most=1000, incidental=True)
    workers: int | None = option("Threads to use. All cores, by default.", None, least=1, most=4096, incidental=True)
    cluster: str | None = option("The address of a Dask scheduler to count on.", None, incidental=True)

    def validate(self) -> None:
        if bool(self.corpus) == bool(self.table):
            raise HoldsupError("count needs a corpus or a --table, and not both", "Try: holdsup count corpus.jsonl ...")
        if not self.relations and not self.terms:
            raise HoldsupError("there is nothing to count", "Give --relations or --terms.")


COUNT = Method(
    name="count",
    kind="count",
    version=1,
    config=CountConfig,
    implementation="counts.run:run_count",
    preview="counts.samples:preview",
    summary="Count terms and subject-object pairs exactly, in text or in training batches.",
    example="holdsup count corpus.jsonl.gz --relations relations/ --show 5",
    headline=("units", "terms_found", "pairs_found", "pairs"),
    metrics={
        "units": "Sequences or documents read, up to the last step.",
        "tokens": "Tokens read, up to the last step (token data).",
        "bytes": "Bytes of text read (text).",
        "terms": "Distinct terms looked for.",
        "terms_found": "Terms with at least one mention.",
        "mentions": "Mentions of all terms.",
        "pairs": "Facts looked for.",
        "pairs_found": "Facts whose subject and object share at least one unit.",
    },
)
