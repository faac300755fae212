"""Repositories in Hugging Face's layout, on the hub or in a folder."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from archspec.diagnostics import ArchspecError, listing
from archspec.runs.records import parse_json

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
WEIGHT_FILES = (  # in order of preference
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)

_DAY = 24 * 60 * 60  # seconds


class Repository(NamedTuple):
    shards: list[Path]
    config: Path | None
    preprocessor: Path | None


def download(repository: str) -> Repository:
    """`OWNER/NAME` or `OWNER/NAME@REVISION`, through the Hugging Face cache."""
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    # People set a huge timeout to mean none, and httpcore2 overflows on one above 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    name, _, revision = repository.partition("@")
    unreachable: list[Exception] = []

    def failure(error: Exception) -> ArchspecError:
        return ArchspecError(
            f"could not get the weights of hf:{repository}: {str(error).strip()[:200]}",
            help="check the name and the connection; a private model needs `hf auth login`",
        )

    def fetch(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file, revision=revision or None))
        except LocalEntryNotFoundError as error:  # offline; another form may be in the cache
            unreachable.append(error)
        except EntryNotFoundError:
            pass
        except Exception as error:  # the hub's errors have no common base across its versions
            raise failure(error) from None
        return None

    if found := _collect(fetch):
        return found
    if unreachable:
        raise failure(unreachable[0])
    raise ArchspecError(f"hf:{repository} has no {listing(WEIGHT_FILES, 'or')}")


def find_in(folder: Path) -> Repository | None:
    return _collect(lambda name: folder / name if (folder / name).is_file() else None)


def _collect(fetch: Callable[[str], Path | None]) -> Repository | None:
    file = next(filter(None, map(fetch, WEIGHT_FILES)), None)
    if file is None:
        return None
    shards = _shards(file, fetch) if file.suffix == ".json" else [file]
    return Repository(shards, fetch(CONFIG), fetch(PREPROCESSOR))


def _shards(index: Path, fetch: Callable[[str], Path | None]) -> list[Path]:
    places = parse_json(index.read_bytes(), index).get("weight_map")
    if not isinstance(places, dict):
        raise ArchspecError(f"{index} is damaged: it lacks `weight_map`")
    shards = []
    for name in sorted(set(map(str, places.values()))):
        shard = fetch(name) if Path(name).name == name else None  # never a file from elsewhere
        if shard is None:
            raise ArchspecError(f"{index} names the shard {name}, which is not beside it")
        shards.append(shard)
    return shards
