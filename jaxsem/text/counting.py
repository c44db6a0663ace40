"""From a corpus to counts, in one pass over the text."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable, Sequence
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from ..core.parsing import PathLike
from ..errors import JaxsemError, refuse_unused, require, whole
from ..io.output import array_names
from ..io.streams import only_stream, storable
from ..io.tables import Cells, Table, is_number
from ..system import hosts
from ..system.progress import progress_bar
from . import tokens, windows
from .counts import Counts
from .readers import Corpus
from .rules import RULES_VERSION, Rules, Tokenizer

Vocabulary = int | list[str]
EXCHANGE_CELLS = 1 << 21
MAX_WORD_LENGTH, MAX_VOCABULARY_LINE = 256, 10_000
# The rules that some corpora have no use for.
UNUSED_REASONS = {
    "document": "on documents that are not in files",
    "encoding": "here: it applies to text files without a byte-order mark",
    "format": "on documents that are not in files",
    "text_field": "here: it applies to JSON Lines, CSV and Parquet",
    "tokenizer": "on lists of tokens",
}
_is_word_name = re.compile(r"(?i)(word|token|term|vocab)\w*").fullmatch


def count_corpus(
    source: object, rules: Rules, progress: bool, given: Collection[str] = (), kept: Sequence[str] = ()
) -> Counts:
    """A rule that the corpus has no use for is refused if it is not at its default, or is among `given`.

    The `kept` words are in the vocabulary, however rare they are.
    """

    def unused_rules(consulted: set[str]) -> list[str]:
        unused = [name for name in UNUSED_REASONS if name not in consulted]
        for name in unused:
            if name in given or getattr(rules, name) != getattr(Rules(), name):
                refuse_unused(name, UNUSED_REASONS[name])
        return unused

    corpus = Corpus(source, rules)
    # Which files need a field or an encoding shows only as they are read.
    unused_rules(corpus.consulted | ({"text_field", "encoding"} if corpus.files else set()))
    tokenizer = rules.tokenizer if "tokenizer" in corpus.consulted else None
    wanted = _requested_vocabulary(rules, tokenizer)
    with tempfile.TemporaryFile() as spool:
        pieces = tokens.Pieces(spool, tokenizer)
        with progress_bar("Reading", len(corpus.files) / hosts.group_size() or None, progress) as advance:
            texts, token_lists = corpus.texts(advance), corpus.documents
            blocks = tokens.text_blocks(texts) if tokenizer else tokens.token_blocks(token_lists)
            hosts.agree(lambda: pieces.add(blocks))
        corpus.skips.report()
        unused = unused_rules(set().union(*hosts.agree(lambda: list(corpus.consulted))))
        table = pieces.words(rules.casing)
        if tokenizer:
            hosts.agree(lambda: tokens.require_segmented(table))
        chosen, token_count = _choose_vocabulary(table, wanted, tokens.spellings(kept, rules.casing))
        batch = max(windows.BATCH_PAIRS // rules.window, 1)
        with progress_bar("Counting", pieces.frequencies.sum() / batch, progress) as advance:
            batches = pieces.word_indices(table, chosen["word"], rules.unknown == "gap", batch, advance)
            upper = windows.count_pairs(batches, len(chosen), rules)
    upper = _sum_over_processes(upper)
    matrix = upper + upper.T
    if rules.weighting != "even":
        matrix.data = matrix.data / windows.distance_weights(rules)[1]
    sources = [storable(str(file)) for file in corpus.files]
    settings = rules.record() | {"tokens": token_count, "sources": sources, "rules_version": RULES_VERSION}
    settings |= dict.fromkeys(unused) | {"wrapped_files": sum(hosts.agree(lambda: corpus.wrapped_files))}
    settings["document_units"] = sorted(set().union(*hosts.agree(lambda: list(corpus.units))))
    return Counts(matrix, chosen["word"].to_list(), chosen["frequency"].to_numpy(), settings)


def _requested_vocabulary(rules: Rules, tokenizer: Tokenizer | None) -> Vocabulary:
    """A number of words, or the words of a list or a file as the tokenizer spells them."""
    vocab = rules.vocab
    if isinstance(vocab, str | os.PathLike) and not re.fullmatch(r"(?i)[-+]?[\d._]+(e\+?\d+)?", str(vocab)):
        vocab = Counts.load(vocab).words if array_names(vocab) else _read_words(vocab)
    elif not isinstance(vocab, Iterable) or isinstance(vocab, str) or getattr(vocab, "shape", None) == ():
        return whole("vocab", vocab)
    words = list(map(str, vocab))
    require(words, "The given vocabulary is empty.")
    if isinstance(vocab, set | frozenset):
        words.sort()  # A set's own order changes from run to run.
    spelt = tokens.as_tokens(words, tokenizer, rules.casing) if tokenizer else words
    if not isinstance(rules.vocab, str | os.PathLike | set | frozenset):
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
    """From the only column, the one that the header calls the words, or else the only one of text."""

    def is_header(cells: Cells, _following: Cells) -> bool:
        return len(cells) > 1 and any(map(_is_word_name, cells)) and not any(map(is_number, cells))

    with only_stream(path) as stream:
        table = Table(stream, stream.lines(MAX_VOCABULARY_LINE), is_header)
        column = [0] if table.width < 2 else table.named(_is_word_name)[:1] or table.textual
        if len(column) != 1:
            table.refuse("has no single column of words", "Give it a header that calls one of them word.")
        take = partial(table.take, columns=column, expected="one word")
        return [word for _, (word,) in stream.parsed(table.rows, take)]


def _choose_vocabulary(table: pl.DataFrame, vocab: Vocabulary, kept: list[str]) -> tuple[pl.DataFrame, int]:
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


def _sum_over_processes(matrix: sparse.csr_array) -> sparse.csr_array:
    """Exchanges a slab of rows at a time, so that no process holds every other's counts at once."""
    if hosts.group_size() == 1:
        return matrix
    slabs = 1 + max(hosts.agree(lambda: int(matrix.nnz))) // EXCHANGE_CELLS
    size = matrix.shape[0]

    def summed(slab: sparse.csr_array) -> sparse.csr_array:
        shares = hosts.gather(lambda: {"data": slab.data, "indices": slab.indices, "indptr": slab.indptr})
        parts = [sparse.csr_array(tuple(share.values()), slab.shape) for share in shares]
        return sum(parts[1:], parts[0])

    # Interleaved rows make slabs of even size, although frequent words come first.
    rows = [np.arange(start, size, slabs) for start in range(min(slabs, size))]
    return sparse.vstack([summed(matrix[chosen]) for chosen in rows], "csr")[np.argsort(np.concatenate(rows))]
