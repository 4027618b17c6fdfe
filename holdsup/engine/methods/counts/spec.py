"""The options of `count`, and its declaration as a method."""

from dataclasses import dataclass

from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.spec import Method, option, parameters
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
    zeros_unknown: bool = option(
        "With --table: a pair count of 0 is unknown, as where it came from a sample.", False, only_with="zeros_unknown"
    )
    index: str | None = option(
        "An infini-gram index, in place of a corpus: its name on the public service, or its folder.",
        None,
        list_files="holdsup.engine.methods.counts.index.location:index_inputs",
        format_of="holdsup.engine.methods.counts.index.location:served_as",
        service_name=True,
        streamed=True,
        only_with="index",
    )
    window: int = option(
        "With --index: a pair meets within this many tokens.", 100, minimum=1, maximum=1000, only_with="index"
    )
    sample_above: int = option(
        "With --index: pairs are estimated where a term has more mentions.", 500_000, minimum=1, only_with="index"
    )
    server: str | None = option(
        "With --index: an infini-gram server to ask, in place of the public one.", None, affects_result=False
    )
    rate: float = option(
        "With --index: the most requests to send in a second.", 5.0, minimum=0.01, maximum=10_000, affects_result=False
    )
    unit: str | None = option(
        "What a pair must share. Sequences, where there are any. A --table from infini-gram counts meetings.",
        None,
        choices=("sequence", "document", "meeting"),
    )
    ignore_case: bool = option("Match terms in any letter case, as WIMBD does.", False)
    show: int = option("First print this many mentions in context.", 0, minimum=0, maximum=1000, affects_result=False)
    workers: int | None = option(
        "Threads to use. All cores, by default.", None, minimum=1, maximum=4096, affects_result=False
    )
    cluster: str | None = option("The address of a Dask scheduler to count on.", None, affects_result=False)

    def validate(self) -> None:
        """Require one source of counts, and something to count."""
        if sum(map(bool, (self.corpus, self.table, self.index))) != 1:
            cause = "count needs one source: a corpus, a --table or an --index"
            raise HoldsupError(cause, "Try: holdsup count corpus.jsonl ...")
        if self.zeros_unknown and not self.table:
            raise HoldsupError("--zeros-unknown applies only with --table", "Leave it out.")
        if self.unit == "meeting" and not self.table:
            raise HoldsupError("--unit meeting applies only with --table", "Leave it out.")
        if self.index:
            self._refuse_what_an_index_cannot_do()
        if not self.relations and not self.terms:
            raise HoldsupError("there is nothing to count", "Give --relations or --terms.")

    def _refuse_what_an_index_cannot_do(self) -> None:
        known = parameters(type(self))
        for name in [*parameters(CorpusConfig), "ignore_case"]:
            if name != "tokenizer" and getattr(self, name) != known[name].default:
                remedy = "Leave it out. An index has its own units, keeps letter case, and holds no order of training."
                raise HoldsupError(f"{known[name].flag} does not apply to an --index", remedy)


COUNT = Method(
    name="count",
    kind="count",
    version=2,
    config=CountConfig,
    implementation="holdsup.engine.methods.counts.run:run_count",
    reports_reads=True,
    estimate="holdsup.engine.methods.counts.estimate:estimate_count",
    preview="holdsup.engine.methods.counts.preview:preview_mentions",
    summary="Count terms and subject-object pairs in text, in training batches, or in an infini-gram index.",
    example="holdsup count kind:training --relations kind:training --show 5",
    real_example="holdsup count corpus.jsonl.gz --relations relations/ --show 5",
    headline=("units", "terms_found", "pairs_found", "pairs_unknown", "pairs"),
    metrics={
        "units": "Sequences or documents read, up to the last step.",
        "tokens": "Tokens read, up to the last step (token data); or the size of an index.",
        "bytes": "Bytes of text read (text).",
        "terms": "Distinct terms looked for.",
        "terms_found": "Terms with at least one mention.",
        "mentions": "Mentions of all terms.",
        "pairs": "Facts looked for.",
        "pairs_found": "Facts whose subject and object share at least one unit. Its bounds allow for unknown counts.",
        "pairs_approximate": "Facts for which an index looked at only a sample of the mentions.",
        "pairs_unknown": "Facts whose count is unknown.",
    },
)
