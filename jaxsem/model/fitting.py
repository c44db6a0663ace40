"""Maximum-likelihood fits of a model's parameters to counts."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.scipy.special import logsumexp, xlogy
from scipy import stats

from ..core.cooccurrence import SparseCooccurrence
from ..core.errors import one_of, require
from ..system.machine import require_memory
from . import MODELS
from .base import AttributeModel, log_pair_weights

MAX_STEPS = 2000
GRADIENT_TOLERANCE = 1e-10


@dataclass(frozen=True)
class ModelFit:
    """The result of `fit_model`.

    Attributes:
        model: the fitted model. An estimate may fall outside the range that its constructor accepts,
            as an asymmetry of 1.0002 does when the truth is 1.
        estimates: each parameter's values, by name.
        standard_errors: from the observed information. NaN if the counts do not determine the parameters.
        deviance: twice the log-likelihood ratio against a model with one parameter for each pair of words.
        p_value: of the deviance, by χ². It needs expected counts of about 5 or more in each cell.
    """

    model: AttributeModel
    estimates: dict[str, np.ndarray]
    standard_errors: dict[str, np.ndarray]
    deviance: float
    degrees_of_freedom: int
    p_value: float
    converged: bool


def _natural(free: dict[str, Array]) -> dict[str, Array]:
    """Unconstrained numbers as parameters for which every probability is positive."""
    links: dict[str, Any] = {"asymmetry": jnp.exp, "coupling": jnp.tanh}
    parameters = {name: links.get(name, jax.nn.sigmoid)(value) for name, value in free.items()}
    return {**parameters, "strengths": parameters["strengths"] / parameters.get("asymmetry", 1)}


def _square(parameters: dict[str, Any]) -> dict[str, Any]:
    """With the couplings, which are fitted as a triangle, laid out as a symmetric matrix."""
    if "coupling" not in parameters:
        return parameters
    d = len(parameters["strengths"])
    upper = (
        jnp.zeros((d, d), parameters["coupling"].dtype).at[np.triu_indices(d, 1)].set(parameters["coupling"])
    )
    return {**parameters, "coupling": upper + upper.T}


@partial(jax.jit, static_argnums=0)
def _maximise(kind: str, start: dict[str, Array], observed: Array, words: Array) -> Any:
    def divergence(parameters: dict[str, Array]) -> Array:
        logits = log_pair_weights(MODELS[kind](**_square(parameters)), words, words)
        return (xlogy(observed, observed) - observed * (logits - logsumexp(logits))).sum()

    def loss(free: dict[str, Array]) -> Array:
        return divergence(_natural(free))

    optimizer = optax.lbfgs()

    def step(carry: Any) -> Any:
        free, state, _, count = carry
        value, gradient = optax.value_and_grad_from_state(loss)(free, state=state)
        updates, state = optimizer.update(gradient, state, free, value=value, grad=gradient, value_fn=loss)
        return optax.apply_updates(free, updates), state, jnp.abs(ravel_pytree(gradient)[0]).max(), count + 1

    free, _, slope, _ = jax.lax.while_loop(
        lambda carry: (carry[2] > GRADIENT_TOLERANCE) & (carry[3] < MAX_STEPS),
        step,
        (start, optimizer.init(start), jnp.array(jnp.inf), 0),
    )
    best, unravel = ravel_pytree(_natural(free))
    gradient = jax.grad(lambda flat: divergence(unravel(flat)))
    hessian = jax.lax.map(lambda direction: jax.jvp(gradient, (best,), (direction,))[1], jnp.eye(len(best)))
    return unravel(best), loss(free), hessian, slope <= GRADIENT_TOLERANCE


def fit_model(counts: Any, attributes: Any, model: str = "binary") -> ModelFit:
    """Fit a model to symmetric counts of words whose attributes are known, in float64.

    The words need not fill the model's vocabulary: its probabilities are normalised over those given.
    Standard errors take the pairs to be independent draws, which overlapping windows of text are not.

    Args:
        counts: `Counts`, or a symmetric array. A pair adds to both (i,j) and (j,i), and counts once.
        attributes: a row for each word, of ±1, and 0 too for "ternary".
        model: "binary" fits strengths and asymmetries, "ternary" strengths and `neutral`, and
            "correlated" strengths and the matrix `coupling`.
    """
    kind = one_of("model", model, MODELS)
    attributes = np.asarray(attributes)
    require(attributes.ndim == 2, f"attributes must have shape (words, attributes); got {attributes.shape}.")
    size, d = attributes.shape
    require_memory(100 * size**2, f"A fit to {size:,} words", "Use fewer words.")
    cells = np.asarray(counts.matrix.toarray() if isinstance(counts, SparseCooccurrence) else counts, float)
    require(
        cells.shape == (size, size), f"Got attributes for {size} words, and counts of shape {cells.shape}."
    )
    require(
        np.isfinite(cells).all() and cells.min() >= 0 and cells.sum() > 0 and np.allclose(cells, cells.T),
        "Counts must be symmetric, finite, not negative, and not all zero.",
    )
    template = MODELS[kind](jnp.zeros(d))
    words = template.index(attributes)
    constant = np.flatnonzero((attributes == attributes[0]).all(0)) + 1
    require(not constant.size, f"Attribute {constant[:1].sum()} is the same for all words. Leave it out.")
    second = {"binary": "asymmetry", "ternary": "neutral", "correlated": "coupling"}[kind]
    start = {"strengths": np.zeros(d), second: np.zeros(d * (d - 1) // 2 if second == "coupling" else d)}
    pairs = cells.sum() / 2

    with jax.enable_x64(True):
        best, divergence, hessian, converged = _maximise(kind, start, cells / cells.sum(), words)
        information = pairs * np.asarray(hessian)
        curvatures = np.linalg.eigvalsh(information) if np.isfinite(information).all() else np.zeros(1)
        errors = np.full(len(information), np.nan)
        if curvatures[0] > 1e-12 * curvatures[-1]:
            errors = np.sqrt(np.diag(np.linalg.inv(information)))
        estimates, standard_errors = jax.device_get(
            (_square(best), _square(ravel_pytree(best)[1](jnp.asarray(errors))))
        )
    fitted = eqx.tree_at(
        lambda model: [getattr(model, name) for name in estimates],
        template,
        list(map(jnp.asarray, estimates.values())),
    )
    deviance = max(2 * pairs * float(divergence), 0.0)
    freedom = size * (size + 1) // 2 - 1 - len(errors)
    p_value = float(stats.chi2.sf(deviance, freedom))
    return ModelFit(fitted, estimates, standard_errors, deviance, freedom, p_value, bool(converged))
