"""From a corpus to counts."""

from ...io.output import require_replaceable
from ...system import hosts
from ...text.counts import Counts
from ..command import takes
from ..inputs import whole_counts
from .options import CountOptions


@takes(CountOptions)
def count(options: CountOptions) -> Counts:
    """Count how often words occur within `window` places of each other, in the same document.

    The text is read once, and goes to a temporary file at four bytes a token. Memory holds only the distinct
    words and their counts. In a `jax.distributed` job, the processes share the files among them, and each
    gets all the counts.

    Returns:
        The `Counts`, with the most frequent words first.

    Examples:
        >>> import jaxsem
        >>> counts = jaxsem.count(["the king rules", "the queen rules"], window=1)
        >>> counts.words
        ('rules', 'the', 'king', 'queen')
    """
    if (out := options.out) is not None:
        hosts.on_leader(lambda: require_replaceable(out, options.force))
    counts = whole_counts(options.corpus, options, options.progress and hosts.rank() == 0)
    if out is not None:
        hosts.on_leader(lambda: counts.save(out))
    return counts
