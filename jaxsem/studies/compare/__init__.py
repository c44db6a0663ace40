"""The command compare."""

from ..command import Command
from .options import CompareOptions

COMMAND = Command(
    __name__,
    CompareOptions,
    """Check that embeddings learned by gradient descent match the closed form.

    --vary NAME=V1,V2 makes an axis of an option of the training or of the model, such as learning_rate.

    Example: jaxsem compare --attributes 8 --dims 8 --method l2
    """,
    shards=lambda options: "source" not in options.given,
    is_distributed=True,
    has_layout=True,
)
