"""Choosing the vocabulary, and turning spooled pieces into its indices."""

import os
import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ..core.choices import Casing
from ..errors import require, whole
from ..io.archives import array_names
from ..system import hosts
from .counts import Counts
from .rules import Tokenizer
from .tokens import MAX_WORD_LENGTH, Pieces, as_tokens
from .word_lists import read_words

BOUNDARY, GAP = -1, -2


def requested_vocabulary(vocab: object, tokenizer: Tokenizer | None, casing: Casing) -> int | list[str]:
    """A number of words, or the words of a list or a file as the tokenizer spells them."""
    if isinstance(vocab, str | os.PathLike) and not re.fullmatch(r"(?i)[-+]?[\d._]+(e\+?\d+)?", str(vocab)):
        vocab = Counts.load(vocab).words if array_names(vocab) else read_words(vocab)
    elif not isinstance(vocab, Iterable) or isinstance(vocab, str) or getattr(vocab, "shape", None) == ():
        return whole("vocab", vocab)
    words = list(map(str, vocab))
    require(words, "The given vocabulary is empty.")
    return list(dict.fromkeys(as_tokens(words, tokenizer, casing) if tokenizer else words))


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
