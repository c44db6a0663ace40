"""The command attributes."""

from ..command import Command
from .options import AttributesOptions

COMMAND = Command(
    __name__,
    AttributesOptions,
    """Find the attributes in word vectors, and fit the model to each family's words.

    Example: jaxsem attributes counts.npz --questions google --dim 100
    """,
    uses_devices=False,
)
