"""The options of `count`, and its declaration as a method."""

from dataclasses import dataclass

from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.spec import Method, option
from holdsup.errors import HoldsupError


@dataclass(frozen=True)
class CountConfig(CorpusConfig):
    """What to count, and in which corpus."""

    relations: tuple[str, ...] = option(
        "A file, folder or glob of relations, or a training entry.",
        (),
        list_files="holdsup.engine.relations:list_relation_files",
        check_file="holdsup.engine.relations:load_relations",
        training_output="relations",
        ordered=False,
    )
    terms: str | None = option(
        "A .txt file of further terms, one a line.",
        None,
        list_files="holdsup.engine.methods.counts.terms:terms_inputs",
        ordered=False,
    )
    table: tuple[str, ...] = option(
        "A CSV of counts made elsewhere, in place of a corpus.",
        (),
        list_files="holdsup.engine.methods.counts.imported:table_inputs",
        ordered=False,
    )
    ignore_case: bool = option("Match terms in any letter case, as WIMBD does.", False)
    show: int = option("First print this many mentions in context.", 0, minimum=0, maximum=1000, affects_result=False)
    workers: int | None = option(
        "Threads to use. All cores, by default.", None, minimum=1, maximum=4096, affects_result=False
    )
    cluster: str | None = option("The address of a Dask scheduler to count on.", None, affects_result=False)

    def validate(self) -> None:
        """Require one source of counts, and something to count."""
        if bool(self.corpus) == bool(self.table):
            raise HoldsupError("count needs a corpus or a --table, and not both", "Try: holdsup count corpus.jsonl ...")
        if not self.relations and not self.terms:
            raise HoldsupError("there is nothing to count", "Give --relations or --terms.")


COUNT = Method(
    name="count",
    kind="count",
    version=2,
    config=CountConfig,
    implementation="holdsup.engine.methods.counts.run:run_count",
    reports_reads=True,
    preview="holdsup.engine.methods.counts.preview:preview_mentions",
    summary="Count terms and subject-object pairs exactly, in text or in training batches.",
    example="holdsup count kind:training --relations kind:training --show 5",
    real_example="holdsup count corpus.jsonl.gz --relations relations/ --show 5",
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
