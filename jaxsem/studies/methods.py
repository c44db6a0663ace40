"""The named ways to get vectors, and the defaults that suit each on text."""

from typing import Any

from ..core.arrays import ceil_div
from ..core.errors import one_of, positive, require, whole
from ..training.objectives import L2, SGNS, GloVe, Objective
from ..training.trainer import OPTIMIZERS, default_block_rows

TRAINED = ("l2", "sgns", "glove")
METHODS = ("spectral", *TRAINED)
# These defaults for text were chosen at 10,000 words, on every second family of Google's questions.
COUNTING = {
    "spectral": {"window": 5, "weighting": "even"},
    "l2": {"window": 5, "weighting": "even"},
    "sgns": {"window": 10, "weighting": "harmonic"},
    "glove": {"window": 10, "weighting": "harmonic"},
}
TEXT_SUBSAMPLE = 1e-4
ADAM_ON_TEXT = {"sgns": (0.02, 12), "glove": (0.005, 12)}  # the rate, and the passes
TUNED_BLOCKS = 79


def objective_for(
    method: str, is_text: bool, target: str, epsilon: float | None, bias: bool, **given: Any
) -> Objective:
    """`given` holds further fields of the objective, where None leaves the default."""
    fields = {name: value for name, value in given.items() if value is not None}
    if method == "sgns":
        subsample = fields.pop("subsample", TEXT_SUBSAMPLE if is_text else 0)
        return SGNS(subsample=subsample or None, biases=bias, **fields)
    require(set(fields) <= {"tied"}, f"{', '.join(set(fields) - {'tied'})} applies to sgns, not to {method}.")
    return L2(target=target, epsilon=epsilon, **fields) if method == "l2" else GloVe(biases=bias, **fields)


def training_options(optimizer: Any, learning_rate: Any, steps: Any, init_scale: Any) -> dict[str, Any]:
    """Those that were given, checked now rather than after counting."""
    if isinstance(optimizer, str):
        optimizer = one_of("optimizer", optimizer, OPTIMIZERS)
    elif optimizer is None and learning_rate is not None:
        optimizer = "adam"
    options = {
        "optimizer": optimizer,
        "learning_rate": None if learning_rate is None else positive("learning rate", learning_rate),
        "steps": None if steps is None else whole("steps", steps),
        "init_scale": None if init_scale is None else positive("init scale", init_scale),
    }
    return {name: value for name, value in options.items() if value is not None}


def text_training(method: str, size: int, given: dict[str, Any]) -> dict[str, Any]:
    """`given`, completed with the defaults that suit `method` on a corpus of `size` words."""
    if method == "l2" or given.get("optimizer", "adam") != "adam":
        return given
    rate, passes = ADAM_ON_TEXT[method]
    # A smaller table has fewer blocks, and needs more passes for as many updates.
    steps = max(passes, ceil_div(passes * TUNED_BLOCKS, ceil_div(size, default_block_rows(size))))
    return {"optimizer": "adam", "learning_rate": rate, "steps": steps} | given
