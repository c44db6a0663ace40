"""The command count."""

from ..command import Command
from .options import CountOptions

COMMAND = Command(
    __name__,
    CountOptions,
    """Count how often words occur together.

    It reads plain text, WikiExtractor's files, JSON Lines, CSV, Parquet and MediaWiki dumps, also compressed.

    Example: jaxsem count wikipedia/ --vocab 10000 --window 5 --out counts.npz
    """,
    uses_jax=False,
    uses_devices=False,
    is_distributed=True,
    keeps_programs=False,
)
