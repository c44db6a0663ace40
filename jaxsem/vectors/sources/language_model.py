"""A language model's token embeddings. Only JSON and safetensors are read, so none of its code runs."""

import json
import re
from pathlib import Path

import numpy as np

from ...core.errors import JaxsemError, require
from ...core.parsing import PathLike
from ...files.output import as_path
from ...files.streams import reading, unpacking
from ...system.machine import require_memory
from ..precision import embedding_of
from . import Loaded, Reading, VectorSource
from .model_files import INDEX, ModelFiles, is_on_hub, model_files, tokenizer_file
from .whole_words import whole_words

# What architectures call their input embeddings. An encoder and a decoder may each repeat those they share.
NAMES = (
    r"(.*\.)?shared\.weight",
    r"(.*\.)?(wte|word_embeddings?|embed_tokens|embed_in|tok_embeddings|token_embedding|embeddings?)\.weight",
    "embeddings",
)
# And their output embeddings, which are another matrix unless the model ties the two.
HEAD = re.compile(
    r"(.*\.)?(lm_head(\.decoder)?|embed_out|output|vocab_projector|predictions\.decoder)\.weight"
)
FLOATS = ("F64", "F32", "F16", "BF16")
MOST_LISTED = 12


def _words(model: ModelFiles) -> dict[str, int]:
    with unpacking(path := tokenizer_file(model)):
        return whole_words(path)


def _is_tied(model: ModelFiles) -> bool:
    """`transformers` ties the embeddings unless config.json says otherwise, and stores only one of them."""
    if (path := model.file("config.json")) is None:
        return False
    with unpacking(path):
        config = json.loads(path.read_bytes())
        return bool(((config.get("text_config") or {}) | config).get("tie_word_embeddings", True))


def _shapes(path: Path) -> dict[str, list[int]]:
    from safetensors import safe_open

    with unpacking(path), safe_open(path, "numpy") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


def _chosen(model: ModelFiles, names: list[str], candidates: list[str], tensor: str | None) -> str:
    """`candidates` are those of `names` that could hold a row for each token."""
    by_name = ([name for name in candidates if re.fullmatch(pattern, name)] for pattern in NAMES)
    likely = next(filter(None, by_name), candidates)
    listed = ", ".join(likely[:MOST_LISTED]) + ", …" * (len(likely) > MOST_LISTED)
    require(likely, f"{model.name} has no tensor with a row for each token.")
    if tensor in names:
        return tensor
    if tensor is not None:
        is_missing_head = HEAD.fullmatch(tensor) and not any(map(HEAD.fullmatch, candidates))
        require(
            is_missing_head and _is_tied(model),
            f"{model.name} has no tensor {tensor!r}. The candidates are {listed}.",
        )
    require(
        len(likely) == 1,
        f"Cannot tell which tensor of {model.name} holds the token embeddings. Choose one with --tensor: "
        f"{listed}.",
    )
    require(
        not HEAD.fullmatch(likely[0]) or _is_tied(model),
        f"{model.name} has no input embeddings, and no config.json that ties them to its output embeddings. "
        f"To read the latter, give --tensor {likely[0]}.",
    )
    return likely[0]


def _located(model: ModelFiles, rows: int, tensor: str | None) -> tuple[Path, str]:
    """The file and the name of the embeddings. Of sharded weights, only that file is fetched."""
    if (index := model.index()) is None:
        found = {name: (path, shape) for path in model.weights() for name, shape in _shapes(path).items()}
        require(
            found,
            f"{model.name} has no safetensors weights. jaxsem never opens pickles such as pytorch_model.bin: "
            "convert them, or choose a revision that has safetensors.",
        )
        tall = [name for name, (_, shape) in found.items() if len(shape) == 2 and shape[0] >= rows]
        if {"embeddings", "mapping"} <= found.keys():  # model2vec's tokens can share rows.
            tall = ["embeddings"]
        name = _chosen(model, list(found), tall, tensor)
        return found[name][0], name
    with unpacking(index):
        shards = {name: Path(file) for name, file in json.loads(index.read_bytes())["weight_map"].items()}
    # An index gives no shapes, but the tensors of numbered layers are no embeddings.
    name = _chosen(model, list(shards), [name for name in shards if not re.search(r"\.\d+\.", name)], tensor)
    shard = model.file(shards[name].name)
    if shard is None:
        raise JaxsemError(f"{model.name} lacks {shards[name].name}, where {INDEX} places {name}.")
    return shard, name


def _table(path: Path, name: str, ids: list[int]) -> np.ndarray:
    from safetensors import safe_open

    with unpacking(path), safe_open(path, "numpy") as file:
        # model2vec can store each token's row, and a weight by which it multiplies that row.
        beside = file.keys() if name == "embeddings" else ()
        rows = file.get_tensor("mapping")[ids] if "mapping" in beside else np.array(ids)
        stored, needed = file.get_slice(name), int(rows.max()) + 1
        shape, kind = stored.get_shape(), stored.get_dtype()
        require(
            len(shape) == 2 and shape[0] >= needed,
            f"{name} in {path} has the shape {tuple(shape)}, but the tokenizer needs {needed:,} rows.",
        )
        require(
            kind in FLOATS, f"{name} in {path} is quantised ({kind}). Use the model's unquantised weights."
        )
        cells = max(needed, len(rows)) * shape[1]
        require_memory(12 * cells, f"Reading {name}", "Read fewer words with --restrict.")
        table = stored[:needed][rows].astype(np.float64 if kind == "F64" else np.float32)
        if "weights" in beside:
            table *= file.get_tensor("weights")[ids, None]
        return table


def _read(location: PathLike, wanted: Reading) -> Loaded:
    with reading(location):
        model = model_files(location)
        words = _words(model)
        ids = list(words.values())
        path, name = _located(model, max(ids) + 1, wanted.tensor)
        table = _table(path, name, ids[: wanted.restrict])
    return Loaded(list(words)[: wanted.restrict], embedding_of(table), {"model": model.name, "tensor": name})


SOURCE = VectorSource(
    "a language model", lambda location: is_on_hub(location) or as_path(location).is_dir(), _read, ("tensor",)
)
