"""The options of every method that looks for relations in a language model."""

from dataclasses import dataclass

from holdsup.engine.spec import MethodConfig, option


@dataclass(frozen=True)
class ModelConfig(MethodConfig):
    """Names a model, says how it runs, and lists the relations to look for in it."""

    model: str = option(
        "A hub name, a model folder, or a training entry.",
        list_files="holdsup.engine.models.checkpoints:list_model_files",
        more_endings="holdsup.engine.models.checkpoints:chat_template_endings",
        training_output=".",
        hub_name=True,
    )
    relations: tuple[str, ...] = option(
        "A file, folder or glob of relations, or a training entry.",
        list_files="holdsup.engine.relations:list_relation_files",
        check_file="holdsup.engine.relations:load_relations",
        training_output="relations",
        ordered=False,
    )
    revision: tuple[str, ...] = option(
        "A checkpoint, such as step1000. A training run gives all of its own.", (), ordered=False
    )
    dtype: str = option("The model's number format.", "float32", choices=("float32", "bfloat16", "float16"))
    device: str = option("cpu, cuda, cuda:N or mps. auto takes CUDA where there is one.", "auto", affects_result=False)
