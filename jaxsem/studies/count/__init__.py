"""The command count."""

from ..command import Command
from .options import CountOptions

COMMAND = Command(
    __name__,
    CountOptions,
    """Count how often words occur together.

    Reads plain text, WikiExtractor, JSON Lines, Parquet and MediaWiki dumps, also in gz, bz2, xz or zip.

    Example: jaxsem count wikipedia/ --vocab 10000 --window 5 --out counts.npz
    """,
    uses_devices=False,
    is_distributed=True,
    keeps_programs=False,
)
