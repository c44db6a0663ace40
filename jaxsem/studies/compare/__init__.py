"""The command compare."""

from ..command import Command
from .options import CompareOptions

COMMAND = Command(
    __name__,
    CompareOptions,
    """Check that embeddings learned by gradient descent match the closed form.

    Example: jaxsem compare --attributes 8 --dims 8 --method l2
    """,
    shards=lambda options: "source" not in options.given,
    is_distributed=True,
)
