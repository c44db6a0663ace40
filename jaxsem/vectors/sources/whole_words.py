"""The whole words among the tokens of a tokenizer.json."""

import itertools
import json
import unicodedata
from pathlib import Path

from ...core.errors import JaxsemError, require

# Byte-level BPE writes a byte as its Latin-1 character if that is visible, and the others as U+0100 onwards.
_HIDDEN_BYTES = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
_AS_BYTES = dict(enumerate(_HIDDEN_BYTES, 256))
# So many single letters in a row are a tokenizer's alphabet, and not its most frequent words.
LEAST_ALPHABET = 20


def _is_letters(text: str) -> bool:
    """Many scripts write their vowels or accents as marks upon a letter."""
    return text[:1].isalpha() and all(unicodedata.category(each)[0] in "LM" for each in text)


def _from_bytes(token: str) -> str:
    return token.translate(_AS_BYTES).encode("latin-1", "replace").decode(errors="replace")


def _alphabet_last(words: dict[str, int]) -> dict[str, int]:
    """Ids go roughly by frequency, but BERT's start with every letter of every script."""
    entries = list(words.items())
    letters = list(itertools.takewhile(lambda entry: len(entry[0]) == 1, entries))
    return dict(entries[len(letters) :] + letters) if len(letters) >= LEAST_ALPHABET else words


def whole_words(path: Path) -> dict[str, int]:
    """The tokens that begin a word and hold only letters, with their ids, frequent ones first."""
    tokenizer = json.loads(path.read_bytes())
    model, steps = tokenizer["model"], repr([tokenizer.get("pre_tokenizer"), tokenizer.get("decoder")])
    require(
        not model.get("end_of_word_suffix"),
        f"{path} marks the tokens that end a word, so those that begin one are not known.",
    )
    vocabulary = model["vocab"]
    if isinstance(vocabulary, list):  # A unigram model lists its tokens, each with a score.
        vocabulary = {token: index for index, (token, _) in enumerate(vocabulary)}
    if "ByteLevel" in steps:
        marker, vocabulary = " ", {_from_bytes(token): index for token, index in vocabulary.items()}
    elif "▁" in steps:
        marker = "▁"
    elif model.get("continuing_subword_prefix") or model.get("type") == "WordLevel":
        marker = ""  # The mark is on the other tokens, and is no letter.
    else:
        raise JaxsemError(f"{path} is not byte-level BPE, WordPiece or SentencePiece, which jaxsem reads.")
    special = {token["id"] for token in tokenizer.get("added_tokens") or () if token["special"]}
    words = {
        token.removeprefix(marker): int(index)
        for token, index in sorted(vocabulary.items(), key=lambda entry: entry[1])
        if token.startswith(marker) and _is_letters(token.removeprefix(marker)) and index not in special
    }
    require(words, f"No token of {path} begins a word and holds only letters.")
    return _alphabet_last(words)
