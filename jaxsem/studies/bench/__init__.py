"""The command bench."""

from ..command import Command
from .options import BenchOptions

COMMAND = Command(
    __name__,
    BenchOptions,
    """Time NumPy, eager JAX, jit and vmap on this machine's CPU, GPU or TPU.

    With --check, test the device against float64 references instead, and measure its trials a minute.

    Example: jaxsem bench --attributes 8 --batch 1,64 --precision float32
    """,
    kinds=("check",),
    shards=lambda options: isinstance(options, BenchOptions) and options.check,
    has_json=True,
    keeps_programs=False,
)
