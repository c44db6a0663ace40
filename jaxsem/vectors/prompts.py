"""Put words within a prompt, and find the tokens that a language model is given."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..core import parsing
from ..errors import require
from ..io.streams import unpacking

# The first tokens of a text draw the attention of the others, and their states are unlike any word's.
DEFAULT_PROMPT = "The word {}"
SPACE_MARK = "▁"


class Prompted(NamedTuple):
    """This holds a text's tokens, and which of them are its word's. None are, if the word is unknown."""

    ids: list[int]
    in_word: list[bool]


def checked_prompt(name: str, value: object) -> str:
    """Return the prompt, if it has one place for the word."""
    prompt = parsing.text(name, value)
    require(prompt.count("{}") == 1, f"{name} must hold {{}} once, in the word's place; got {prompt!r:.80}.")
    require(prompt.encode(errors="replace").decode() == prompt, f"{name} is not valid Unicode.")
    return prompt


def encode(path: Path, words: Sequence[str], prompt: str, start_token: int | None) -> list[Prompted]:
    """Return each word within the prompt, after the start token and one space."""
    from tokenizers import Tokenizer

    with unpacking(path):
        tokenizer = Tokenizer.from_str(path.read_text("utf-8-sig"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # Llama 2's normaliser puts a space before every text, and a second one would be a token of its own.
    adds_space = tokenizer.normalizer and tokenizer.normalizer.normalize_str("a")[:1] in (" ", SPACE_MARK)
    space = "" if adds_space else " "
    before, after = (space + prompt.lstrip()).split("{}")
    unknown = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")
    if start_token is not None and tokenizer.id_to_token(start_token) is None:
        start_token = None

    texts = []
    for word, text in zip(
        words, tokenizer.encode_batch([before + word + after for word in words]), strict=True
    ):
        ids = text.ids
        in_word = [
            end > len(before) and start < len(before) + len(word) and token != SPACE_MARK
            for token, (start, end) in zip(text.tokens, text.offsets, strict=True)
        ]
        if any(is_own and token == unknown for token, is_own in zip(ids, in_word, strict=True)):
            in_word = [False] * len(ids)
        if start_token is not None and ids[:1] != [start_token] and not any(text.special_tokens_mask[:1]):
            ids = [start_token, *ids]
            in_word = [False, *in_word]
        texts.append(Prompted(ids, in_word))
    return texts
