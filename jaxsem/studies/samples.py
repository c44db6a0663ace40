"""Takes smaller corpora from a text or from its counts."""

import abc
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ..core.options import Record, UnusedOptions
from ..core.parsing import CorpusSize, Count
from ..errors import JaxsemError, require
from ..system.machine import host_memory
from ..text.counting import tokenized
from ..text.counts import Counts
from ..text.documents import Documents
from ..text.rules import CountingOptions
from ..text.sampling import WHOLE, Part, part_of_size, require_thinnable, thinned
from .call import Call
from .count import counts_of, is_counted, require_one_process

USUAL_REALIZATIONS = 4
MOST_REALIZATIONS = 10_000
# The tokens of a set of documents may differ from the size that it stands for by this share.
SIZE_TOLERANCE = 0.25
# Counts are kept for later points, up to so many bytes and this share of the memory.
KEPT_BYTES = 1e9
KEPT_SHARE = 1 / 8


@dataclass(frozen=True)
class SampleOptions:
    """Says which smaller corpora are taken.

    Args:
        tokens: An axis of corpus sizes, such as 1e6,4e6,all. Text gives random sets of whole documents.
            Counts are thinned, keeping each pair independently.
        realizations: How many disjoint sets of each size to take, if the corpus has so many. Default: 4.
    """

    tokens: tuple[CorpusSize, ...] | None = None
    realizations: Count | None = None

    def __post_init__(self) -> None:
        require(
            (self.realizations or 1) <= MOST_REALIZATIONS,
            f"realizations takes at most {MOST_REALIZATIONS:,} sets of a corpus; got {self.realizations}.",
        )

    @property
    def sets(self) -> int:
        """Return how many sets of each size are asked for."""
        return self.realizations or (USUAL_REALIZATIONS if self.tokens else 1)

    def unused_options(self) -> UnusedOptions:
        if self.tokens or self.sets == 1:
            return {}
        return {"realizations": "without tokens, since there is only one whole corpus"}


class Samples(abc.ABC):
    """Gives parts of a corpus. All have its vocabulary, of which they may lack some words.

    Attributes:
        settings: how the whole corpus is counted.
        total: its number of tokens, if that is known.
        kind: what a part is made of, as results record it.
    """

    kind: str

    def __init__(self, words: Sequence[str], settings: Record, seed: int) -> None:
        self.words = words
        self.settings = settings
        self.seed = seed
        self.total = total if isinstance(total := settings.get("tokens"), int) else None
        self._kept: dict[Hashable, Counts] = {}

    @abc.abstractmethod
    def fingerprint(self) -> str:
        """Return a checksum of all that decides the counts of its parts, but for the window and weights."""

    @abc.abstractmethod
    def counts(self, part: Part, counting: CountingOptions) -> Counts:
        """Return the counts of a part."""

    @abc.abstractmethod
    def _require_part(self, part: Part, size: int) -> None:
        """Refuse a part that cannot be taken, or that would not have about `size` tokens."""

    def sizes(self, options: SampleOptions) -> tuple[int, ...]:
        """Return the numbers of tokens that were asked for, in rising order, if the corpus can give them."""
        if self.total is None:
            raise JaxsemError(
                "These counts do not record how many tokens they came from, so tokens cannot apply. Give the "
                'text itself, or in Python make them with settings={"tokens": N}.'
            )
        sizes = sorted({self.total if size == "all" else size for size in options.tokens or ("all",)})
        require(
            sizes[-1] <= self.total,
            f"The corpus has {self.total:,} tokens, so it cannot give {sizes[-1]:,}. Lower --tokens, where "
            "all stands for the whole corpus.",
        )
        for size in sizes:
            for realization in range(options.sets):
                if (part := self.part(size, realization)) and not part.is_whole:
                    self._require_part(part, size)
        return tuple(sizes)

    def part(self, size: int | None, realization: int) -> Part | None:
        """Return the part that a realization takes at a size, or None if the corpus is too small for it."""
        if size is None or self.total is None:
            return None if realization else WHOLE
        return part_of_size(size, self.total, realization)

    def thinned(self, part: Part, counting: CountingOptions) -> Counts:
        """Return the counts that a part would have if all pairs were independent."""
        key = "thinned", part, counting.window
        return self._remembered(key, lambda: thinned(self.counts(WHOLE, counting), part, self.seed))

    def _remembered(self, key: Hashable, compute: Callable[[], Counts]) -> Counts:
        """Return the counts under `key`, and forget those that were used longest ago if memory needs it."""
        counts = self._kept.pop(key, None) or compute()
        self._kept[key] = counts
        budget = min(KEPT_BYTES, KEPT_SHARE * host_memory())
        while len(self._kept) > 1 and sum(map(_bytes_of, self._kept.values())) > budget:
            del self._kept[next(iter(self._kept))]
        return counts


def _bytes_of(counts: Counts) -> int:
    return counts.matrix.data.nbytes + counts.matrix.indices.nbytes


class PairSamples(Samples):
    """Gives parts of counts, into which each pair falls independently."""

    kind = "pairs"

    def __init__(self, whole: Counts, seed: int) -> None:
        super().__init__(whole.words, whole.settings, seed)
        self.whole = whole

    def fingerprint(self) -> str:
        return self.whole.fingerprint()

    def counts(self, part: Part, counting: CountingOptions) -> Counts:
        return self.whole if part.is_whole else self.thinned(part, counting)

    def _require_part(self, part: Part, size: int) -> None:
        if part.place == 0:  # All parts of a size are alike in this.
            require_thinnable(self.whole)


class DocumentSamples(Samples):
    """Gives parts of a text, which are sets of whole documents."""

    kind = "documents"

    def __init__(self, documents: Documents, seed: int) -> None:
        super().__init__(documents.corpus.words, documents.corpus.settings, seed)
        self.documents = documents

    def fingerprint(self) -> str:
        return self.documents.checksum()

    def counts(self, part: Part, counting: CountingOptions) -> Counts:
        documents = self.documents
        key = part, counting.window, counting.weighting
        return self._remembered(key, lambda: documents.counts(documents.segments_in(part), counting))

    def tokens_in(self, part: Part) -> int:
        return int(self.documents.segment_tokens[self.documents.segments_in(part)].sum())

    def _require_part(self, part: Part, size: int) -> None:
        tokens = self.tokens_in(part)
        require(
            abs(tokens - size) <= SIZE_TOLERANCE * size,
            f"The documents are too long for sets of {size:,} tokens: one such set would have {tokens:,}. "
            "Raise --tokens, or cut the text with --document line or --document paragraph.",
        )


@contextmanager
def samples_of(
    source: object,
    counting: CountingOptions,
    call: Call,
    progress: bool,
    seed: int,
    needs_documents: bool,
    marks_sentences: bool = False,
    kept: Sequence[str] = (),
) -> Iterator[Samples]:
    """Hold a corpus ready while the block runs. Text is counted at once, unless the study needs documents.

    Words that never occur are left out of the vocabulary, since their vectors would be made up.
    """
    if is_counted(source) or not needs_documents:
        yield PairSamples(counts_of(source, counting, call, progress, kept)._without_unseen_words(), seed)
        return
    require_one_process()
    with tokenized(source, counting, progress, call.given, kept, marks_sentences) as corpus:
        yield DocumentSamples(Documents(corpus.without_unseen_words(), seed), seed)
