"""The options of `analyze`."""

from typing import Literal, get_args

from ...core.choices import Target
from ...core.options import Option
from ...core.parsing import Dims, Several, choice, dimensions
from ...errors import one_of
from ..options import (
    TARGET_NAMES,
    Asking,
    Idle,
    Precision,
    Saving,
    Scoring,
    Solving,
    TargetShape,
    TextInput,
    idle_on,
    several_targets,
)

Families = Literal["each", "all"]
Pruned = Literal["zero", "independent"]


class AnalyzeOptions(Saving, Asking, TextInput, Precision, Solving, Scoring, TargetShape):
    target: Option[Several[Target], tuple[Target, ...]] = Option(
        several_targets, f"The matrices to embed, each one of {TARGET_NAMES}.", ("ratio", "pmi")
    )
    dims: Option[Several[int], Dims] = Option(
        dimensions,
        "The dimensions K at which to score the vectors, such as 1..64 or all.",
        (10, 30, 100, 300),
    )
    prune_family: Option[Families, Families | None] = Option(
        lambda name, value: one_of(name, value, get_args(Families)) if value else None,
        "Remove the questions' own word pairs from the counts, and score again. each removes one "
        "family's pairs at a time, and all removes every family's at once.",
    )
    prune_to: Option[Pruned, Pruned] = Option(
        choice(get_args(Pruned)),
        "What a pruned pair becomes. zero removes its count, and independent sets its M to 1.",
        "zero",
    )

    def idle(self) -> Idle:
        yield from super().idle()
        yield from idle_on(self.target, "epsilon", "shift", "smoothing")
        if not self.prune_family:
            yield "prune_to", "without prune_family"
