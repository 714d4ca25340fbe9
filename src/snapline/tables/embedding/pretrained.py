"""Find a pre-trained encoder, identify it by its files, and load it."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

Kind = Literal["text", "picture"]

DEFAULTS: dict[Kind, str] = {
    "text": "sentence-transformers/all-MiniLM-L6-v2",
    "picture": "facebook/dinov2-small",
}
INSTALL = 'Install it with `pip install ".[embed]"` in a copy of snapline.'
# Settings, vocabularies and weights. Code and pickles are never even downloaded.
NEEDED = (".json", ".txt", ".model", ".jinja", ".safetensors")
OTHER_RUNTIMES = ("onnx", "openvino", "coreml")
# The names of the settings and vocabularies that decide the output.
_DECIDING = re.compile(
    "^config|^modules$|token|vocab|merges|bpe|dict|index|processor|sentence|adapter"
    "|router|asym|template|embedding|lstm|cnn"
)
_MOST_EXTRAS = 10


class Identity(Struct, frozen=True):
    """What a model file records of an encoder."""

    name: str  # on the Hugging Face Hub, or the full path of a folder
    revision: str | None  # the Hub's commit
    checksum: str

    def __str__(self) -> str:
        return f"{self.name} at {(self.revision or self.checksum)[:7]}"


@dataclass(frozen=True)
class Pretrained:
    """An encoder whose files are on this machine."""

    identity: Identity
    folder: Path

    def is_same(self, saved: Identity) -> bool:
        """Older model files have a checksum over other files of the folder too."""
        if self.identity.checksum == saved.checksum:
            return True
        digests = _digests(_files(self.identity.name, self.folder))
        extras = [name for name in digests if not _decides(name)]
        sizes = range(len(extras)) if len(extras) <= _MOST_EXTRAS else [0]
        return any(
            _checksum({k: v for k, v in digests.items() if k not in absent})
            == saved.checksum
            for size in sizes
            for absent in combinations(extras, size)
        )

    def load(self, kind: Kind, device: str | None = None) -> Any:
        """Return the SentenceTransformer, on a GPU if there is one."""
        name = self.identity.name
        try:
            network = _network(self, device)
        except Exception as error:  # each file format and architecture raises its own
            raise _cannot_load(name, error) from error
        if not network.supports("image" if kind == "picture" else "text"):
            raise ValueError(
                f"The encoder `{name}` does not take {kind}s. `{DEFAULTS[kind]}` does."
            )
        return network


def is_installed() -> bool:
    return find_spec("sentence_transformers") is not None


def find_encoder(name: str | os.PathLike[str]) -> Pretrained:
    """Find a folder, or else fetch `owner/model` or `owner/model@revision`."""
    name = os.fspath(name)
    if not is_installed():
        raise ValueError(f"The encoder `{name}` needs the `embed` extra. {INSTALL}")
    if name and (folder := Path(name).expanduser()).is_dir():
        name, revision = str(folder := folder.resolve()), None
    elif on_hub := re.fullmatch(r"(\w[\w.-]*(?:/[\w.-]+)?)(?:@(.+))?", name):
        name, folder = on_hub[1], _download(*on_hub.groups())
        revision = folder.name
    else:
        raise ValueError(f"The encoder `{name}` cannot be loaded: no such folder.")
    files = {k: path for k, path in _files(name, folder).items() if _decides(k)}
    return Pretrained(Identity(name, revision, _checksum(_digests(files))), folder)


def find_again(
    saved: Identity, name: str | os.PathLike[str] | None = None
) -> Pretrained:
    """Find the encoder that a model was fitted with, or its copy under `name`."""
    pinned = f"{saved.name}@{saved.revision}" if saved.revision else saved.name
    try:
        found = find_encoder(pinned if name in (None, saved.name) else name or "")
    except ValueError as error:
        if name or not is_installed():
            raise
        raise ValueError(f"{error} Name a copy of it with --encoder.") from error
    if not found.is_same(saved):
        raise mismatch(found.identity, saved)
    return found


def mismatch(found: Identity, saved: Identity) -> ValueError:
    return ValueError(
        f"The encoder `{found}` differs from `{saved}`, which the model was fitted "
        "with. Name that one with --encoder, or fit the model again."
    )


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from tqdm.auto import tqdm

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            quiet = {"delay": 2, "leave": False, "disable": None}  # None: on a terminal
            super().__init__(*args, **options | quiet)

    try:
        folder = snapshot_download(
            name,
            revision=revision,
            allow_patterns=[f"*{suffix}" for suffix in NEEDED],
            ignore_patterns=[f"{runtime}/*" for runtime in OTHER_RUNTIMES],
            tqdm_class=Bar,
        )
    except Exception as error:  # the Hub's, the network's or the disk's
        raise ValueError(
            f"The encoder `{name}` is not a folder, and cannot be fetched from the "
            f"Hugging Face Hub: {_first_line(error)}"
        ) from error
    return Path(folder)


def _files(name: str, folder: Path) -> dict[str, Path]:
    if not any((folder / each).is_file() for each in ("config.json", "modules.json")):
        raise ValueError(
            f"The encoder `{name}` cannot be loaded: it has no config.json."
        )
    files = {
        part.as_posix(): folder / part
        for part in (path.relative_to(folder) for path in folder.rglob("*"))
        if part.suffix in NEEDED
        and part.parts[0] not in OTHER_RUNTIMES
        and not any(each.startswith(".") for each in part.parts)
    }
    safe = {path.parent for path in files.values() if path.suffix == ".safetensors"}
    pickled = {path.parent for path in folder.rglob("pytorch_model*.bin")} - safe
    if not safe or pickled or any(map(_names_a_pickle, files.values())):
        raise ValueError(
            f"The encoder `{name}` lacks weights in the safetensors format. Pickled "
            "weights, such as pytorch_model.bin, can run code and are never loaded."
        )
    return files


def _decides(name: str) -> bool:
    path = Path(name)
    return path.suffix not in (".json", ".txt") or bool(_DECIDING.search(path.stem))


def _digests(files: dict[str, Path]) -> dict[str, bytes]:
    digests = {}
    for name in sorted(files):
        with files[name].open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").digest()
    return digests


def _checksum(digests: dict[str, bytes]) -> str:
    parts = (name.encode() + digest for name, digest in digests.items())
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _names_a_pickle(path: Path) -> bool:
    """An index or a setting can name the weights, which are then read by suffix."""
    if not re.search(r"(config|safetensors\.index.*)\.json$", path.name):
        return False
    named: list[Any] = []

    def collect(settings: dict[str, Any]) -> dict[str, Any]:
        named.append(settings.get("transformers_weights"))
        if isinstance(shards := settings.get("weight_map"), dict):
            named.extend(shards.values())
        return settings

    with suppress(ValueError):  # loading it reports the damage
        json.loads(path.read_bytes(), object_hook=collect)
    safe = (".safetensors", ".safetensors.index.json")
    return any(each and not str(each).endswith(safe) for each in named)


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep the library's bars and reports on unused weights off the screen."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


@lru_cache(maxsize=2)
@_quietly()
def _network(encoder: Pretrained, device: str | None) -> Any:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling

    network = SentenceTransformer(
        str(encoder.folder),
        device=device,
        trust_remote_code=False,
        local_files_only=True,
        # The encoder's own settings could allow pickles, or name code for attention.
        model_kwargs={
            "use_safetensors": True,
            "weights_only": True,
            "dtype": "float32",
            "attn_implementation": None,
        },
    )
    _check_weights(network.transformers_model)
    is_bare = not (encoder.folder / "modules.json").exists()
    has_token = any("cls_token" in name for name, _ in network.named_parameters())
    if is_bare and has_token and isinstance(network[-1], Pooling):
        # As in DINOv2's own linear probes: the class token beside the patches' mean.
        network[-1] = Pooling(network[-1].embedding_dimension, ("cls", "mean"))
    return network


def _check_weights(model: Any) -> None:
    """transformers fills a gap in the weights with new random numbers on every run."""
    is_read = {
        name: hasattr(weights, "_is_hf_initialized")
        for name, weights in (model.named_parameters() if model else ())
        if not re.search("pooler|mask_token", name)  # these have no part in embedding
    }
    if any(is_read.values()) and not all(is_read.values()):
        raise ValueError(f"its weights lack {min(is_read, key=is_read.__getitem__)}")


def _cannot_load(name: str, error: Exception) -> ValueError:
    reason = _first_line(error)
    if "trust_remote_code" in str(error):
        reason = "it needs code of its own, which is never run."
    return ValueError(f"The encoder `{name}` cannot be loaded: {reason}")


def _first_line(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0] or type(error).__name__
    return line.removesuffix(".") + "."
