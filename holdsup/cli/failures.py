"""The one place where exceptions become messages and exit codes."""

import os
import shlex
import sys

import click

from holdsup import __version__
from holdsup.cli.output import print_json, printable
from holdsup.errors import HoldsupError, is_out_of_memory

# The dependencies that the group `record` leaves out, by the names under which they are imported.
ENGINE_MODULES = (
    "backports huggingface_hub joblib matplotlib numba safetensors scipy sklearn tokenizers torch transformers".split()
)


class Interrupted(HoldsupError):
    """The user stopped the command."""

    exit_code = 130


def as_error(exception: BaseException) -> HoldsupError:
    """Describe an exception for the user. One that is our own fault is raised again."""
    match exception:
        case HoldsupError():
            return exception
        case click.UsageError():
            command_path = exception.ctx.command_path if exception.ctx else "holdsup"
            return HoldsupError(exception.format_message(), f"See `{command_path} --help`.")
        case OSError():
            remedy = "Check the path, its permissions and free space."
            return HoldsupError(str(exception.strerror or exception), remedy, exception.filename)
        case MemoryError():
            return HoldsupError("out of memory", "Use a smaller input, or a larger machine.")
        case RuntimeError() if is_out_of_memory(exception):
            return _torch_out_of_memory(exception)
        case KeyboardInterrupt():
            return Interrupted("interrupted", "Nothing is half written; long work resumes when it is run again.")
        case ModuleNotFoundError(name=str(name)) if name.partition(".")[0] in ENGINE_MODULES:
            cause = f"this command needs {name.partition('.')[0]}, which the dependency group `record` leaves out"
            install = f"{shlex.quote(sys.executable)} -m pip install holdsup=={__version__}"
            return HoldsupError(cause, f"Add the rest of holdsup's dependencies: `{install}`.")
    raise exception


def _torch_out_of_memory(exception: RuntimeError) -> HoldsupError:
    smaller = "Use --dtype bfloat16, fewer layers with --layer, or a smaller model"
    if "CPUAllocator" in str(exception):
        return HoldsupError("out of memory", f"{smaller}.")
    return HoldsupError("the GPU is out of memory", f"{smaller}; stop other jobs on the GPU; or use --device cpu.")


def print_error(error: HoldsupError, as_json: bool) -> None:
    """Print an error on one line of stderr; and, if JSON was asked for, as JSON on stdout."""
    message = _tidy(str(error))
    click.echo(f"error: {message}", err=True)
    if as_json:
        fields = {
            "message": message,
            "cause": _tidy(error.cause),
            "remedy": _tidy(error.remedy),
            "path": None if error.path is None else _tidy(str(error.path)),
            "line": error.line,
            "exit_code": error.exit_code,
        }
        print_json({"error": fields})


def _tidy(text: str) -> str:
    """Put text on one line, with paths from the working folder. A question does not also get a full stop."""
    with_relative_paths = printable(text).replace(os.getcwd() + os.sep, "")
    return " ".join(with_relative_paths.split()).replace("?. See `", "? See `")
