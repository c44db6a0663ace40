"""The options of `analyze`."""

from typing import Literal, get_args

from ...core.choices import Target
from ...core.errors import one_of
from ...core.options import Option
from ...core.parsing import Dims, Several, choice, dimensions
from ..options import (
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
        several_targets, "Any of ratio, pmi, ppmi and mstar.", ("ratio", "pmi")
    )
    dims: Option[Several[int], Dims] = Option(
        dimensions, "Dimensions to score, such as 1..64 or all.", (10, 30, 100, 300)
    )
    prune_family: Option[Families, Families | None] = Option(
        lambda name, value: one_of(name, value, get_args(Families)) if value else None,
        "Score again without the word pairs of each family in turn, or of all at once.",
    )
    prune_to: Option[Pruned, Pruned] = Option(
        choice(get_args(Pruned)),
        "zero removes the pruned pairs' counts; independent sets their M to 1.",
        "zero",
    )

    def idle(self) -> Idle:
        yield from super().idle()
        yield from idle_on(self.target, "epsilon", "shift", "smoothing")
        if not self.prune_family:
            yield "prune_to", "without prune_family"
