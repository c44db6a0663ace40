"""The command cspmi."""

from ..command import Command
from .options import CspmiOptions

COMMAND = Command(
    __name__,
    CspmiOptions,
    """Relate csPMI to analogy accuracy and to distance, beside the figures of Ethayarajh et al.

    Example: jaxsem cspmi counts.npz --words man woman king queen
    """,
)
