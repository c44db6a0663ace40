"""The command bench."""

from ..command import Command
from .options import BenchOptions

COMMAND = Command(
    __name__,
    BenchOptions,
    """Time NumPy, eager JAX, jit and vmap on this machine's CPU, GPU or TPU.

    Example: jaxsem bench --attributes 8 --batch 1,64 --precision float32
    """,
    has_json=True,
)
