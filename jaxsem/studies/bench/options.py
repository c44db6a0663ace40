"""The options of `bench`."""

from ...core.options import Option
from ...core.parsing import Several, choice, several, whole_from
from ..options import Saving

STAGES = ("matrix", "eigh", "score", "trial", "train")
PRECISIONS = ("float32", "float64")
MAX_ATTRIBUTES = 11


class BenchOptions(Saving):
    attributes: Option[Several[int], tuple[int, ...]] = Option(
        several(whole_from(3, MAX_ATTRIBUTES)),
        "Values of d. The first of each list makes the base case.",
        (7, 6, 8),
    )
    batch: Option[Several[int], tuple[int, ...]] = Option(
        several(whole_from(1, 1 << 14)), "Batch sizes for vmap.", (4, 16)
    )
    precision: Option[Several[str], tuple[str, ...]] = Option(
        several(choice(PRECISIONS)), "Precisions.", PRECISIONS
    )
    stages: Option[Several[str], tuple[str, ...]] = Option(several(choice(STAGES)), "What to time.", STAGES)
