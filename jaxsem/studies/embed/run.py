"""From text to word vectors in one call."""

from ...core.options import Record
from ...core.parsing import dimensions_up_to
from ...io.output import require_replaceable
from ...linalg.eigen import eigenpairs
from ...system.machine import describe_devices
from ...system.progress import progress_bar
from ...vectors.word_vectors import WordVectors, check_savable
from ..command import takes
from ..inputs import as_counts
from ..methods import COUNTING
from .options import EmbedOptions
from .trained import target_of, trained


@takes(EmbedOptions)
def embed(options: EmbedOptions) -> WordVectors:
    """Make word vectors from a corpus or from counts.

    By default, "sgns" and "glove" run Adam from spectral vectors, and "l2" descends from random ones. Beyond
    the 10,000 most frequent words, "sgns" and "glove" fit one word at a time, on its non-zero counts. After
    training, the vectors are centred and balanced against their context vectors, which changes none of their
    scores.

    Returns:
        The `WordVectors`, with the settings that made them.

    Examples:
        >>> import jaxsem
        >>> jaxsem.embed(["the king rules", "the queen rules"], dim=2)
        WordVectors(4 words, 2 dimensions)
    """
    if (out := options.out) is not None:
        check_savable(out, ())
        require_replaceable(out, options.force)
    counts = as_counts(options.source, options, options.progress, options.dim, **COUNTING[options.method])
    dimensions_up_to((options.dim,), counts.size, "--dim")
    if out is not None:
        check_savable(out, counts.words)

    found: Record = {}
    if options.method == "spectral":
        with progress_bar("Solving", None, options.progress):
            embedding = eigenpairs(target_of(counts, options), options.dim).embedding()
    else:
        embedding, found = trained(counts, options)
    settings = found | {name: None for name, _ in options.idle() if name in found}
    settings |= {
        "counting": counts.settings,
        "device": describe_devices(),
        "precision": str(embedding.vectors.dtype),
    }
    vectors = WordVectors(counts.words, embedding, options.record() | settings)
    if out is not None:
        vectors.save(out)
    return vectors
