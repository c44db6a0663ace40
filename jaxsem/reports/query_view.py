"""What `query` prints."""

from ..core.options import Record
from .tables import Parts, table

MEASURES = {"nearest": "distance", "cosadd": "cosine", "cosmul": "3CosMul"}


def tables(answers: list[tuple[str, float]], options: Record) -> Parts:
    yield table(
        ["word", MEASURES[str(options["protocol"])]], [[word, f"{value:.4f}"] for word, value in answers]
    )
