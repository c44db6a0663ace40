"""Read a language model's token embeddings, from a folder or from the Hugging Face Hub.

Only JSON and safetensors are read, so none of the model's code runs.
"""

import itertools
import json
import re
import unicodedata
from collections.abc import Iterable
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

import numpy as np

from ..core.lookup import normalised
from ..core.options import Record
from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..io.streams import as_path, reading, unpacking
from ..system.machine import require_memory
from ..system.progress import import_tqdm_quietly

HUB_PREFIX = "hf:"
TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
# Byte-level BPE writes a byte as its Latin-1 character if that is visible, and the others as U+0100 onwards.
_HIDDEN_BYTES = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
_AS_BYTES = dict(enumerate(_HIDDEN_BYTES, 256))
# So many single letters in a row are a tokenizer's alphabet, and not its most frequent words.
LEAST_ALPHABET = 20
# What architectures call their input embeddings. An encoder and a decoder may each repeat those they share.
INPUT_NAMES = (
    r"(.*\.)?shared\.weight",
    r"(.*\.)?(wte|word_embeddings?|embed_tokens|embed_in|tok_embeddings|token_embedding|embeddings?)\.weight",
    "embeddings",
)
# And their output embeddings, which are another matrix unless the model ties the two.
OUTPUT_NAME = re.compile(
    r"(.*\.)?(lm_head(\.decoder)?|embed_out|output|vocab_projector|predictions\.decoder)\.weight"
)
MOST_LISTED = 12
Read = tuple[list[str], np.ndarray, Record]


def is_model(location: PathLike) -> bool:
    path = as_path(location)
    return path.is_dir() or (str(location).startswith(HUB_PREFIX) and not path.exists())


class ModelFiles:
    """This finds a model's files. One on the Hub is fetched at its first use, into the Hub's own cache."""

    def __init__(self, location: PathLike) -> None:
        self.name = str(location)
        self.is_local = as_path(location).is_dir()
        require(
            all(map(find_spec, ("huggingface_hub", "safetensors"))),
            f"{self.name} is taken for a language model, which needs the extra hub. "
            'In a checkout of jaxsem, run: pip install ".[hub]"',
        )
        place, _, self.revision = self.name.removeprefix(HUB_PREFIX).partition("@")
        self.repository = "/".join(place.split("/")[:2])
        self.folder = as_path(location) if self.is_local else PurePosixPath(*place.split("/")[2:])

    def file(self, name: str, folder: PurePath | None = None) -> Path | None:
        path = (folder or self.folder) / name
        if self.is_local:
            return Path(path) if Path(path).is_file() else None
        import_tqdm_quietly()
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        revision = self.revision or None
        try:
            return Path(hf_hub_download(self.repository, str(path), revision=revision))
        except errors.GatedRepoError:
            problem = "is gated. Accept its terms on huggingface.co, then set HF_TOKEN or run `hf auth login`"
        except errors.RevisionNotFoundError:
            problem = f"does not exist: that model has no revision {revision!r}"
        except errors.RepositoryNotFoundError:
            problem = "is not on huggingface.co, or is private. Check the name, or set HF_TOKEN"
        except errors.HFValidationError:
            problem = "is not a model's name. Write hf:OWNER/NAME, as in hf:openai-community/gpt2"
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError as error:
            # A mirror answers with a bare 404. The tokenizer is asked for first, and proves the model's name.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            # Offline, an index in the cache shows that the weights are in shards.
            index = try_to_load_from_cache(self.repository, str(self.folder / INDEX), revision=revision)
            is_sharded = name == WEIGHTS and isinstance(index, str)
            if is_sharded or (name != TOKENIZER and status == HTTPStatus.NOT_FOUND):
                return None
            problem = (
                f"did not give its {name} ({first_line(error.__cause__ or error)}), which is not in the "
                "cache. Check the name, your access and your connection, or give a folder with the model"
            )
        except Exception as error:  # The Hub's client lets through the errors of whichever transport it uses.
            problem = f"could not be fetched ({first_line(error)})"
        raise JaxsemError(f"{self.name} {problem}.")


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


class _Vocabulary(NamedTuple):
    """This holds the token id of each of a model's words, and what its tokenizer first does to a word."""

    model_name: str
    token_ids: dict[str, int]
    normalisation: list[str]

    def settings(self) -> Record:
        return {"model": self.model_name, "normalisation": self.normalisation}


def _vocabulary(model: ModelFiles, digits: bool, as_text: bool = False) -> _Vocabulary:
    tokenizer = tokenizer_file(model)
    with unpacking(tokenizer):
        token_ids, normalisation = _whole_words(tokenizer, digits, as_text)
    return _Vocabulary(model.name, token_ids, normalisation)


def read(source: PathLike, restrict: int | None, tensor: str | None, digits: bool = False) -> Read:
    """Return the first `restrict` words, their embeddings and their origin.

    With `digits`, numbers are words.
    """
    with reading(source):
        model = ModelFiles(source)
        vocabulary = _vocabulary(model, digits)
        token_ids = list(vocabulary.token_ids.values())
        path, name = _locate_tensor(model, max(token_ids) + 1, tensor)
        table = _read_rows(path, name, token_ids[:restrict])
    words = list(vocabulary.token_ids)[:restrict]
    return words, table, vocabulary.settings() | {"tensor": name}


