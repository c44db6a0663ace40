"""Analogy questions as words: Google's format and BATS."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TypeAlias

import numpy as np

from ..core.errors import JaxsemError, require, warn
from ..core.parsing import PathLike
from ..core.questions import Questions
from ..files.downloads import resolve
from ..files.streams import Stream, files_under, numbered_lines, open_streams, reading

MAX_LINE = 10_000
MAX_QUESTIONS = 5_000_000
MAX_TITLE_LINES = 3
Question = tuple[str, str, str, tuple[str, ...]]


class Unanswerable(JaxsemError):
    """The vocabulary answers none of the questions."""


class Lookup:
    """Finds words in a vocabulary, by default in any letter case. The first variant wins."""

    def __init__(self, words: Iterable[str], fold_case: bool = True) -> None:
        self.fold_case = fold_case
        self.indices: dict[str, list[int]] = {}
        for index, word in enumerate(words):
            self.indices.setdefault(self._key(word), []).append(index)

    def _key(self, word: str) -> str:
        return unicodedata.normalize("NFC", word.lower() if self.fold_case else word)

    def variants(self, word: str) -> list[int]:
        return self.indices.get(self._key(word), [])

    def first(self, word: str) -> int:
        require(self.variants(word), f"{word!r} is not in the vocabulary.")
        return self.variants(word)[0]


@dataclass(frozen=True)
class WordQuestions:
    """Questions (a, b, c, alternative answers), by family."""

    families: dict[str, list[Question]]

    def encode(self, words: Sequence[str], fold_case: bool = True) -> Questions:
        """The questions that these words can answer, as indices. `total` still counts them all."""
        require(not isinstance(words, str), "Give the words as a list, not as one string.")
        lookup = Lookup(words, fold_case)
        prompts, answers, excluded, families = [], [], [], []
        for family, questions in enumerate(self.families.values()):
            for *asked, alternatives in questions:
                own = [lookup.variants(word) for word in asked]  # type: ignore[arg-type]
                accepted = [index for word in alternatives for index in lookup.variants(word)]
                if all(own) and accepted:
                    prompts.append([variants[0] for variants in own])
                    excluded.append([index for variants in own for index in variants[1:]])
                    answers.append(accepted)
                    families.append(family)
        total = [len(questions) for questions in self.families.values()]
        if not prompts:
            raise Unanswerable(
                f"None of the {sum(total):,} questions can be answered: each has a word outside the "
                f"vocabulary of {len(words):,}. Use a larger vocabulary or corpus, or other questions."
            )
        return Questions(prompts, _padded(answers), families, None, total, _padded(excluded))

    def pairs(self, words: Sequence[str]) -> list[np.ndarray]:
        """For each family, the distinct pairs (a, b) and (c, answer) that are in the vocabulary."""
        lookup = Lookup(words)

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


def read_questions(source: QuestionSource = "google") -> WordQuestions:
    """Read analogy questions. `.encode(words)` then gives the `Questions` that `score` takes.

    Args:
        source: "google", which is downloaded once; a file, folder or zip in Google's format (": family",
            then lines "a b c d") or in that of BATS (a file a family, with lines "a b/alternative"); or a
            mapping from family names to lists of four words.
    """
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
        count = 0
        for path in files_under(resolve(source, "google")):
            with reading(path):
                for stream in open_streams(path):
                    for name, question in _parse(stream):
                        families.setdefault(name, []).append(question)
                        count += 1
                        require(
                            count <= MAX_QUESTIONS,
                            f"{source} is past the limit of {MAX_QUESTIONS:,} questions.",
                        )
    require(any(families.values()), f"{source} holds no questions.")
    return WordQuestions(families)


def _alternatives(field: str) -> tuple[str, ...]:
    return tuple(word for word in field.split("/") if word) or (field,)


def _question(fields: Sequence[str]) -> Question:
    return fields[0], fields[1], fields[2], _alternatives(fields[3])


def _fields(line: str) -> list[str]:
    line = re.sub(r" */ *", "/", line)
    fields = line.split()
    if len(fields) != 4 or all(field[-1] in ",;" for field in fields[:-1]) or "|" in fields:
        fields = re.split(r"[\s,;|]+", line) if len(fields) != 2 or fields[0][-1] in ",;" else fields
    return [field.strip('"') or field for field in fields if field]


def _is_heading(line: str) -> bool:
    return line.lstrip('"').startswith(":")


def _layout(lines: list[str]) -> tuple[int, int]:
    """The words to a line, and how many lines of title come first."""
    headings = [place for place, line in enumerate(lines) if _is_heading(line)]
    # A title can have as many words as a row, but then seldom has the rows' tabs or commas.
    shapes = [(len(_fields(line)), bool(re.search("[\t,;|]", line))) for line in lines]
    usual = max((shape for shape in shapes if shape[0] in (2, 4)), key=shapes.count, default=None)
    starts = [*headings[:1], *([shapes.index(usual)] if usual else [])]
    width = usual[0] if usual and not headings else 4
    return width, next((start for start in starts if start <= MAX_TITLE_LINES), 0)


def _parse(stream: Stream) -> Iterator[tuple[str, Question]]:
    name = PurePath(stream.name).name
    # BATS ships its documentation beside its families.
    if re.fullmatch(r"metadata\.json|(readme|license)(\..*)?", name, re.IGNORECASE):
        return
    family = re.sub(r"(\.(txt|csv|tsv|gz|bz2|xz))+$", "", name, flags=re.IGNORECASE)
    stripped = (
        (number, line.strip(" \t\n,;\ufeff"))
        for number, line in numbered_lines(stream.name, stream.text(), MAX_LINE)
    )
    lines: Iterator[tuple[int, str]] = (
        entry for entry in stripped if entry[1].strip() and not entry[1].startswith("#")
    )
    first = list(itertools.islice(lines, 50))
    width, start = _layout([line for _, line in first])
    for number, line in first[:start]:
        warn(f"{stream.name}, line {number}: took {line!r} for a title.")

    pairs: dict[tuple[str, tuple[str, ...]], None] = {}
    for number, line in itertools.chain(first[start:], lines):
        if _is_heading(line):
            family = line.strip('":,; \t') or family
            continue
        fields = _fields(line)
        require(
            len(fields) == width,
            f"{stream.name}, line {number}: expected {width} words; got {line!r:.80}. "
            "A line holds one question of four words, or one BATS pair, and nothing else.",
        )
        if width == 4:
            yield family, _question(fields)
        else:
            pairs[fields[0], _alternatives(fields[1])] = None
            require(
                len(pairs) ** 2 <= MAX_QUESTIONS,
                f"{stream.name} is past the limit of {MAX_QUESTIONS:,} questions.",
            )
    for (a, bs), (c, ds) in itertools.permutations(pairs, 2):
        yield family, (a, bs[0], c, ds)
