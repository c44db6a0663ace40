"""Language models of a few tokens, saved as the real ones are."""

import json

import numpy as np
from safetensors.numpy import save_file

OTHERS = 5  # tokens ahead of the words, none of which is one


def _numbered(*tokens):
    return {token: index for index, token in enumerate(tokens)}


def _byte_level(words):
    hidden = [*range(33), *range(127, 161), 173]
    spelled = [
        "".join(chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in f" {word}".encode())
        for word in words
    ]
    return {"vocab": _numbered("king", "Ġ12", "Ġdon't", "ĠÃ", "Ġmask", *spelled)}, {"type": "ByteLevel"}


def _word_piece(words):
    vocabulary = _numbered("[UNK]", "##king", "12", "[unused0]", "mask", *words)
    return {"vocab": vocabulary, "continuing_subword_prefix": "##"}, {"type": "WordPiece"}


def _sentence_piece(words):
    tokens = ["king", "▁12", "▁", "▁a.m", "▁mask", *(f"▁{word}" for word in words)]
    return {"vocab": [[token, -1.0] for token in tokens]}, {"type": "Metaspace", "replacement": "▁"}


def _llama(words):
    vocabulary = _numbered("king", "<0x41>", "▁", "▁▁king", "▁mask", *(f"▁{word}" for word in words))
    steps = [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}]
    return {"vocab": vocabulary}, {"type": "Sequence", "decoders": steps}


KINDS = {
    "byte-level": _byte_level,
    "wordpiece": _word_piece,
    "sentencepiece": _sentence_piece,
    "llama": _llama,
}


def table_of(vectors):
    """With rows for the other tokens, and for the padding that models add at the end."""
    return np.pad(vectors, [(OTHERS, 3), (0, 0)], constant_values=7)


def write(folder, words, *shards, kind="byte-level"):
    """Each shard maps tensors' names to their arrays."""
    folder.mkdir(parents=True)
    model, decoder = KINDS[kind](words)
    tokenizer = {"model": model, "decoder": decoder, "added_tokens": [{"id": 4, "special": True}]}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    files = (
        ["model.safetensors"] if len(shards) == 1 else [f"part-{n}.safetensors" for n in range(len(shards))]
    )
    for file, tensors in zip(files, shards, strict=True):
        save_file(tensors, folder / file)
    if len(shards) > 1:
        places = {name: file for file, tensors in zip(files, shards, strict=True) for name in tensors}
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder
