"""Turn a corpus into counts, in one pass over the text."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from ..core.options import Record
from ..errors import refuse_unused
from ..io.streams import storable
from ..system import hosts
from ..system.progress import progress_bar
from . import tokens, windows
from .counts import Counts
from .readers import Corpus
from .rules import RULES_VERSION, CountingOptions
from .tokens import Pieces
from .vocabulary import choose_vocabulary, requested_vocabulary
from .windows import BOUNDARY, GAP

EXCHANGE_CELLS = 1 << 21
# The rules that some corpora have no use for.
UNUSED_REASONS = {
    "document": "on documents that are not in files",
    "encoding": "here: it applies to text files without a byte-order mark",
    "format": "on documents that are not in files",
    "text_field": "here: it applies to JSON Lines, CSV and Parquet",
    "tokenizer": "on lists of tokens",
}


@dataclass(frozen=True, eq=False)
class TokenizedCorpus:
    """This holds a corpus as numbered pieces, with its vocabulary. It can be counted many times.

    Attributes:
        table: the words of each piece, as `Pieces.words` gives them.
        vocabulary: each `word` that is counted, and its `frequency`.
        tokens: how many words the corpus has, within the vocabulary or not.
        settings: what counts record of it.
    """

    pieces: Pieces
    table: pl.DataFrame
    vocabulary: pl.DataFrame
    tokens: int
    keeps_gaps: bool
    settings: Record

    @cached_property
    def words(self) -> list[str]:
        return self.vocabulary["word"].to_list()

    def without_unseen_words(self) -> "TokenizedCorpus":
        return replace(self, vocabulary=self.vocabulary.filter(pl.col("frequency") > 0))

    @property
    def piece_tokens(self) -> np.ndarray:
        """Return how many tokens each piece holds."""
        return self._by_piece(self.table)

    def _by_piece(self, rows: pl.DataFrame) -> np.ndarray:
        return np.bincount(rows["piece"].to_numpy(), minlength=len(self.pieces.frequencies)).astype(np.int32)

    @cached_property
    def _indexed(self) -> pl.DataFrame:
        """Return a row for each `index` that a `piece` stands for, in order. A piece may have none."""
        words = self.vocabulary["word"]
        index = pl.col("word").replace_strict(words, range(len(words)), default=GAP, return_dtype=pl.Int32)
        known = self.table.select("piece", index=index).filter(self.keeps_gaps | (pl.col("index") != GAP))
        boundary = pl.DataFrame({"piece": [self.pieces.end], "index": [BOUNDARY]}, known.schema)
        return pl.concat([known, boundary]).sort("piece", maintain_order=True)

    @cached_property
    def _spans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return those indices, and the length and the end of each piece's span among them."""
        lengths = self._by_piece(self._indexed)
        return self._indexed["index"].to_numpy(), lengths, np.cumsum(lengths, dtype=np.int32)

    def word_indices(self, batch: np.ndarray) -> np.ndarray:
        """Return the indices in the vocabulary that a batch of pieces stands for."""
        indices, lengths, ends = self._spans
        spans = lengths.take(batch)
        shifts: np.ndarray = np.repeat(ends.take(batch) - np.cumsum(spans, dtype=np.int32), spans)
        return indices.take(shifts + np.arange(len(shifts), dtype=np.int32))

    def words_of_pieces(self, words: np.ndarray) -> sparse.csr_array:
        """Return how often each piece holds each of these words, by piece and word index."""
        rows = self._indexed.filter(pl.col("index").is_in(words.tolist()))
        cells = rows["piece"].to_numpy(), rows["index"].to_numpy()
        shape = len(self.pieces.frequencies), len(self.words)
        return sparse.csr_array((np.ones(len(rows), np.int32), cells), shape)

    def counts(self, batches: Iterable[np.ndarray], counting: CountingOptions, tokens: int) -> Counts:
        """Count batches of pieces that hold so many `tokens`, by the window and weights of `counting`."""
        size = len(self.words)
        frequencies = np.zeros(size, np.int64)
        is_part = tokens < self.tokens

        def as_words(batch: np.ndarray) -> np.ndarray:
            indices = self.word_indices(batch)
            if is_part:
                frequencies[:] += np.bincount(indices[indices >= 0], minlength=size)
            return indices

        upper = _sum_over_processes(windows.count_pairs(map(as_words, batches), size, counting))
        matrix = upper + upper.T
        if counting.weighting != "even":
            matrix.data = matrix.data / windows.distance_weights(counting)[1]
        settings = self.settings | {
            "window": counting.window,
            "weighting": counting.weighting,
            "tokens": tokens,
        }
        known = frequencies if is_part else self.vocabulary["frequency"].to_numpy()
        return Counts(matrix, self.words, known, settings)

    def all_counts(self, counting: CountingOptions, progress: bool) -> Counts:
        """Count the whole corpus."""
        size = windows.batch_tokens(counting)
        with progress_bar("Counting", self.pieces.frequencies.sum() / size, progress) as advance:

            def batches() -> Iterator[np.ndarray]:
                for batch in self.pieces.batches(size):
                    yield batch
                    advance(1)

            return self.counts(batches(), counting, self.tokens)


