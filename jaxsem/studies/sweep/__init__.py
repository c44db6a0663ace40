"""The command sweep."""

from ..command import Command
from .options import SweepOptions

COMMAND = Command(
    __name__,
    SweepOptions,
    """Measure analogy accuracy against dimension in an attribute model, by Monte Carlo.

    --target, --noise, --attributes, --keep, --pairs and --prune-attribute take comma-separated lists, and
    --vary NAME=V1,V2 makes an axis of another option of the model or of the scoring.

    Example: jaxsem sweep --attributes 8 --target pmi --noise 0,0.1 --dims 1..64 --out results/first
    """,
    kinds=("estimate",),
    shards=lambda options: True,
    is_distributed=True,
    has_layout=True,
)
