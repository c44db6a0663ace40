"""The named ways to get vectors, and the defaults that suit each on text."""

from typing import TypedDict

from optax import GradientTransformation

from ..core.arrays import ceil_div
from ..core.choices import RATELESS, OptimizerName
from ..training.objectives import SGNS, GloVe, Objective
from ..training.trainer import INIT_SCALE, default_block_rows, default_optimizer, default_rate, default_steps
from .options import Descent, Losses

# Results record this, so that a folder never mixes two ways to train. Raise it whenever fits change.
TRAINING_VERSION = 3
# These defaults for text were chosen at 10,000 words, on every second family of Google's questions.
COUNTING: dict[str, dict[str, object]] = {
    "spectral": {"window": 5, "weighting": "even"},
    "l2": {"window": 5, "weighting": "even"},
    "sgns": {"window": 10, "weighting": "harmonic"},
    "glove": {"window": 10, "weighting": "harmonic"},
}
TEXT_SUBSAMPLE = 1e-4
ADAM_ON_TEXT = {"sgns": (0.02, 12), "glove": (0.005, 12)}  # the rate, and the passes
TUNED_BLOCKS = 79
# `embed` fits all cells among so many words, and only the non-zero cells of the others.
DENSE_WORDS = 10_000


class Schedule(TypedDict):
    """Keywords of `train`, with no default left open."""

    optimizer: OptimizerName | GradientTransformation
    learning_rate: float | None
    steps: int
    init_scale: float


def schedule(options: Descent, objective: Objective, size: int, tuned_for: str | None = None) -> Schedule:
    """The options, completed with the defaults of `train` or with those tuned for a method on text."""
    optimizer, rate, steps = options.optimizer, options.learning_rate, options.steps
    if tuned_for in ADAM_ON_TEXT and optimizer in (None, "adam"):
        tuned_rate, passes = ADAM_ON_TEXT[tuned_for]
        # A smaller table has fewer blocks, and needs more passes for as many updates.
        passes = max(passes, ceil_div(passes * TUNED_BLOCKS, ceil_div(size, default_block_rows(size))))
        optimizer, rate, steps = "adam", rate or tuned_rate, steps or passes
    optimizer = optimizer or default_optimizer(objective, size)
    if isinstance(optimizer, str) and optimizer not in RATELESS:
        rate = rate or default_rate(optimizer)
    steps = steps or default_steps(size, optimizer)
    return Schedule(
        optimizer=optimizer, learning_rate=rate, steps=steps, init_scale=options.init_scale or INIT_SCALE
    )


def weighted_objective(
    method: str, options: Losses, smoothing: float, biases: bool, tied: bool = False, is_text: bool = True
) -> SGNS | GloVe:
    if method == "glove":
        return GloVe(options.x_max or GloVe().x_max, options.power or GloVe().power, tied, biases)
    subsample = TEXT_SUBSAMPLE if options.subsample is None and is_text else options.subsample or None
    return SGNS(options.negatives or SGNS().negatives, subsample, smoothing, tied, biases)
