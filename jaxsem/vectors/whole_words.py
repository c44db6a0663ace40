"""The whole words among the tokens of a tokenizer.json."""

import itertools
import json
import unicodedata
from pathlib import Path

from ..core.lookup import normalised
from ..core.options import Record
from ..errors import JaxsemError, require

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


def _normalisation(normalizer: Record | None) -> list[str]:
    """The steps that change a word's letters. The others are for white space and punctuation."""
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


def whole_words(path: Path) -> tuple[dict[str, int], list[str]]:
    """The ids of the tokens that begin a word and hold only letters, and the normalisation of words."""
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
    normalisation, added = _normalisation(tokenizer.get("normalizer")), tokenizer.get("added_tokens") or []
    words = {token[len(marker) :]: index for token, index in vocabulary.items() if token.startswith(marker)}
    # No text becomes a token that the normalisation would change. An added token is looked for first.
    words = {word: index for word, index in words.items() if normalised(word, normalisation) == word}
    for token in (token for token in added if not token["special"]):
        content = normalised(token["content"], normalisation if token.get("normalized") else [])
        words[content.lstrip(" ▁")] = token["id"]
    special = {token["id"] for token in added if token["special"]}
    ranked = sorted(words.items(), key=lambda entry: entry[1])
    words = {word: int(index) for word, index in ranked if _is_letters(word) and index not in special}
    require(words, f"No token of {path} begins a word and holds only letters.")
    return _alphabet_last(words), normalisation
