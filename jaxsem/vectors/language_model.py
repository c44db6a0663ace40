"""A language model's token embeddings. Only JSON and safetensors are read, so none of its code runs."""

import json
import re
from pathlib import Path

import numpy as np

from ..core.options import Record
from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..io.streams import reading, unpacking
from ..system.machine import require_memory
from .model_files import INDEX, TOKENIZER, WEIGHTS, ModelFiles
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


def _tokenizer(model: ModelFiles) -> Path:
    """A pipeline keeps the tokenizer of text_encoder_2/ apart, in tokenizer_2/."""
    apart = model.folder.parent / re.sub(r"^text_encoder(?=(_\d+)?$)", "tokenizer", model.folder.name)
    if path := model.file(TOKENIZER, apart) or model.file(TOKENIZER):
        return path
    raise JaxsemError(
        f"{model.name} is a folder without {TOKENIZER}. Give a vector file, or a language model with its "
        "fast tokenizer. If the model lies in a subfolder, add that to the name, as in NAME/text_encoder."
    )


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


def _chosen(model: ModelFiles, names: list[str], tall: list[str], tensor: str | None) -> str:
    """`tall` are those of `names` that could hold a row for each token."""
    # Neither the factors of an adapter nor the weights of numbered layers are embeddings.
    candidates = [name for name in tall if not re.search(r"lora|\.\d+\.", name)]
    by_name = ([name for name in candidates if re.fullmatch(pattern, name)] for pattern in NAMES)
    likely = next(filter(None, by_name), candidates)
    listed = ", ".join(likely[:MOST_LISTED]) + ", …" * (len(likely) > MOST_LISTED)
    if tensor in names:
        return tensor
    require(likely, f"{model.name} has no tensor with a row for each token. Is it only an adapter?")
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
    """The file and the name of the embeddings. Of sharded weights, only that file is fetched.

    As in `transformers`, whole weights go before an index of shards, which may be left from earlier ones.
    """
    if (whole := model.file(WEIGHTS)) or (index := model.file(INDEX)) is None:
        files = [whole] if whole else model.other_weights()
        found = {name: (path, shape) for path in files for name, shape in _shapes(path).items()}
        require(
            found,
            f"{model.name} has no safetensors weights. jaxsem never opens pickles such as pytorch_model.bin: "
            "convert them, or choose a revision that has safetensors. Merge an adapter into its model first.",
        )
        tall = [name for name, (_, shape) in found.items() if len(shape) == 2 and shape[0] >= rows]
        if {"embeddings", "mapping"} <= found.keys():  # model2vec's tokens can share rows.
            tall = ["embeddings"]
        name = _chosen(model, list(found), tall, tensor)
        return found[name][0], name
    with unpacking(index):
        shards = {name: Path(file) for name, file in json.loads(index.read_bytes())["weight_map"].items()}
    name = _chosen(model, list(shards), list(shards), tensor)
    if (shard := model.file(shards[name].name)) is None:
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


def read(
    location: PathLike, restrict: int | None, tensor: str | None
) -> tuple[list[str], np.ndarray, Record]:
    with reading(location):
        model = ModelFiles(location)
        with unpacking(tokenizer := _tokenizer(model)):
            words, steps = whole_words(tokenizer)
        path, name = _located(model, max(words.values()) + 1, tensor)
        table = _table(path, name, list(words.values())[:restrict])
    return list(words)[:restrict], table, {"model": model.name, "tensor": name, "normalisation": steps}
