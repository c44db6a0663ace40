"""Count some of a corpus's documents or sentences, from one tokenization."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from ..errors import require
from .counting import TokenizedCorpus
from .counts import Counts
from .rules import CountingOptions
from .sampling import Part
from .windows import batch_tokens

SCAN_PIECES = 1 << 22


class Documents:
    """This holds the documents of a tokenized corpus, in an order that `seed` shuffles.

    The corpus is indexed by *segments*. These are its sentences if those were marked, and otherwise its
    documents. The last piece of a segment is the mark that ends it.

    Attributes:
        segment_tokens: how many tokens each segment has, within the vocabulary or not.
        count: how many documents have any token.
    """

    def __init__(self, corpus: TokenizedCorpus, seed: int) -> None:
        self.corpus = corpus
        self._pieces = corpus.pieces.mapped()
        self._stops, self.segment_tokens = self._segments()
        self._starts = np.concatenate([[0], self._stops[:-1]])

        ends_document = self._pieces[self._stops - 1] == corpus.pieces.end
        document = np.cumsum(ends_document) - ends_document
        tokens = np.bincount(document, self.segment_tokens)
        shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(tokens))
        self.count = len(shuffled)
        # A document belongs to the part in which its middle lies. An empty one belongs to none.
        middles = np.full(len(tokens), -1.0)
        middles[shuffled] = (np.cumsum(tokens[shuffled]) - tokens[shuffled] / 2) / corpus.tokens
        self._middles = middles[document]

    def _scan(self) -> Iterator[tuple[int, np.ndarray]]:
        for start in range(0, len(self._pieces), SCAN_PIECES):
            yield start, self._pieces[start : start + SCAN_PIECES]

    def _segments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where each segment stops among the pieces, and its number of tokens."""
        pieces = self.corpus.pieces
        piece_tokens = self.corpus.piece_tokens
        stops = []
        tokens_before = []
        reached = 0
        for start, batch in self._scan():
            boundaries = np.flatnonzero((batch == pieces.end) | (batch == pieces.sentence_end))
            running = reached + np.cumsum(piece_tokens.take(batch), dtype=np.int64)
            stops.append(start + boundaries + 1)
            tokens_before.append(running[boundaries])
            reached = running[-1]
        return np.concatenate(stops), np.diff(np.concatenate(tokens_before), prepend=0)

    def checksum(self) -> str:
        """Return a checksum of the vocabulary, the text as it is counted, and its segments."""
        digest = hashlib.sha256("\n".join(self.corpus.words).encode())
        for _, batch in self._scan():
            digest.update(self.corpus.word_indices(batch).data)
        digest.update(self.segment_tokens.data)
        return digest.hexdigest()[:16]

    def segments_in(self, part: Part) -> np.ndarray:
        """Return the segments of the documents in a part, in the order of the text."""
        require(
            self.count > 1 or part.is_whole,
            "The corpus is a single document, so it has no smaller sets of documents. Cut it with "
            "--document line or --document paragraph.",
        )
        places = self._middles * part.parts
        return np.flatnonzero((places >= part.place) & (places < part.place + part.filled))

    def counts(
        self, segments: np.ndarray, counting: CountingOptions, deleted: np.ndarray | None = None
    ) -> Counts:
        """Count these segments, without those of them that the mask `deleted` marks.

        The neighbours of a deleted sentence meet, as they would if it were deleted from the file.
        """
        deleted = np.zeros(len(segments), bool) if deleted is None else deleted
        stops = self._stops[segments]
        starts = np.where(deleted, stops - 1, self._starts[segments])
        tokens = int(self.segment_tokens[segments[~deleted]].sum())
        return self.corpus.counts(self._gathered(starts, stops, batch_tokens(counting)), counting, tokens)

    def _gathered(self, starts: np.ndarray, stops: np.ndarray, size: int) -> Iterator[np.ndarray]:
        """Yield the pieces of these spans, end to end and `size` at a time."""
        edges = np.concatenate([[0], np.cumsum(stops - starts)])
        shifts = starts - edges[:-1]
        for start in range(0, edges[-1], size):
            stop = min(start + size, edges[-1])
            first = np.searchsorted(edges, start, "right") - 1
            last = np.searchsorted(edges, stop)
            lengths = np.diff(edges[first : last + 1].clip(start, stop))
            yield self._pieces.take(np.arange(start, stop) + np.repeat(shifts[first:last], lengths))

    def segments_holding(self, pair_sets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return for each set of pairs of word indices the segments that hold both words of any pair."""
        occurrences = self._occurrences(np.unique(np.concatenate(pair_sets)))
        holding = []
        for pairs in pair_sets:
            first, second = pairs.T
            both = occurrences[:, first].minimum(occurrences[:, second]).tocoo()
            # A pair such as cut : cut needs its word twice.
            needed = 1 + (first == second)
            holding.append(np.unique(both.row[both.data >= needed[both.col]]))
        return holding

    def _occurrences(self, words: np.ndarray) -> sparse.csc_array:
        """Return how often each of these words occurs, by segment and word index."""
        words_of_pieces = self.corpus.words_of_pieces(words)
        is_wanted = np.diff(words_of_pieces.indptr) > 0
        places = np.concatenate([start + np.flatnonzero(is_wanted[batch]) for start, batch in self._scan()])
        cells = np.searchsorted(self._stops, places, "right"), self._pieces[places]
        shape = len(self._stops), len(is_wanted)
        pieces_of_segments = sparse.csr_array((np.ones(len(places), np.int32), cells), shape)
        return (pieces_of_segments @ words_of_pieces).tocsc()

    def random_deletion(self, segments: np.ndarray, tokens: int, rng: np.random.Generator) -> np.ndarray:
        """Return a mask of random ones among these segments, which hold as nearly `tokens` as they can."""
        order = rng.permutation(len(segments))
        running = np.concatenate([[0], np.cumsum(self.segment_tokens[segments[order]])])
        deleted = np.zeros(len(segments), bool)
        deleted[order[: abs(running - tokens).argmin()]] = True
        return deleted