def words_of(source: PathLike, others: Iterable[str]) -> tuple[list[str], Record]:
    """Return the model's own words, and then the `others` as its tokenizer would spell them."""
    with reading(source):
        vocabulary = _vocabulary(ModelFiles(source), digits=False, as_text=True)
    spellings = (normalised(word, vocabulary.normalisation) for word in others)
    words = list(dict.fromkeys([*vocabulary.token_ids, *spellings]))
    return words, vocabulary.settings()


def tokenizer_file(model: ModelFiles) -> Path:
    """Return the tokenizer's file. A pipeline keeps that of text_encoder_2/ apart, in tokenizer_2/."""
    tokenizer_folder = model.folder.parent / re.sub(
        r"^text_encoder(?=(_\d+)?$)", "tokenizer", model.folder.name
    )
    if path := model.file(TOKENIZER, tokenizer_folder) or model.file(TOKENIZER):
        return path
    raise JaxsemError(
        f"{model.name} is a folder without {TOKENIZER}. Give a vector file, or a language model with its "
        "fast tokenizer. If the model lies in a subfolder, add that to the name, as in NAME/text_encoder."
    )


def _whole_words(path: Path, digits: bool, as_text: bool) -> tuple[dict[str, int], list[str]]:
    """Return the ids of the tokens that begin a word and hold only letters, and the normalisation of words.

    With `as_text`, the words will be given to the model as text, so the tokens that end a word serve as well.
    """
    tokenizer = json.loads(path.read_bytes())
    model = tokenizer["model"]
    steps = repr([tokenizer.get("pre_tokenizer"), tokenizer.get("decoder")])
    ending = model.get("end_of_word_suffix")
    if ending and not as_text:
        raise JaxsemError(f"{path} marks the tokens that end a word, so those that begin one are not known.")
    vocabulary = model["vocab"]
    if isinstance(vocabulary, list):  # A unigram model lists its tokens, each with a score.
        vocabulary = {token: index for index, (token, _) in enumerate(vocabulary)}
    if "ByteLevel" in steps:
        vocabulary = {_from_bytes(token): index for token, index in vocabulary.items()}
    if ending:
        marker = ""
        vocabulary = {
            token.removesuffix(ending): index for token, index in vocabulary.items() if token.endswith(ending)
        }
    elif "ByteLevel" in steps:
        marker = " "
    elif "▁" in steps:
        marker = "▁"
    elif model.get("continuing_subword_prefix") or model.get("type") == "WordLevel":
        marker = ""  # The mark is on the other tokens, and is no letter.
    else:
        raise JaxsemError(f"{path} is not byte-level BPE, WordPiece or SentencePiece, which jaxsem reads.")
    normalisation = _normalisation(tokenizer.get("normalizer"))
    added = tokenizer.get("added_tokens") or []
    words = {token[len(marker) :]: index for token, index in vocabulary.items() if token.startswith(marker)}
    # No text becomes a token that the normalisation would change. An added token is looked for first.
    words = {word: index for word, index in words.items() if normalised(word, normalisation) == word}
    for token in added:
        if token["special"]:
            continue
        content = normalised(token["content"], normalisation if token.get("normalized") else [])
        words[content.lstrip(" ▁")] = token["id"]
    special = {token["id"] for token in added if token["special"]}
    ranked = sorted(words.items(), key=lambda entry: entry[1])
    ranked = [entry for entry in ranked if _is_letters(entry[0]) or (digits and entry[0].isalnum())]
    words = {word: int(index) for word, index in ranked if index not in special}
    require(words, f"No token of {path} begins a word and holds only letters.")
    return _alphabet_last(words), normalisation


def _normalisation(normalizer: Record | None) -> list[str]:
    """Return the steps that change a word's letters. The others are for white space and punctuation."""
    match normalizer:
        case {"normalizers": list(parts)}:
            return [step for part in parts for step in _normalisation(part)]
        case {"type": "BertNormalizer", "lowercase": lowers, "strip_accents": strips}:
            steps = ["NFD", "StripAccents"] if (lowers if strips is None else strips) else []
            return [*steps, "Lowercase"] if lowers else steps
        case {"type": "Precompiled"}:  # SentencePiece's table, which is made from this form.
            return ["NFKC"]
        case {"type": "NFC" | "NFD" | "NFKC" | "NFKD" | "Lowercase" | "StripAccents" as step}:
            return [step]
    return []


def _is_letters(text: str) -> bool:
    """Return whether the text is letters, or marks upon them, as many scripts write vowels and accents."""
    return text[:1].isalpha() and all(unicodedata.category(character)[0] in "LM" for character in text)


def _from_bytes(token: str) -> str:
    return token.translate(_AS_BYTES).encode("latin-1", "replace").decode(errors="replace")


