"""Choosing the vocabulary, and turning spooled pieces into its indices."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ..core.errors import require, whole
from ..core.parsing import PathLike
from ..files.archives import array_names
from ..files.streams import numbered_lines, open_streams, reading
from ..system import hosts
from .counts import Counts
from .tokens import MAX_WORD_LENGTH, Pieces

BOUNDARY, GAP = -1, -2


def requested_vocabulary(vocab: object, fold: bool) -> int | list[str]:
    """A number of words, or the words of a list or a file, folded as the tokenizer would."""
    if isinstance(vocab, str | os.PathLike) and not re.fullmatch(r"(?i)[-+]?[\d._]+(e\+?\d+)?", str(vocab)):
        vocab = Counts.load(vocab).words if array_names(vocab) else _read_words(vocab)
    elif not isinstance(vocab, Iterable) or isinstance(vocab, str) or getattr(vocab, "shape", None) == ():
        return whole("vocab", vocab)
    words = [unicodedata.normalize("NFC", str(word).lower()) if fold else str(word) for word in vocab]
    require(words, "The given vocabulary is empty.")
    return list(dict.fromkeys(words))


def _read_words(path: PathLike) -> list[str]:
    """One word a line, optionally followed by its count, as GloVe's vocabulary files have it."""
    words: list[str] = []
    with reading(path):
        for stream in open_streams(path):
            for number, line in numbered_lines(stream.name, stream.text(), 10_000):
                fields = re.sub(r"(?<=\S)[\s,;]+\d+\s*$", "", line).split()
                require(len(fields) <= 1 or not words, f"{stream.name}, line {number}: expected one word.")
                words += fields if len(fields) == 1 else []
    return words


def choose(table: pl.DataFrame, vocab: int | list[str]) -> tuple[pl.DataFrame, int]:
    """The vocabulary with its frequencies, most frequent first, and the number of all tokens."""
    totals = table.group_by("word").agg(pl.col("frequency").sum())
    if hosts.group_size() > 1:
        shares = hosts.agree(lambda: totals.to_dict(as_series=False))
        totals = pl.concat(pl.DataFrame(share, totals.schema) for share in shares).group_by("word").sum()
    tokens = int(totals["frequency"].sum())
    require(tokens, "The corpus is empty: it holds no words. Check the path, and --tokenizer.")
    if isinstance(vocab, list):
        totals = pl.DataFrame({"word": vocab}).join(totals, on="word", how="left").fill_null(0)
    else:
        totals = totals.filter(pl.col("word").str.len_chars() <= MAX_WORD_LENGTH)
    # Equal frequencies go by the alphabet, so that the order of the files does not matter.
    ranked = totals.sort(["frequency", "word"], descending=[True, False])
    require(ranked["frequency"].sum(), "No word of the corpus is in the vocabulary.")
    return (ranked if isinstance(vocab, list) else ranked.head(min(vocab, len(ranked)))), tokens


def index_batches(
    pieces: Pieces, table: pl.DataFrame, words: pl.Series, keep_gaps: bool, size: int
) -> Iterator[np.ndarray]:
    """The corpus as word indices, with BOUNDARY after each document and GAP for a kept unknown word."""
    index = pl.col("word").replace_strict(words, range(len(words)), default=GAP, return_dtype=pl.Int32)
    known = table.select("piece", index=index).filter(keep_gaps | (pl.col("index") != GAP))
    boundary = pl.DataFrame({"piece": [pieces.end], "index": [BOUNDARY]}, known.schema)
    known = pl.concat([known, boundary]).sort("piece", maintain_order=True)
    indices = known["index"].to_numpy()
    lengths = np.bincount(known["piece"].to_numpy(), minlength=len(pieces.frequencies)).astype(np.int32)
    ends = np.cumsum(lengths, dtype=np.int32)
    for batch in pieces.batches(size):
        spans = lengths.take(batch)
        shifts: np.ndarray = np.repeat(ends.take(batch) - np.cumsum(spans, dtype=np.int32), spans)
        yield indices.take(shifts + np.arange(len(shifts), dtype=np.int32))
