"""The command analyze."""

from ..command import Command
from .options import AnalyzeOptions

COMMAND = Command(
    __name__,
    AnalyzeOptions,
    """Measure analogy accuracy against dimension on real text.

    Example: jaxsem analyze counts.npz --questions google --dims 10,30,100,300
    """,
)
