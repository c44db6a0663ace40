"""The command query."""

from ..command import Command
from .options import QueryOptions

COMMAND = Command(
    __name__,
    QueryOptions,
    """Answer one analogy: A is to B as C is to what?

    Example: jaxsem query vectors.bin man king woman
    """,
    uses_devices=False,
)
