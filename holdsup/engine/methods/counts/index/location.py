"""What --index names: a folder of shards, or an index that a server holds."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.spec import SERVICE_NAME
from holdsup.errors import HoldsupError

PUBLIC_SERVER = "https://api.infini-gram.io/"
PUBLIC_NAME = re.compile(r"v\d+_(?P<corpus>.+)_(?P<tokenizer>llama|olmo|gpt2|gptneox)(_s\d+)?")
SHARD_FILE = re.compile(r"(tokenized|table|offset)\.(?P<number>\d+)")


class Shard(NamedTuple):
    """The files of one part of a local index. The fields have the names that infini-gram gives the files."""

    tokenized: Path  # the tokens, with a separator before each document
    table: Path  # their suffix array
    offset: Path  # where each document starts


def is_local(config: CountConfig) -> bool:
    """Say whether --index is a path. Whatever exists is one, and so is whatever cannot be a name."""
    assert config.index
    return Path(config.index).exists() or not SERVICE_NAME.fullmatch(config.index)


def server_address(config: CountConfig) -> str:
    """Return the address of the server to ask."""
    assert config.index
    if config.server is None:
        if not PUBLIC_NAME.fullmatch(config.index):  # a mistyped folder must not lead to the public service
            remedy = "Give the folder of a local index, or a name such as v4_piletrain_llama."
            raise HoldsupError(f"'{config.index}' is neither a folder nor the name of a public index", remedy)
        return PUBLIC_SERVER
    if not re.match(r"https?://[^/\s]", config.server):
        raise HoldsupError("--server is not a web address", "Give one such as http://localhost:5000.")
    return config.server


def is_public(address: str) -> bool:
    """Say whether an address is that of infini-gram's own service."""
    return host_of(address) == host_of(PUBLIC_SERVER)


def host_of(address: str) -> str:
    """Return the host and port of an address, without any user name or password."""
    try:
        return urlsplit(address).netloc.rpartition("@")[2].lower()
    except ValueError:
        raise HoldsupError("--server is not a web address", "Give one such as http://localhost:5000.") from None


def find_shards(folder: Path) -> list[Shard]:
    """List the shards of a local index. One that is missing, or lacks a file, is an error."""
    if not folder.is_dir():
        raise HoldsupError("no such folder", "Give the folder that holds tokenized.0, table.0 and offset.0.", folder)
    numbers = {int(match["number"]) for path in folder.iterdir() if (match := SHARD_FILE.fullmatch(path.name))}
    shards = []
    for number in range(max(len(numbers), 1)):
        shard = Shard(*(folder / f"{name}.{number}" for name in Shard._fields))
        for path in shard:
            if not path.is_file():
                raise HoldsupError(f"the index has no {path.name}", "Finish building or fetching it.", folder)
        shards.append(shard)
    return shards


def index_inputs(config: CountConfig) -> list[Path]:
    """List the files that --index names. An index on a server has none."""
    if not config.index or not is_local(config):
        return []
    return [path for shard in find_shards(Path(config.index)) for path in shard]


def served_as(config: CountConfig) -> str | None:
    """Return the name and address of an index on a server, which stand for its content in an entry's key.

    Two servers may give one name to different corpora. The key is a hash, so the address itself is not stored.
    """
    if is_local(config):
        return None
    address = server_address(config)
    return f"{config.index} at {host_of(address)}{urlsplit(address).path.rstrip('/')}"