def _alphabet_last(words: dict[str, int]) -> dict[str, int]:
    """Move a leading alphabet to the end. Ids go roughly by frequency, but BERT's start with all letters."""
    entries = list(words.items())
    letters = list(itertools.takewhile(lambda entry: len(entry[0]) == 1, entries))
    return dict(entries[len(letters) :] + letters) if len(letters) >= LEAST_ALPHABET else words


def _locate_tensor(model: ModelFiles, rows: int, tensor: str | None) -> tuple[Path, str]:
    """Return the file and the name of the embeddings. Of sharded weights, only that file is fetched.

    As in `transformers`, whole weights go before an index of shards, which may be left from earlier ones.
    """
    from safetensors import safe_open

    if (whole := model.file(WEIGHTS)) or (index := model.file(INDEX)) is None:
        # An adapter's file may hold a copy of the embeddings, but without its own change to them.
        local = sorted(Path(model.folder).glob("*.safetensors")) if model.is_local else []
        tensors: dict[str, tuple[Path, list[int]]] = {}
        for path in [whole] if whole else [path for path in local if not path.name.startswith("adapter")]:
            with unpacking(path), safe_open(path, "numpy") as file:
                tensors |= {name: (path, file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
        require(
            tensors,
            f"{model.name} has no safetensors weights. jaxsem never opens pickles such as pytorch_model.bin: "
            "convert them, or choose a revision that has safetensors. Merge an adapter into its model first.",
        )
        tall = [name for name, (_, shape) in tensors.items() if len(shape) == 2 and shape[0] >= rows]
        if {"embeddings", "mapping"} <= tensors.keys():  # model2vec's tokens can share rows.
            tall = ["embeddings"]
        name = _choose_tensor(model, list(tensors), tall, tensor)
        return tensors[name][0], name
    with unpacking(index):
        shards = {name: Path(file) for name, file in json.loads(index.read_bytes())["weight_map"].items()}
    name = _choose_tensor(model, list(shards), list(shards), tensor)
    if (shard := model.file(shards[name].name)) is None:
        raise JaxsemError(f"{model.name} lacks {shards[name].name}, where {INDEX} places {name}.")
    return shard, name


def _choose_tensor(model: ModelFiles, names: list[str], tall: list[str], tensor: str | None) -> str:
    """Return the name of the embeddings. `tall` are those of `names` that could hold a row for each token."""
    # Neither the factors of an adapter nor the weights of numbered layers are embeddings.
    candidates = [name for name in tall if not re.search(r"lora|\.\d+\.", name)]
    by_name = ([name for name in candidates if re.fullmatch(pattern, name)] for pattern in INPUT_NAMES)
    likely = next(filter(None, by_name), candidates)
    listed = ", ".join(likely[:MOST_LISTED])
    if len(likely) > MOST_LISTED:
        listed += ", …"
    if tensor in names:
        return tensor
    require(likely, f"{model.name} has no tensor with a row for each token. Is it only an adapter?")
    if tensor is not None:
        is_missing_head = OUTPUT_NAME.fullmatch(tensor) and not any(map(OUTPUT_NAME.fullmatch, candidates))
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
        not OUTPUT_NAME.fullmatch(likely[0]) or _is_tied(model),
        f"{model.name} has no input embeddings, and no config.json that ties them to its output embeddings. "
        f"To read the latter, give --tensor {likely[0]}.",
    )
    return likely[0]


def _is_tied(model: ModelFiles) -> bool:
    """Return whether the input and output embeddings are tied.

    `transformers` ties them unless config.json says otherwise, and stores only one of them.
    """
    if (path := model.file("config.json")) is None:
        return False
    with unpacking(path):
        config = json.loads(path.read_bytes())
        return bool(((config.get("text_config") or {}) | config).get("tie_word_embeddings", True))


def _read_rows(path: Path, name: str, ids: list[int]) -> np.ndarray:
    from safetensors import safe_open

    with unpacking(path), safe_open(path, "numpy") as file:
        # model2vec can store each token's row, and a weight by which it multiplies that row.
        beside = file.keys() if name == "embeddings" else ()
        rows = file.get_tensor("mapping")[ids] if "mapping" in beside else np.array(ids)
        stored = file.get_slice(name)
        needed = int(rows.max()) + 1
        shape = stored.get_shape()
        kind = stored.get_dtype()
        require(
            len(shape) == 2 and shape[0] >= needed,
            f"{name} in {path} has the shape {tuple(shape)}, but the tokenizer needs {needed:,} rows.",
        )
        if kind not in ("F64", "F32", "F16", "BF16"):
            raise JaxsemError(f"{name} in {path} is quantised ({kind}). Use the model's unquantised weights.")
        cells = max(needed, len(rows)) * shape[1]
        require_memory(12 * cells, f"Reading {name}", "Read fewer words with --restrict.")
        table = stored[:needed][rows].astype(np.float64 if kind == "F64" else np.float32)
        if "weights" in beside:
            table *= file.get_tensor("weights")[ids, None]
        return table
