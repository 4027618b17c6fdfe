from dataclasses import dataclass

from holdsup.engine.spec import MethodConfig, option


@dataclass(frozen=True)
class ModelConfig(MethodConfig):
    """A model, how it runs, and the relations to look for in it."""

    model: str = option(
        "A hub name, a model folder, or a training entry.",
        list_files="holdsup.engine.models.checkpoints:model_inputs",
        training_output=".",
        hub_name=True,
        ordered=True,
    )
    relations: tuple[str, ...] = option(
        "A file, folder or glob of relations, or a training entry.",
        list_files="holdsup.engine.relations:relation_inputs",
        check_file="holdsup.engine.relations:load_relations",
        training_output="relations",
    )
    revision: tuple[str, ...] = option("A checkpoint, such as step1000. A training run gives all of its own.", ())
    dtype: str = option("The model's number format.", "float32", choices=("float32", "bfloat16", "float16"))
    device: str = option("cpu, cuda or cuda:N. auto takes CUDA where there is one.", "auto", affects_result=False)
