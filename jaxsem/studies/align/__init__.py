"""The command align."""

from ..command import Command
from .options import AlignOptions

COMMAND = Command(
    __name__,
    AlignOptions,
    """Compare two sets of word vectors on the words that they share.

    Example: jaxsem align hf:openai-community/gpt2 vectors.bin
    """,
    uses_devices=False,
)
