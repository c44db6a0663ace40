"""The command embed."""

from ..command import Command
from .options import EmbedOptions

COMMAND = Command(
    __name__,
    EmbedOptions,
    """Make word vectors from a corpus or from counts.

    Example: jaxsem embed wikipedia/ --method sgns --dim 100 --out vectors.bin
    """,
)
