"""Analogy questions as words: Google's format and BATS."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TypeAlias, get_args

import numpy as np

from ..core.choices import Casing
from ..core.errors import JaxsemError, one_of, require
from ..core.parsing import PathLike
from ..core.questions import Questions
from ..files.downloads import resolve
from ..files.folders import files_under
from ..files.skips import Skips
from ..files.streams import Stream, open_streams, reading
from .question_lines import NoQuestions, read_lines

MAX_QUESTIONS = 5_000_000
SHOWN_WORDS = 5
Question = tuple[str, str, str, tuple[str, ...]]


class Unanswerable(JaxsemError):
    """The vocabulary answers none of the questions."""


class Lookup:
    """Finds words in a vocabulary, by default in any letter case. The first variant wins."""

    def __init__(self, words: Iterable[str], fold_case: bool = True, casing: Casing = "default") -> None:
        self.fold_case, self.casing = fold_case, casing
        self.indices: dict[str, list[int]] = {}
        for index, word in enumerate(words):
            self.indices.setdefault(self._key(word), []).append(index)

    def _key(self, word: str) -> str:
        if self.fold_case and self.casing == "turkish":
            word = unicodedata.normalize("NFC", word).replace("I", "ı").replace("İ", "i")
        return unicodedata.normalize("NFC", word.lower() if self.fold_case else word)

    def variants(self, word: str) -> list[int]:
        return self.indices.get(self._key(word), [])

    def answers(self, alternatives: Sequence[str]) -> list[int]:
        """A word with a slash, such as km/h, stands for itself if the vocabulary has it."""
        whole = self.variants("/".join(alternatives))
        return whole or [index for word in alternatives for index in self.variants(word)]

    def first(self, word: str) -> int:
        require(self.variants(word), f"{word!r} is not in the vocabulary.")
        return self.variants(word)[0]


@dataclass(frozen=True)
class WordQuestions:
    """Questions (a, b, c, alternative answers), by family."""

    families: dict[str, list[Question]]
    casing: Casing = "default"

    def lookup(self, words: Iterable[str], fold_case: bool = True) -> Lookup:
        return Lookup(words, fold_case, self.casing)

    def encode(self, words: Sequence[str], fold_case: bool = True) -> Questions:
        """The questions that these words can answer, as indices. `total` still counts them all."""
        require(not isinstance(words, str), "Give the words as a list, not as one string.")
        lookup = self.lookup(words, fold_case)
        prompts, answers, excluded, families = [], [], [], []
        for family, questions in enumerate(self.families.values()):
            for *asked, alternatives in questions:
                own = [lookup.variants(word) for word in asked]  # type: ignore[arg-type]
                accepted = lookup.answers(alternatives)
                if all(own) and accepted:
                    prompts.append([variants[0] for variants in own])
                    excluded.append([index for variants in own for index in variants[1:]])
                    answers.append(accepted)
                    families.append(family)
        total = [len(questions) for questions in self.families.values()]
        if not prompts:
            start = ", ".join(repr(str(word)) for word in itertools.islice(words, SHOWN_WORDS))
            raise Unanswerable(
                f"None of the {sum(total):,} questions can be answered: each has a word outside the "
                f"vocabulary of {len(words):,}, which starts with {start:.200}. Use a larger vocabulary or "
                "corpus, or other questions."
            )
        return Questions(prompts, _padded(answers), families, None, total, _padded(excluded))

    def pairs(self, words: Sequence[str]) -> list[np.ndarray]:
        """For each family, the distinct pairs (a, b) and (c, answer) that are in the vocabulary."""
        lookup = self.lookup(words)

        def known(questions: list[Question]) -> np.ndarray:
            named = {(a, b) for a, b, _, _ in questions} | {(c, d) for _, _, c, ds in questions for d in ds}
            found = {
                pair for x, y in named for pair in itertools.product(lookup.variants(x), lookup.variants(y))
            }
            return np.array(sorted(found), int).reshape(-1, 2)

        return [known(questions) for questions in self.families.values()]


def _padded(rows: list[list[int]]) -> np.ndarray:
    return np.array(list(itertools.zip_longest(*rows, fillvalue=-1)), np.int32).reshape(-1, len(rows)).T


QuestionSource: TypeAlias = PathLike | WordQuestions | Mapping[str, Sequence[Sequence[str]]]


def read_questions(source: QuestionSource = "google", *, casing: Casing | None = None) -> WordQuestions:
    """Read analogy questions that are written in words.

    Args:
        source: "google" for the questions of Mikolov et al., which are downloaded once. Or a file, folder or
            archive in Google's format (a line ": family", then lines "a b c d") or in that of BATS (a file
            for each family, with lines "a b/alternative"). Or a mapping from family names to lists of
            questions of four words.
        casing: Words match in any letter case. "turkish" pairs I with ı and İ with i.

    Returns:
        An object whose `families` maps each family's name to its questions. Given a vocabulary, its method
        `encode(words)` makes the `Questions` that `score` takes, and `pairs(words)` gives the word indices of
        each family's pairs.

    Examples:
        >>> import jaxsem
        >>> asked = jaxsem.read_questions({"gender": [("man", "woman", "king", "queen")]})
        >>> asked.encode(["queen", "king", "woman", "man"]).prompts.tolist()
        [[3, 2, 1]]
    """
    if casing is not None:
        return WordQuestions(read_questions(source).families, one_of("casing", casing, get_args(Casing)))
    if isinstance(source, WordQuestions):
        return source
    families: dict[str, list[Question]] = {}
    if isinstance(source, Mapping):
        for name, rows in source.items():
            require(
                all(len(row) == 4 and not isinstance(row, str) and isinstance(row[3], str) for row in rows),
                f"{name}: a question has 4 words.",
            )
            families[str(name)] = [_question(row) for row in rows]
    else:
        require(
            isinstance(source, str | os.PathLike),
            f"Cannot read questions from {type(source).__name__}. Give a file, or a mapping from families to "
            "questions of four words. Questions that are word indices already go to jaxsem.score.",
        )
        families = _read(resolve(source, "google"))
    require(any(families.values()), f"{source} holds no questions.")
    return WordQuestions(families)


def _answers(prompts: Sequence[str], field: str) -> tuple[str, ...]:
    """Slashes part alternatives, unless the other words hold slashes too."""
    return (field,) if "/" in "".join(prompts) else tuple(filter(None, field.split("/"))) or (field,)


def _question(fields: Sequence[str]) -> Question:
    return fields[0], fields[1], fields[2], _answers(fields[:3], fields[3])


def _questions(stream: Stream, skips: Skips) -> Iterator[tuple[str, Question]]:
    file = re.sub(r"(\.(txt|csv|tsv|gz|bz2|xz|zst))+$", "", PurePath(stream.name).name, flags=re.IGNORECASE)
    pairs: dict[str, dict[tuple[str, tuple[str, ...]], None]] = {}
    for family, words in read_lines(stream, skips):
        if len(words) == 4:
            yield family or file, _question(words)
            continue
        own = pairs.setdefault(family or file, {})
        own[words[0], _answers(words[:1], words[1])] = None
        require(
            len(own) ** 2 <= MAX_QUESTIONS, f"{stream.name} is past the limit of {MAX_QUESTIONS:,} questions."
        )
    for family, own in pairs.items():
        yield from ((family, (a, bs[0], c, ds)) for (a, bs), (c, ds) in itertools.permutations(own, 2))


def _read(path: Path) -> dict[str, list[Question]]:
    found: dict[tuple[str, str], list[Question]] = {}
    count, skips = 0, Skips()
    with reading(path):
        files = files_under(path)
    for file in files:
        with reading(file):
            for stream in open_streams(file):
                folder = os.path.dirname(stream.name)
                try:
                    for family, question in _questions(stream, skips):
                        found.setdefault((folder, family), []).append(question)
                        count += 1
                        require(
                            count <= MAX_QUESTIONS,
                            f"{path} is past the limit of {MAX_QUESTIONS:,} questions.",
                        )
                except NoQuestions as error:
                    skips.add("file", stream.name, str(error))
    if not found and "file" in skips.first:
        raise JaxsemError(skips.first["file"])
    skips.report()

    folders: dict[str, list[str]] = {}
    for folder, family in found:
        folders.setdefault(family, []).append(folder)

    def name(folder: str, family: str) -> str:
        """Families of one name in different folders are told apart by those."""
        if len(folders[family]) == 1:
            return family
        return PurePath(os.path.relpath(folder, os.path.commonpath(folders[family])), family).as_posix()

    return {name(*key): questions for key, questions in found.items()}
