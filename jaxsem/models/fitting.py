"""Fit a model's parameters to counts, by maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.scipy.special import logsumexp, xlogy
from scipy import sparse, special, stats

from ..core.arrays import Numbers
from ..core.cooccurrence import Cooccurrence
from ..core.parsing import one_of
from ..errors import JaxsemError, require, warn
from ..system.machine import device_memory, require_memory
from . import MODELS
from .attribute import AttributeModel
from .base import log_pair_weights

MAX_STEPS = 2000
GRADIENT_TOLERANCE = 1e-10
# An asymmetry this near to 1 is 1, as far as the search can tell.
ROUND_OFF = 1e-7
# How far, in standard deviations, the deviance may lie above its χ² law. A test at 5% then rejects 7%.
MOST_EXCESS = 0.2
# The fit to a family of analogies needs so many pairs, has so many parameters, and takes so many sweeps.
LEAST_PAIRS = 3
FAMILY_PARAMETERS = 4
SWEEPS = 200
Search = tuple[Array, optax.OptState, Array, Array | int]


@dataclass(frozen=True)
class ModelFit:
    """This holds a model that was fitted to counts, with its errors. `fit_model` returns it.

    Attributes:
        model: The fitted model. An estimate may fall outside the range that its constructor accepts. A
            strength below 0 means that like words repel.
        estimates: Each parameter's values, by name.
        standard_errors: Their standard errors, from the observed information. They are NaN for text, and
            if the counts do not determine the parameters.
        deviance: Twice the log-likelihood ratio against a model with one parameter for each pair of words.
        degrees_of_freedom: Those of the deviance.
        p_value: The χ² test of the deviance. It is NaN wherever the standard errors are, and where cells
            expect too few counts for that test.
        converged: Whether the search for the maximum ended within its tolerance.
        on_boundary: Whether the likelihood is greatest where some pair has the probability 0. The estimates
            then approach that edge, and have no standard errors.
        turned: For each attribute, whether its +1 and −1 were swapped, as the binary model needs if +1 is the
            more frequent value. The model and the estimates are for the swapped values.

    Examples:
        >>> import jaxsem
        >>> fit = jaxsem.fit_model([[300, 100], [100, 300]], attributes=[[1], [-1]])
        >>> round(fit.model.strengths.item(), 3), fit.on_boundary
        (0.5, False)
    """

    model: AttributeModel
    estimates: dict[str, np.ndarray]
    standard_errors: dict[str, np.ndarray]
    deviance: float
    degrees_of_freedom: int
    p_value: float
    converged: bool
    on_boundary: bool
    turned: np.ndarray


@partial(jax.jit, static_argnums=(0, 1))
def _maximise(name: str, d: int, observed: Array, words: Array) -> tuple[Array, ...]:
    """Return the best free numbers, the probabilities, gradient and Hessian there, and a flag of success."""
    kind = MODELS[name]

    def log_joint(free: Array) -> Array:
        logits = log_pair_weights(kind.model(*kind.from_free(d, free)), words, words)
        return logits - logsumexp(logits)

    def loss(free: Array) -> Array:
        return (xlogy(observed, observed) - observed * log_joint(free)).sum()

    optimizer = optax.lbfgs()

    def step(carry: Search) -> Search:
        free, state, _, count = carry
        value, gradient = optax.value_and_grad_from_state(loss)(free, state=state)
        updates, state = optimizer.update(gradient, state, free, value=value, grad=gradient, value_fn=loss)
        return free + updates, state, jnp.abs(gradient).max(), count + 1

    start = jnp.zeros(kind.free_count(d))
    # Optax adds its 32-bit count to 64-bit indices, which strict dtypes refuse.
    state = optax.tree.set(optimizer.init(start), count=jnp.zeros((), int))
    first: Search = start, state, jnp.array(jnp.inf), 0
    best, _, slope, _ = jax.lax.while_loop(
        lambda carry: (carry[2] > GRADIENT_TOLERANCE) & (carry[3] < MAX_STEPS), step, first
    )
    gradient, curvature = jax.linearize(jax.grad(loss), best)
    hessian = jax.lax.map(curvature, jnp.eye(len(best)))
    return best, jnp.exp(log_joint(best)), gradient, hessian, slope <= GRADIENT_TOLERANCE


@partial(jax.jit, static_argnums=(0, 1))
def _parameters(name: str, d: int, free: Array, spread: Array) -> tuple[tuple[Array, ...], list[Array]]:
    """Return the parameters, and their standard errors if `free` has the covariance spread·spreadᵀ."""
    values, change = jax.linearize(partial(MODELS[name].from_free, d), free)
    return values, [jnp.linalg.norm(part, axis=0) for part in jax.vmap(change)(spread.T)]


def _cells_of(counts: object, words: Sequence[str]) -> sparse.csr_array:
    """Return the counts among these words. Another letter case stands in for an uncounted spelling."""
    vocabulary = getattr(counts, "words", None)
    matrix = getattr(counts, "matrix", None)
    if vocabulary is None or matrix is None:
        raise JaxsemError("Words by name need Counts, which know their words.")
    require(not isinstance(words, str), "Give the words as a list, not as one string.")
    places = {word.lower(): place for place, word in reversed(list(enumerate(vocabulary)))}
    places |= {word: place for place, word in enumerate(vocabulary)}
    chosen = [places.get(word, places.get(str(word).lower())) for word in words]
    for word, place in zip(words, chosen, strict=True):
        require(place is not None, f"{word!r} is not in the vocabulary.")
        require(chosen.count(place) == 1, f"The word {word!r} appears twice. Keep one.")
    return matrix[chosen][:, chosen]


def fit_model(
    counts: Cooccurrence | Numbers,
    attributes: Numbers,
    model: str = "binary",
    *,
    words: Sequence[str] | None = None,
) -> ModelFit:
    """Fit a model to the counts of words whose attributes are known, by maximum likelihood in float64.

    The words need not fill the model's vocabulary, since its probabilities are normalised over those that are
    given. In the binary model, each attribute is turned so that its asymmetry is at most 1.

    Standard errors and the p-value need pairs that were drawn independently, as `draw_pairs` draws them. The
    pairs of a text are not, since windows overlap and a document repeats its words. So both are NaN for
    `Counts` that have words, and for a sparse matrix. A dense array is taken for independent draws.

    Args:
        counts: `Counts`, or a symmetric array in which a pair adds to both (i,j) and (j,i).
        attributes: A row for each word, with the values ±1, and 0 too for "ternary".
        model: "binary" fits strengths and asymmetries, "ternary" strengths and `neutral`, and "correlated"
            strengths and the matrix `coupling`.
        words: The words of `Counts` that the rows of `attributes` describe, by name. By default, all.

    Returns:
        A `ModelFit` with the estimates, their standard errors and the deviance.

    Examples:
        >>> import jaxsem
        >>> fit = jaxsem.fit_model([[300, 100], [100, 300]], attributes=[[1], [-1]])
        >>> {name: round(value.item(), 3) for name, value in fit.estimates.items()}
        {'strengths': 0.5, 'asymmetry': 1.0}
    """
    name = one_of("model", model, MODELS)
    kind = MODELS[name]
    attributes = np.asarray(attributes)
    require(attributes.ndim == 2, f"attributes must have shape (words, attributes); got {attributes.shape}.")
    size, d = attributes.shape
    require_memory(100 * size**2, f"A fit to {size:,} words", "Use fewer words.", device_memory())
    require(words is None or len(words) == size, f"Give one word for each of the {size} rows of attributes.")
    matrix = getattr(counts, "matrix", counts) if words is None else _cells_of(counts, words)
    cells = np.asarray(sparse.csr_array(matrix).toarray() if sparse.issparse(matrix) else matrix)
    require(cells.dtype.kind in "iuf", f"Expected Counts or an array of counts; got {type(counts).__name__}.")
    require(
        cells.shape == (size, size), f"Got attributes for {size} words, and counts of shape {cells.shape}."
    )
    require(
        np.isfinite(cells).all() and cells.min() >= 0 and cells.sum() > 0 and np.allclose(cells, cells.T),
        "Counts must be symmetric, finite, not negative, and not all zero.",
    )
    template = kind.model(jnp.zeros(d), jnp.asarray(kind.default))
    indices = template.index(attributes)
    constant = np.flatnonzero((attributes == attributes[0]).all(0)) + 1
    require(not constant.size, f"Attribute {constant[:1].sum()} is the same for all words. Leave it out.")

    is_text = _is_text(counts)
    fit = _fit(name, template, cells, indices, is_text)
    if (turned := fit.estimates.get("asymmetry", np.ones(d)) > 1 + ROUND_OFF).any():
        indices = template.index(np.where(turned, -attributes, attributes))
        fit = replace(_fit(name, template, cells, indices, is_text), turned=turned)
    if fit.on_boundary:
        warn("The fit lies on a boundary, where some pairs have probability 0, so it has no standard errors.")
    return fit


def _is_text(counts: object) -> bool:
    """Return whether the counts are of text. Drawn pairs are dense, and their words are only numbers."""
    words = getattr(counts, "words", ())
    return sparse.issparse(counts) or any(word != str(place) for place, word in enumerate(words))


def _p_value(deviance: float, freedom: int, joint: np.ndarray, pairs: float) -> float:
    """Return the deviance's p-value by the χ² law, or NaN where the counts are too few for it."""
    expected_table = pairs * joint * (2 - np.eye(len(joint)))
    expected = expected_table[np.triu_indices(len(joint))]
    # A cell that expects μ counts adds about 1 + 1/6μ to the deviance, where the law takes 1.
    excess = (1 / (6 * np.maximum(expected, 1e-100))).sum()
    holds = freedom > 0 and excess <= MOST_EXCESS * np.sqrt(2 * freedom)
    return float(stats.chi2.sf(deviance, freedom)) if holds else np.nan