@contextmanager
def tokenized(
    source: object,
    counting: CountingOptions,
    progress: bool,
    given: Collection[str] = (),
    kept: Sequence[str] = (),
    marks_sentences: bool = False,
) -> Iterator[TokenizedCorpus]:
    """Read a corpus into a temporary file, which lasts while the block runs.

    Args:
        given: the rules that the user set. Those for which the corpus has no use are refused.
        kept: words that are in the vocabulary, however rare they are.
    """

    def unused_rules(consulted: set[str]) -> list[str]:
        unused = [name for name in UNUSED_REASONS if name not in consulted]
        for name in unused:
            if name in given:
                refuse_unused(name, UNUSED_REASONS[name])
        return unused

    corpus = Corpus(source, counting)
    # Which files need a field or an encoding shows only as they are read.
    unused_rules(corpus.consulted | ({"text_field", "encoding"} if corpus.files else set()))
    tokenizer = counting.tokenizer if "tokenizer" in corpus.consulted else None
    wanted = requested_vocabulary(counting, tokenizer)
    with tempfile.TemporaryFile() as spool:
        pieces = Pieces(spool, tokenizer)
        with progress_bar("Reading", len(corpus.files) / hosts.group_size() or None, progress) as advance:
            texts = corpus.texts(advance)
            token_lists = corpus.documents
            blocks = tokens.text_blocks(texts) if tokenizer else tokens.token_blocks(token_lists)
            marked = map(tokens.with_sentence_ends, blocks) if marks_sentences else blocks
            hosts.agree(lambda: pieces.add(marked))
        corpus.skips.report()
        consulted_by_process = hosts.agree(lambda: list(corpus.consulted))
        unused = unused_rules(set().union(*consulted_by_process))
        table = pieces.words(counting.casing)
        if tokenizer:
            hosts.agree(lambda: tokens.require_segmented(table))
        chosen, token_count = choose_vocabulary(table, wanted, tokens.spellings(kept, counting.casing))
        sources = [storable(str(file)) for file in corpus.files]
        settings = counting.record() | {"tokens": token_count, "sources": sources}
        settings |= {"rules_version": RULES_VERSION} | dict.fromkeys(unused)
        settings["wrapped_files"] = sum(hosts.agree(lambda: corpus.wrapped_files))
        units_by_process = hosts.agree(lambda: list(corpus.units))
        settings["document_units"] = sorted(set().union(*units_by_process))
        yield TokenizedCorpus(pieces, table, chosen, token_count, counting.unknown == "gap", settings)


def _sum_over_processes(matrix: sparse.csr_array) -> sparse.csr_array:
    """Sum the counts of all processes, a slab of rows at a time, so that none holds them all at once."""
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
    stacked = sparse.vstack([summed(matrix[chosen]) for chosen in rows], "csr")
    original_order = np.argsort(np.concatenate(rows))
    return stacked[original_order]
