"""Finds a word in a vocabulary."""

import unicodedata
from collections.abc import Sequence

from ..errors import UnknownWord
from .choices import Casing


def normalised(word: str, steps: Sequence[str]) -> str:
    """Return the word after a tokenizer's steps: Lowercase, StripAccents, or a form such as NFD."""
    for step in steps:
        if step == "Lowercase":
            word = word.lower()
        elif step == "StripAccents":
            word = "".join(character for character in word if unicodedata.category(character) != "Mn")
        else:
            word = unicodedata.normalize(step, word)  # type: ignore[arg-type]
    return word


class Lookup:
    """Finds words as they are spelt. With `fold_case`, another letter case serves where that one is absent.

    A word that the vocabulary lacks first goes through the `normalisation` of its tokenizer.
    """

    def __init__(
        self,
        words: Sequence[str],
        fold_case: bool = True,
        casing: Casing = "default",
        normalisation: Sequence[str] = (),
    ) -> None:
        self.words = words
        self.fold_case = fold_case
        self.casing = casing
        self.normalisation = normalisation
        self.spellings = {unicodedata.normalize("NFC", word) for word in words} if normalisation else set()
        self.indices: dict[str, list[int]] = {}
        for index, word in enumerate(words):
            self.indices.setdefault(self._key(word), []).append(index)

    def _key(self, word: str) -> str:
        if self.fold_case and self.casing == "turkish":
            word = unicodedata.normalize("NFC", word).replace("I", "ı").replace("İ", "i")
        return unicodedata.normalize("NFC", word.lower() if self.fold_case else word)

    def variants(self, word: str) -> list[int]:
        """Return the rows of all the word's spellings in order, but with the one asked for first."""
        if self.normalisation and unicodedata.normalize("NFC", word) not in self.spellings:
            word = normalised(word, self.normalisation)
        rows = self.indices.get(self._key(word), [])
        if len(rows) < 2:
            return rows
        composed = unicodedata.normalize("NFC", word)
        return sorted(rows, key=lambda row: unicodedata.normalize("NFC", self.words[row]) != composed)

    def answers(self, alternatives: Sequence[str]) -> list[int]:
        """Return the rows of these answers.

        A word such as km/h stands for itself if the vocabulary has it.
        """
        whole = self.variants("/".join(alternatives))
        return whole or [index for word in alternatives for index in self.variants(word)]

    def first(self, word: str) -> int:
        if not (rows := self.variants(word)):
            raise UnknownWord(f"{word!r} is not in the vocabulary.")
        return rows[0]
