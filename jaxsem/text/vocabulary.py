"""Choose which words are counted: the most frequent, or those of a list or a file."""

import os
import re
from collections.abc import Iterable
from functools import partial

import polars as pl

from ..core.parsing import PathLike, whole
from ..errors import JaxsemError, require
from ..io.output import array_names
from ..io.streams import only_stream
from ..io.tables import RowCells, TextTable, is_number
from ..system import hosts
from . import tokens
from .counts import Counts
from .rules import CountingOptions, Tokenizer

Vocabulary = int | list[str]
MAX_WORD_LENGTH = 256
MAX_VOCABULARY_LINE = 10_000
_is_word_name = re.compile(r"(?i)(word|token|term|vocab)\w*").fullmatch


def requested_vocabulary(counting: CountingOptions, tokenizer: Tokenizer | None) -> Vocabulary:
    """Return a number of words, or the words of a list or a file as the tokenizer spells them."""
    vocab = counting.vocab
    if isinstance(vocab, str | os.PathLike) and not re.fullmatch(r"(?i)[-+]?[\d._]+(e\+?\d+)?", str(vocab)):
        vocab = Counts.load(vocab).words if array_names(vocab) else _read_words(vocab)
    elif not isinstance(vocab, Iterable) or isinstance(vocab, str) or getattr(vocab, "shape", None) == ():
        return whole("vocab", vocab)
    words = list(map(str, vocab))
    require(words, "The given vocabulary is empty.")
    if isinstance(vocab, set | frozenset):
        words.sort()  # A set's own order changes from run to run.
    spelt = tokens.as_tokens(words, tokenizer, counting.casing) if tokenizer else words
    if not isinstance(counting.vocab, str | os.PathLike | set | frozenset):
        _require_distinct(words, spelt)
    return list(dict.fromkeys(spelt))


def _require_distinct(words: list[str], spelt: list[str]) -> None:
    """Refuse a list with a repeat, since the counts of all later words would not be at their indices."""
    first: dict[str, str] = {}
    for word, token in zip(words, spelt, strict=True):
        if token in first:
            raise JaxsemError(
                f"The vocabulary has {first[token]!r:.60} and {word!r:.60}, which count as one word, so its "
                "order cannot be kept. Remove the repeats, or give a set."
            )
        first[token] = word


def _read_words(path: PathLike) -> list[str]:
    """Read words from the only column, the one that the header so names, or else the only one of text."""

    def is_header(cells: RowCells, _following: RowCells) -> bool:
        return len(cells) > 1 and any(map(_is_word_name, cells)) and not any(map(is_number, cells))

    with only_stream(path) as stream:
        table = TextTable(stream, stream.lines(MAX_VOCABULARY_LINE), is_header)
        column = [0] if table.width < 2 else table.named(_is_word_name)[:1] or table.textual
        if len(column) != 1:
            table.refuse("has no single column of words", "Give it a header that calls one of them word.")
        take = partial(table.take, columns=column, expected="one word")
        return [word for _, (word,) in stream.parsed(table.rows, take)]


def choose_vocabulary(table: pl.DataFrame, vocab: Vocabulary, kept: list[str]) -> tuple[pl.DataFrame, int]:
    """Return the vocabulary with its frequencies, and the number of all tokens.

    Given words keep their order. Otherwise the most frequent come first.
    """
    totals = table.group_by("word").agg(pl.col("frequency").sum())
    if hosts.group_size() > 1:
        shares = hosts.agree(lambda: totals.to_dict(as_series=False))
        totals = pl.concat(pl.DataFrame(share, totals.schema) for share in shares).group_by("word").sum()
    token_count = int(totals["frequency"].sum())
    require(token_count, "The corpus is empty: it holds no words. Check the path, and --tokenizer.")
    # Equal frequencies go by the alphabet, so that the order of the files does not matter.
    ranked = totals.sort(["frequency", "word"], descending=[True, False])
    is_kept = pl.col("word").is_in(kept)
    if isinstance(vocab, list):
        words = pl.DataFrame({"word": list(dict.fromkeys([*vocab, *ranked.filter(is_kept)["word"]]))})
        chosen = words.join(totals, on="word", how="left", maintain_order="left").fill_null(0)
    else:
        ranked = ranked.filter(pl.col("word").str.len_chars() <= MAX_WORD_LENGTH)
        chosen = ranked.filter((pl.int_range(pl.len()) < min(vocab, len(ranked))) | is_kept)
    require(chosen["frequency"].sum(), "No word of the corpus is in the vocabulary.")
    return chosen, token_count
