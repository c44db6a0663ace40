"""From a corpus to counts, in one pass over the text."""

import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..core.errors import JaxsemError, require
from ..system import hosts
from ..system.progress import progress_bar
from . import readers, tokens, vocabulary, windows
from .counts import Counts
from .rules import Rules

EXCHANGE_CELLS = 1 << 21


def count(
    corpus: Any,
    *,
    vocab: Any = 10_000,
    window: int = 5,
    weighting: str = "even",
    tokenizer: str = "letters",
    unknown: str = "drop",
    document: str = "auto",
    format: str = "auto",
    text_field: str = "text",
    encoding: str | None = None,
    progress: bool = False,
) -> Counts:
    """Count exactly how often words occur within `window` places of each other, in one document.

    The text is read once. Four bytes a token go to a temporary file, so memory does not follow its length.
    In a `jax.distributed` job, the processes share the files among them, and each gets all the counts.

    Args:
        corpus: a file, folder, glob pattern, "-" for stdin, or "text8"; a list of `Path`s; an iterable of
            strings, each a document; or an iterable of token lists, which are taken as they are.
        vocab: how many of the most frequent words to keep; or the words, as a list or a file.
        window: the reach on each side.
        weighting: a pair at distance n counts 1 ("even"), (window + 1 − n)/window ("linear") or
            1/n ("harmonic").
        tokenizer: "letters" takes runs of Unicode letters and marks, lower-cased and in NFC. "whitespace"
            splits at white space and changes nothing.
        unknown: "drop" removes other words before windowing; "gap" leaves their places empty.
        document: "auto" for a `<doc>` element, page, record or else line; "file" for a whole file.
        format: "auto", "text", "wikiextractor", "jsonl", "parquet" or "mediawiki".
        text_field: the field that holds the text, in JSON Lines and Parquet.
        encoding: of files without a byte-order mark. UTF-8 by default.

    >>> counts = count(["the king rules", "the queen rules"], window=1)
    >>> counts.words
    ('rules', 'the', 'king', 'queen')
    """
    rules = Rules(window, weighting, tokenizer, unknown, document, format, text_field, encoding)
    files, blocks, is_text = _open(corpus, rules)
    wanted = vocabulary.requested_vocabulary(vocab, fold=is_text and rules.tokenizer == "letters")
    with tempfile.TemporaryFile() as spool:
        pieces = tokens.Pieces(spool, rules.tokenizer if is_text else None)
        with progress_bar("Reading", len(files) / hosts.group_size() or None, progress) as advance:
            hosts.agree(lambda: _spool(pieces, blocks(advance)))
        table = pieces.words()
        chosen, token_count = vocabulary.choose(table, wanted)
        batch = max(windows.BATCH_PAIRS // rules.window, 1)
        batches = vocabulary.index_batches(pieces, table, chosen["word"], rules.unknown == "gap", batch)
        with progress_bar("Counting", pieces.frequencies.sum() / batch, progress) as advance:
            upper = windows.count_pairs(_reporting(batches, advance), len(chosen), rules)
    upper = _sum_over_processes(upper)
    matrix = upper + upper.T
    if rules.weighting != "even":
        matrix.data = matrix.data / rules.weights()[1]
    settings = {**asdict(rules), "tokens": token_count, "sources": [str(file) for file in files]}
    if not is_text:
        settings["tokenizer"] = None
    return Counts(matrix, chosen["word"].to_list(), chosen["frequency"].to_numpy(), settings)


def _reporting(items: Iterable[Any], advance: Callable[[float], None]) -> Iterator[Any]:
    for item in items:
        yield item
        advance(1)


def _spool(pieces: tokens.Pieces, blocks: Iterable[Any]) -> None:
    try:
        pieces.add(blocks)
        pieces.spool.flush()
    except OSError as error:
        raise JaxsemError(
            f"Counting stopped: {error}. It needs four bytes a token in {tempfile.gettempdir()}; "
            "TMPDIR can name a larger disk."
        ) from error


def _open(corpus: Any, rules: Rules) -> tuple[list[Path], Callable[[Any], Iterable[Any]], bool]:
    """The corpus's files, a function that yields this process's blocks, and whether those are text."""
    require(isinstance(corpus, Iterable | os.PathLike), f"Cannot read a corpus from {type(corpus).__name__}.")
    items: Iterator[Any] = iter([Path(corpus)] if isinstance(corpus, str | os.PathLike) else corpus)
    first = next(items, None)
    require(first is not None, "The corpus is empty: it holds no documents.")
    items = itertools.chain([first], items)
    share = slice(hosts.rank(), None, hosts.group_size())
    if isinstance(first, os.PathLike):
        files = readers.corpus_files(items)

        def texts(advance: Any) -> Iterator[str]:
            for file in _reporting(files[share], advance):
                yield from readers.read_file(file, rules)

        return files, lambda advance: tokens.text_blocks(texts(advance)), True

    documents = itertools.islice(items, share.start, None, share.step)
    if not isinstance(first, str):
        return [], lambda _: tokens.token_blocks(documents), False
    require(
        not (isinstance(corpus, list | tuple) and all(os.path.isfile(str(item)[:4096]) for item in corpus)),
        "Strings in a list are documents, and these name files. Wrap each in pathlib.Path.",
    )
    return [], lambda _: tokens.text_blocks(map(_string_document, documents)), True


def _string_document(text: Any) -> str:
    require(isinstance(text, str), f"Documents must be all strings or all lists of tokens; got {text!r:.60}.")
    return readers.as_document(text)


def _sum_over_processes(matrix: Any) -> Any:
    """Exchanges a slab of rows at a time, so that no process holds every other's counts at once."""
    if hosts.group_size() == 1:
        return matrix
    slabs = 1 + max(hosts.agree(lambda: int(matrix.nnz))) // EXCHANGE_CELLS
    size = matrix.shape[0]

    def summed(slab: Any) -> Any:
        shares = hosts.gather(lambda: {"data": slab.data, "indices": slab.indices, "indptr": slab.indptr})
        parts = [sparse.csr_array(tuple(share.values()), slab.shape) for share in shares]
        return sum(parts[1:], parts[0])

    # Interleaved rows make slabs of even size, although frequent words come first.
    rows = [np.arange(start, size, slabs) for start in range(min(slabs, size))]
    return sparse.vstack([summed(matrix[chosen]) for chosen in rows], "csr")[np.argsort(np.concatenate(rows))]