def _fit(
    name: str, template: AttributeModel, cells: np.ndarray, indices: np.ndarray, is_text: bool
) -> ModelFit:
    size = len(cells)
    d = template.n_attributes
    pairs = cells.sum(dtype=float) / 2
    with jax.enable_x64(True):
        free, joint, gradient, hessian, converged = jax.device_get(
            _maximise(name, d, cells / (2 * pairs), indices)
        )
        curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian))
        is_curved = curvatures > 1e-12 * curvatures[-1]
        # At a maximum, Newton's step vanishes. On a slope that only levels out at infinity, it stays near 1.
        newton_step = (gradient @ axes)[is_curved] / curvatures[is_curved]
        on_boundary = bool(np.linalg.norm(newton_step) > 0.1 or np.abs(free).max() > 20)
        has_errors = is_curved.all() and not on_boundary and not is_text
        spread = axes / np.sqrt(pairs * curvatures) if has_errors else np.full_like(axes, np.nan)
        estimates, errors = (
            dict(zip(("strengths", MODELS[name].parameter), part, strict=True))
            for part in jax.device_get(_parameters(name, d, free, spread))
        )
    if (odds := estimates.get("asymmetry")) is not None:
        estimates["asymmetry"] = np.where(np.abs(odds - 1) <= ROUND_OFF, 1, odds)
    fitted = eqx.tree_at(
        lambda model: [getattr(model, name) for name in estimates],
        template,
        list(map(jnp.asarray, estimates.values())),
    )
    # A pair adds to two cells, which cancels the deviance's factor 2.
    deviance = max(float(special.kl_div(cells, 2 * pairs * joint).sum()), 0.0)
    freedom = size * (size + 1) // 2 - 1 - len(free)
    p_value = _p_value(deviance, freedom, joint, pairs) if has_errors else np.nan
    return ModelFit(
        fitted, estimates, errors, deviance, freedom, p_value, bool(converged), on_boundary, np.zeros(d, bool)
    )


