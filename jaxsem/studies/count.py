"""From a corpus to counts. It needs no JAX."""

import os
from functools import reduce
from operator import add
from pathlib import Path

from ..core.options import options_of
from ..core.parsing import PathLike
from ..errors import refuse_unused, require
from ..io.output import array_names, require_replaceable
from ..io.streams import as_path
from ..system import hosts
from ..text.counting import count_corpus
from ..text.counts import Counts
from ..text.rules import Rules
from .call import Call, with_flat_options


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
    return list({os.path.realpath(as_path(path)): path for path in paths}.values())


def counts_of(
    source: object, rules: Rules, call: Call, progress: bool, most_dims: object = None, *kept: str
) -> Counts:
    """From counts, counts files or a corpus. A dimension above the vocabulary fails before the counting."""
    if (files := _counts_files(source)) or isinstance(source, Counts):
        call.refuse(options_of(Rules), "applies to text, and these are counts already. Count the text again.")
        return source if isinstance(source, Counts) else reduce(add, map(Counts.load, files))
    if isinstance(most_dims, int) and isinstance(rules.vocab, int | str) and str(rules.vocab).isdecimal():
        size = int(rules.vocab)
        require(most_dims <= size, f"The dimension {most_dims:,} is above the vocabulary of {size:,} words.")
    return count_corpus(source, rules, progress, call.given, kept)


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
    rules: Rules,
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
        corpus: The text: files, folders, patterns, - for stdin, or text8 to download that corpus. If you give
            counts files, they are merged. In Python, give several files as `Path`s. A list of strings is a
            list of documents, and a list of lists holds their tokens.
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
    counts = counts_of(corpus, rules, call, progress and hosts.rank() == 0)
    if out is not None:
        hosts.on_leader(lambda: counts.save(out))
    return counts
