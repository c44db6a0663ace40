"""Counts the co-occurrences in a corpus. It needs no JAX."""

import os
from collections.abc import Sequence
from functools import reduce
from operator import add
from pathlib import Path

from ..core.options import options_of
from ..core.parsing import OneOfParts, PathLike, Seed
from ..errors import refuse_unused, require
from ..io.output import array_names, require_replaceable
from ..io.streams import as_path
from ..system import hosts
from ..system.progress import progress_bar
from ..text.counting import tokenized
from ..text.counts import Counts
from ..text.documents import Documents
from ..text.rules import CountingOptions
from ..text.sampling import Part
from .call import Call, with_flat_options

NEEDS_TEXT = "applies to text, and these are counts already. Count the text again."


def _counts_files(source: object) -> list[PathLike]:
    """Return each file once, or none unless all are counts files. Strings in a list are documents."""
    if isinstance(source, str | os.PathLike):
        paths: list[PathLike] = [source]
    elif isinstance(source, list | tuple) and all(isinstance(path, os.PathLike) for path in source):
        paths = list(source)
    else:
        return []
    if not all(map(array_names, paths)):
        return []
    by_real_path = {os.path.realpath(as_path(path)): path for path in paths}
    return list(by_real_path.values())


def is_counted(source: object) -> bool:
    """Return whether a source is counts or counts files, and so no text."""
    return isinstance(source, Counts) or bool(_counts_files(source))


def require_room_for_dims(source: object, most_dims: object, counting: CountingOptions) -> None:
    """Refuse a dimension above the vocabulary now, rather than after the counting."""
    if is_counted(source):
        return
    if (
        isinstance(most_dims, int)
        and isinstance(counting.vocab, int | str)
        and str(counting.vocab).isdecimal()
    ):
        size = int(counting.vocab)
        require(most_dims <= size, f"The dimension {most_dims:,} is above the vocabulary of {size:,} words.")


def require_one_process() -> None:
    require(
        hosts.group_size() == 1,
        "Sets of documents cannot be drawn in a job of several processes, since each reads only some files. "
        "Run separate jobs.",
    )


def counts_of(
    source: object, counting: CountingOptions, call: Call, progress: bool, kept: Sequence[str] = ()
) -> Counts:
    """Return the counts of a corpus, or those that the source is or holds."""
    if is_counted(source):
        call.refuse(options_of(CountingOptions), NEEDS_TEXT)
        if isinstance(source, Counts):
            return source
        return reduce(add, map(Counts.load, _counts_files(source)))
    with tokenized(source, counting, progress, call.given, kept) as corpus:
        return corpus.all_counts(counting, progress)


def _counts_of_part(
    source: object, part: Part, seed: int, counting: CountingOptions, call: Call, progress: bool
) -> Counts:
    require(not is_counted(source), f"part {NEEDS_TEXT}")
    require_one_process()
    with tokenized(source, counting, progress, call.given) as corpus:
        documents = Documents(corpus, seed)
        segments = documents.segments_in(part)
        require(
            len(segments),
            f"Part {part.place} of {part.parts:,} holds none of the corpus's {documents.count:,} documents. "
            "Ask for fewer parts, or cut the text with --document line or --document paragraph.",
        )
        with progress_bar("Counting", None, progress):
            counts = documents.counts(segments, counting)
    counts.settings |= {"part": [part.place, part.parts], "seed": seed}
    return counts


def check_file(out: Path | None, force: bool) -> None:
    """Fail now rather than after the work, if the one file of a command cannot be written."""
    if out is not None:
        hosts.on_leader(lambda: require_replaceable(out, force))
    elif force:
        refuse_unused("force", "without out")


@with_flat_options
def count(
    corpus: object,
    *,
    counting: CountingOptions,
    part: OneOfParts = None,
    seed: Seed = 0,
    out: Path | None = None,
    force: bool = False,
    progress: bool = False,
    call: Call,
) -> Counts:
    """Count how often words occur within `window` places of each other, in the same document.

    The text is read once, and goes to a temporary file at four bytes a token. Memory holds only the distinct
    words and their counts. In a `jax.distributed` job, the processes share the files among them, and each
    gets all the counts.

    Args:
        corpus: The text: files, folders, patterns, - for stdin, or text8 to download that corpus. Counts
            files are merged. In Python, give several files as `Path`s. A list of strings is a list of
            documents, and a list of lists holds their tokens.
        part: Count only random set I/N of the documents, counted from 0. One seed's sets have about equally
            many tokens, share the corpus's vocabulary, and add up to it.
        seed: The seed that deals the documents into those sets.
        out: The counts file to write.
        force: Replace a file of that name.
        progress: Show progress on stderr.

    Returns:
        The `Counts`. Their words are in the order that `vocab` gives, or else the most frequent come first.

    Examples:
        >>> import jaxsem
        >>> counts = jaxsem.count(["the king rules", "the queen rules"], window=1)
        >>> counts.words
        ('rules', 'the', 'king', 'queen')
    """
    check_file(out, force)
    call.mark_unused({} if "part" in call.given else {"seed": "without part"})
    progress = progress and hosts.rank() == 0
    if part:
        counts = _counts_of_part(corpus, Part(*part), seed, counting, call, progress)
    else:
        counts = counts_of(corpus, counting, call, progress)
    if out is not None:
        hosts.on_leader(lambda: counts.save(out))
    return counts
