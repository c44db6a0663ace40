"""Defines the named ways to get vectors, and the defaults that suit each on text."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypedDict

from optax import GradientTransformation

from ..core.arrays import ceil_div
from ..core.choices import OPTIMIZERS, RATELESS, OptimizerName, check_takes_rate
from ..core.options import UnusedOptions
from ..core.parsing import Count, NotNegative, Positive, one_of
from ..training.objective import Objective
from ..training.objectives import L2, QWEM, SGNS, GloVe, Softmax
from ..training.optimizers import require_optimizer
from ..training.trainer import (
    INIT_SCALE,
    WHOLE_STEPS,
    WHOLE_TABLE_WORDS,
    default_block_rows,
    default_optimizer,
    default_rate,
    default_steps,
)

# Results record this, so that a folder never mixes two ways to train. Raise it whenever fits change.
TRAINING_VERSION = 5
# These defaults for text were chosen at 10,000 words, on every second family of Google's questions.
COUNTING: dict[str, dict[str, object]] = {
    "spectral": {"window": 5, "weighting": "even"},
    "l2": {"window": 5, "weighting": "even"},
    "sgns": {"window": 10, "weighting": "harmonic"},
    "softmax": {"window": 10, "weighting": "harmonic"},
    "qwem": {"window": 10, "weighting": "harmonic"},
    "glove": {"window": 10, "weighting": "harmonic"},
}
TEXT_SUBSAMPLE = 1e-4
# The rate, and the passes. softmax takes those of sgns.
ADAM_ON_TEXT = {"sgns": (0.02, 12), "softmax": (0.02, 12), "qwem": (0.02, 12), "glove": (0.005, 12)}
# These have separate context vectors and biases by default.
WITH_CONTEXTS = ("sgns", "softmax", "glove")
TUNED_BLOCKS = 79
# `embed` fits all cells among so many words, and only the non-zero cells of the others.
DENSE_WORDS = 10_000


class Schedule(TypedDict):
    """Holds keywords of `train`, with no default left open."""

    optimizer: OptimizerName | GradientTransformation
    learning_rate: float | None
    steps: int
    init_scale: float
    batch: int | None


class Budget(NamedTuple):
    """A fit takes up to `most` steps. From the step `stop_from` on, it ends once it matches its optimum."""

    most: int
    stop_from: int | None = None


def budgets_of(
    objectives: list[Objective], schedules: list[Schedule], size: int, is_text: bool, steps: int | None
) -> list[Budget]:
    """Return the steps for each fit of a comparison. Those that do not run to the tolerance share a limit."""

    def to_tolerance(objective: Objective, schedule: Schedule) -> Budget | None:
        if steps or schedule["batch"] or schedule["optimizer"] not in RATELESS:
            return None
        if isinstance(objective, L2) and size > WHOLE_TABLE_WORDS:
            # A step on a large table is costly, and in float32 the vectors never come to rest.
            return Budget(WHOLE_STEPS, stop_from=0)
        if isinstance(objective, SGNS | Softmax | GloVe) and not is_text:
            # Spare dimensions die away slowly beside a weak attribute.
            return Budget(10 * WHOLE_STEPS, stop_from=WHOLE_STEPS)
        return None

    budgets = list(map(to_tolerance, objectives, schedules))
    others = [schedule["steps"] for schedule, budget in zip(schedules, budgets, strict=True) if not budget]
    return [budget or Budget(max(others)) for budget in budgets]


def _optimizer(name: str, value: object) -> object:
    if isinstance(value, str):
        return one_of(name, value, OPTIMIZERS)
    require_optimizer(value)
    return value


@dataclass(frozen=True)
class TrainingOptions:
    """Says how vectors are trained.

    Args:
        optimizer: The optimiser: one of lbfgs, adam, sgd, adamw, nadam, radam, amsgrad, adagrad, rmsprop,
            lion and cg. Default: adam with a learning rate, else one that suits the method and size. In
            Python, it may be any Optax optimiser.
        learning_rate: The learning rate. It decays along a cosine, except for sgd. Default: one that suits
            the optimiser.
        steps: The most passes over all word pairs, or the number of batches. Default: a number that suits the
            size.
        batch: Train on so many drawn pairs a step, as word2vec does. Default: all pairs, with no draws.
        init_scale: The standard deviation of a random start's coordinates. Default: 0.1.
        bias: Whether sgns, softmax and glove give each word and context a bias.
        negatives: How many negative samples sgns takes for each pair. Default: 5.
        subsample: sgns, softmax and qwem thin out words whose probability is above this threshold, as
            word2vec does. 0 turns that off. Default: 1e-4 on text.
        x_max: The count from which glove gives a pair its full weight. Default: 100.
        power: glove weights a pair by its count to this power. Default: 0.75.
    """

    optimizer: Annotated[OptimizerName | GradientTransformation | None, _optimizer] = None
    learning_rate: Positive | None = None
    steps: Count | None = None
    batch: Count | None = None
    init_scale: Positive | None = None
    bias: bool = True
    negatives: Positive | None = None
    subsample: NotNegative | None = None
    x_max: Positive | None = None
    power: Positive | None = None

    def unused_options(self, method: str) -> UnusedOptions:
        owners = {
            "negatives": "sgns",
            "subsample": "sgns, softmax and qwem",
            "x_max": "glove",
            "power": "glove",
        }
        unused = {
            name: f"here: it applies to {owner}" for name, owner in owners.items() if method not in owner
        }
        if self.optimizer == "cg":
            unused["batch"] = "on cg, which only multiplies by the target"
        if self.optimizer in RATELESS:
            unused["learning_rate"] = f"on {self.optimizer}, which finds its own step size"
        elif self.learning_rate and self.optimizer:
            check_takes_rate(self.optimizer)
        return unused | ({} if method in WITH_CONTEXTS else {"bias": f"on the method {method}"})

    def schedule(self, objective: Objective, size: int, tuned_for: str | None = None) -> Schedule:
        """Return the schedule, completed with the defaults of `train` or those tuned for a method on text."""
        optimizer = self.optimizer or ("adam" if self.learning_rate else None)
        steps = self.steps
        batch = self.batch
        rate = None if optimizer in RATELESS else self.learning_rate
        if tuned_for in ADAM_ON_TEXT and not batch and optimizer in (None, "adam"):
            tuned_rate, passes = ADAM_ON_TEXT[tuned_for]
            # A smaller table has fewer blocks, and needs more passes for as many updates.
            blocks = ceil_div(size, default_block_rows(size))
            passes = max(passes, ceil_div(passes * TUNED_BLOCKS, blocks))
            optimizer = "adam"
            rate = rate or tuned_rate
            steps = steps or passes
        optimizer = optimizer or default_optimizer(objective, size, batch)
        if isinstance(optimizer, str) and optimizer not in RATELESS:
            rate = rate or default_rate(optimizer)
        steps = steps or default_steps(size, optimizer, batch)
        scale = self.init_scale or INIT_SCALE
        return Schedule(optimizer=optimizer, learning_rate=rate, steps=steps, init_scale=scale, batch=batch)

    def objective(self, method: str, smoothing: float, is_text: bool, tied: bool | None = None) -> Objective:
        tied = method == "qwem" if tied is None else tied
        if method == "glove":
            return GloVe(self.x_max or GloVe().x_max, self.power or GloVe().power, tied, self.bias)
        subsample = TEXT_SUBSAMPLE if self.subsample is None and is_text else self.subsample or None
        if method == "qwem":
            return QWEM(subsample, tied)
        if method == "softmax":
            return Softmax(subsample, tied, self.bias)
        return SGNS(self.negatives or SGNS().negatives, subsample, smoothing, tied, self.bias)
