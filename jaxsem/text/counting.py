"""From a corpus to counts, in one pass over the text."""

import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias, TypeVar, cast

import numpy as np
from scipy import sparse

from ..errors import JaxsemError, refuse_idle, require
from ..io.skips import Skips
from ..io.text import storable
from ..system import hosts
from ..system.progress import Advance, progress_bar
from . import readers, tokens, vocabulary, windows
from .counts import Counts
from .rules import RULES_VERSION, Rules

EXCHANGE_CELLS = 1 << 21
# So many of the first documents are looked at, to see whether they are paths given as strings.
PEEKED = 100
Item = TypeVar("Item")
Blocks: TypeAlias = Iterable[str] | Iterable[list[str]]
# The rules that some corpora have no use for.
IDLE_REASONS = {
    "tokenizer": "on lists of tokens",
    "document": "on documents that are not in files",
    "format": "on documents that are not in files",
    "text_field": "here: it applies to JSON Lines, CSV and Parquet",
    "encoding": "here: it applies to text files without a byte-order mark",
}


def count_corpus(corpus: object, rules: Rules, progress: bool) -> Counts:
    consulted: set[str] = set()
    wrapped: list[str] = []
    skips = Skips()
    files, blocks = _open(corpus, rules, consulted, wrapped, skips)
    # Which files need a field or an encoding shows only as they are read.
    _refuse_idle(rules, consulted | ({"text_field", "encoding"} if files else set()))
    tokenizer = rules.tokenizer if "tokenizer" in consulted else None
    wanted = vocabulary.requested_vocabulary(rules.vocab, tokenizer, rules.casing)
    with tempfile.TemporaryFile() as spool:
        pieces = tokens.Pieces(spool, tokenizer)
        with progress_bar("Reading", len(files) / hosts.group_size() or None, progress) as advance:
            hosts.agree(lambda: _spool(pieces, blocks(advance)))
        skips.report()
        idle = _refuse_idle(rules, set().union(*hosts.agree(lambda: list(consulted))))
        table = pieces.words(rules.casing)
        if tokenizer:
            hosts.agree(lambda: tokens.require_segmented(table))
        chosen, token_count = vocabulary.choose(table, wanted)
        batch = max(windows.BATCH_PAIRS // rules.window, 1)
        batches = vocabulary.index_batches(pieces, table, chosen["word"], rules.unknown == "gap", batch)
        with progress_bar("Counting", pieces.frequencies.sum() / batch, progress) as advance:
            upper = windows.count_pairs(_reporting(batches, advance), len(chosen), rules)
    upper = _sum_over_processes(upper)
    matrix = upper + upper.T
    if rules.weighting != "even":
        matrix.data = matrix.data / windows.distance_weights(rules)[1]
    settings = rules.record() | {"tokens": token_count, "sources": [storable(str(file)) for file in files]}
    settings |= {"rules_version": RULES_VERSION, **dict.fromkeys(idle)}
    settings["wrapped_files"] = sum(hosts.agree(lambda: len(wrapped)))
    return Counts(matrix, chosen["word"].to_list(), chosen["frequency"].to_numpy(), settings)


def _refuse_idle(rules: Rules, consulted: set[str]) -> list[str]:
    """Returns the rules that the corpus has no use for, once it is sure that none was given."""
    idle = sorted(IDLE_REASONS.keys() - consulted)
    for name in idle:
        if name in rules.given:
            refuse_idle(name, IDLE_REASONS[name])
    return idle


def _reporting(items: Iterable[Item], advance: Advance) -> Iterator[Item]:
    for item in items:
        yield item
        advance(1)


def _spool(pieces: tokens.Pieces, blocks: Blocks) -> None:
    try:
        pieces.add(blocks)
        pieces.spool.flush()
    except OSError as error:
        raise JaxsemError(
            f"Counting stopped: {error}. It needs four bytes a token in {tempfile.gettempdir()}; "
            "TMPDIR can name a larger disk."
        ) from error


def _open(
    corpus: object, rules: Rules, consulted: set[str], wrapped: list[str], skips: Skips
) -> tuple[list[Path], Callable[[Advance], Blocks]]:
    """The corpus's files, and a function that yields this process's blocks."""
    kind = type(corpus).__name__
    require(isinstance(corpus, Iterable | os.PathLike), f"Cannot read a corpus from {kind}.")
    require(
        not isinstance(corpus, Mapping) and not hasattr(corpus, "columns"),
        f"Counting a {kind} would count its keys or its columns. Give just the texts, as in table['text'].",
    )
    items = iter([Path(corpus)] if isinstance(corpus, str | os.PathLike) else cast(Iterable[object], corpus))
    # Only strings are read ahead: a generator of token lists may reuse its list.
    first = list(itertools.islice(items, 1))
    require(first, "The corpus is empty: it holds no documents.")
    first += itertools.islice(items, PEEKED - 1 if isinstance(first[0], str) else 0)
    items, share = itertools.chain(first, items), slice(hosts.rank(), None, hosts.group_size())
    if isinstance(first[0], os.PathLike):
        files = readers.corpus_files(cast(Iterable[Path], items), skips)
        consulted |= {"tokenizer", "document", "format"}

        def texts(advance: Advance) -> Iterator[str]:
            for file in _reporting(files[share], advance):
                yield from readers.read_file(file, rules, consulted, wrapped, skips)

        return files, lambda advance: tokens.text_blocks(texts(advance))

    documents = itertools.islice(items, share.start, None, share.step)
    if not isinstance(first[0], str):
        return [], lambda _: tokens.token_blocks(cast(Iterable[list[str]], documents))
    require(
        not _are_paths([str(item) for item in first]),
        f"Strings in a list are documents, and these look like paths, as {first[0]!r:.80} does. "
        "Wrap each in pathlib.Path.",
    )
    consulted.add("tokenizer")
    return [], lambda _: tokens.text_blocks(map(_string_document, documents))


def _are_paths(texts: list[str]) -> bool:
    """Whether most name something on disk or have the form of a path. A stray one is a document."""

    def is_path(text: str) -> bool:
        if len(text) > 4096 or "\0" in text or "\n" in text:
            return False
        has_form = re.fullmatch(
            r"(?i)\S*([/\\*]\S*|\.(txt|jsonl?|[ct]sv|xml|tar|parquet|gz|bz2|xz|zip|zst))", text
        )
        path = os.path.expanduser(text)
        # With a space in it, a mistyped name or a pattern still shows by its folder.
        return bool(has_form) or os.path.exists(path) or os.path.isdir(os.path.dirname(path).rstrip("/"))

    return 2 * sum(map(is_path, texts)) >= len(texts)


def _string_document(text: object) -> str:
    require(isinstance(text, str), f"Documents must be all strings or all lists of tokens; got {text!r:.60}.")
    return readers.as_document(str(text))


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
