"""Word similarity: how well cosines rank pairs of words as people do."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..core.arrays import unit_rows
from ..core.errors import require
from ..core.parsing import PathLike
from ..files.skips import Skips
from ..files.streams import Stream, numbered_lines, open_streams, reading
from .estimates import bounded_correlation
from .question_files import MAX_QUESTIONS, Lookup
from .question_lines import MAX_LINE, MAX_TITLE_LINES

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
HEADER = re.compile(r"\b(word|w|term)[ _]?[12ab]\b|score|similarity|rating|mean", re.IGNORECASE)
LEAST_PAIRS = 4


class Rating(NamedTuple):
    first: str
    second: str
    score: float


def _fields(line: str) -> list[str]:
    for separator in "\t;|,":
        if line.count(separator) >= 2:
            return [field.strip() for field in next(csv.reader([line], delimiter=separator))]
    return line.split()


def _ratings(stream: Stream, skips: Skips) -> Iterator[Rating]:
    """Two words, and then the first number. That skips a column for the part of speech, and later columns."""
    rows: list[tuple[int, list[str]]] = []
    for number, line in numbered_lines(stream.name, stream.text(), MAX_LINE):
        if line.strip(" \t\n,;") and not line.startswith("#"):
            rows.append((number, _fields(line.strip("\n"))))
            require(
                len(rows) <= MAX_QUESTIONS, f"{stream.name} is past the limit of {MAX_QUESTIONS:,} pairs."
            )
    body = rows[MAX_TITLE_LINES:] or rows[-1:]
    # A first column may hold row numbers.
    skipped = int(all(len(fields) > 3 and fields[0].isdecimal() for _, fields in body))
    column = None
    for place, (number, fields) in enumerate(rows):
        words, rest = fields[skipped : skipped + 2], fields[skipped + 2 :]
        if column is None:
            column = next((index for index, field in enumerate(rest) if NUMBER.fullmatch(field)), None)
            if column is None and place < MAX_TITLE_LINES:
                if not HEADER.search(line := " ".join(fields)):
                    skips.add_title(stream.name, number, line)
                continue
        score = "".join(rest[column or 0 :][:1])
        require(
            all(words) and NUMBER.fullmatch(score) and math.isfinite(float(score.replace(",", "."))),
            f"{stream.name}, line {number}: expected two words and a number; got {' '.join(fields)!r:.80}.",
        )
        yield Rating(words[0], words[1], float(score.replace(",", ".")))


def read_ratings(path: PathLike) -> list[Rating]:
    skips = Skips()
    with reading(path):
        ratings = [rating for stream in open_streams(path) for rating in _ratings(stream, skips)]
    require(ratings, f"{path} holds no rated pairs. A line holds two words and a number.")
    skips.report()
    return ratings


def correlations(
    vectors: np.ndarray, lookup: Lookup, ratings: list[Rating], dims: Sequence[int]
) -> tuple[np.ndarray, int]:
    """Spearman's ρ and its 95% bounds, as three rows over `dims`, and the number of pairs that are known."""
    known = [each for each in ratings if lookup.variants(each.first) and lookup.variants(each.second)]
    found, scores = np.full((3, len(dims)), np.nan), np.array([each.score for each in known])
    if len(known) < LEAST_PAIRS:
        return found, len(known)
    words = np.array([[lookup.first(each.first), lookup.first(each.second)] for each in known])
    both = vectors[words].astype(float)
    for place, dim in enumerate(dims):
        cosines = unit_rows(both[..., :dim]).prod(1).sum(1)
        found[:, place] = bounded_correlation(stats.rankdata(cosines), stats.rankdata(scores), words)
    # Pairs that share a word widen the interval. It is at least that of Bonett and Wright.
    rho, low, high = found
    reach = np.tanh(stats.norm.ppf(0.975) * np.sqrt((1 + rho**2 / 2) / (len(known) - 3)))
    low, high = (
        np.fmin(low, (rho - reach) / (1 - rho * reach)),
        np.fmax(high, (rho + reach) / (1 + rho * reach)),
    )
    return np.stack([rho, low, high]), len(known)