class FamilyFit(NamedTuple):
    """This holds strengths as `FactorModel` defines them, and how far the counts are from the fit.

    Attributes:
        explained: the share of the deviance that the two factors remove, against one constant M for all.
    """

    side_strength: float
    pair_strength: float
    deviance: float
    explained: float


def degrees_of_freedom(pairs: int) -> int:
    return pairs * (2 * pairs + 1) - FAMILY_PARAMETERS


def _strength(like: float, unlike: float, levels: int) -> float:
    """Return the strength s, from the ratio (1 + s) : (1 − s/(levels − 1))."""
    return (like - unlike) / (unlike + like / (levels - 1))


def fit_family(observed: np.ndarray, independent: np.ndarray) -> FamilyFit:
    """Fit one family of analogies by maximum likelihood, with each word's frequency taken as it is.

    Its model is M = M_side ⊗ M_pair: a binary attribute for the side, and a category for the pair. M_side is
    any symmetric 2×2 table. M_pair has one value within a pair, and another between pairs.

    Args:
        observed: symmetric counts of the first words of all pairs, and then of their second words.
        independent: the counts that M = 1 would give.
    """
    size = len(observed) // 2
    side, pair = np.divmod(np.arange(2 * size), size)
    sides = side[:, None] + side
    is_same = (pair[:, None] == pair).astype(int)
    seen, expected = (
        np.bincount((2 * sides + is_same).ravel(), cells.ravel()).reshape(3, 2)
        for cells in (observed, independent)
    )
    by_pair = np.ones(2)
    with np.errstate(invalid="ignore"):  # Words that never meet give NaN.
        # Proportional fitting, unlike Newton's method, also reaches an optimum at which some cells are 0.
        for _ in range(SWEEPS):
            by_side = seen.sum(1) / (expected @ by_pair)
            by_pair = seen.sum(0) / (by_side @ expected)
        # A pair of words adds to two cells, which cancels the deviance's factor 2.
        deviance = special.kl_div(observed, independent * by_side[sides] * by_pair[is_same]).sum()
        at_most = special.kl_div(observed, independent * seen.sum() / expected.sum()).sum()
        return FamilyFit(
            _strength(np.sqrt(by_side[0] * by_side[2]), by_side[1], 2),
            _strength(by_pair[1], by_pair[0], size),
            deviance,
            1 - deviance / at_most,
        )
