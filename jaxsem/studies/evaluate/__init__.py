"""The command evaluate."""

from ..command import Command
from .options import EvaluateOptions

COMMAND = Command(
    __name__,
    EvaluateOptions,
    """Score word vectors, from jaxsem or another tool, on analogy questions.

    Example: jaxsem evaluate vectors.bin --questions google --restrict 30000
    """,
    uses_devices=False,
    has_json=True,
)
