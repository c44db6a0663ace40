"""Measures how alike two sets of vectors of the same words are, up to rotations, without a V×V matrix."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.arrays import Numbers, band_tolerance, floats, matmul
from ..core.types import Spectrum
from ..errors import require
from .components import principal_components

Vectors = Float[Array, "word dim"]
# Ridge penalties to choose from, in units of the mean eigenvalue.
PENALTIES = np.geomspace(1e-10, 1e6, 49)
BLOCK_CELLS = 2**23


def _left_singular_vectors(vectors: Vectors) -> Vectors:
    """Return the left singular vectors. CUDA batches an SVD only if both of its sides are short."""
    basis, triangle = jnp.linalg.qr(vectors)
    return matmul(basis, jnp.linalg.svd(triangle)[0])


def nearest_optimum(spectrum: Spectrum, vectors: Vectors) -> Vectors:
    """Return the spectral embedding, with as many columns as `vectors`.

    Where that width cuts a band of equal eigenvalues, any subspace of the band is optimal. This takes the
    one nearest to `vectors`, so `spectrum` should hold the whole band.
    """
    dim = vectors.shape[1]
    values = spectrum.values
    tolerance = band_tolerance(values.dtype) * jnp.abs(values).max()
    in_band = jnp.abs(values - values[dim - 1]) <= tolerance
    overlaps = jnp.where(in_band[:, None], matmul(spectrum.vectors.T, vectors), 0)
    directions = matmul(spectrum.vectors, _left_singular_vectors(overlaps))
    place_in_band = jnp.maximum(jnp.arange(dim) - jnp.argmax(in_band), 0)
    chosen = directions[:, place_in_band]
    columns = jnp.where(in_band[:dim], chosen, spectrum.vectors[:, :dim])
    return columns * jnp.sqrt(jnp.maximum(values[None, :dim], 0))


def _same_width(vectors: Numbers, reference: Numbers) -> tuple[Array, Array]:
    """Return both sets with one dtype and one width. The narrower is padded with zeros."""
    first = floats(vectors)
    second = floats(reference).astype(first.dtype)
    require(
        first.ndim == second.ndim == 2 and len(first) == len(second),
        f"Give two arrays of shape (words, dim) with the same words; got {first.shape} and {second.shape}.",
    )
    width = max(first.shape[1], second.shape[1])
    first = jnp.pad(first, ((0, 0), (0, width - first.shape[1])))
    second = jnp.pad(second, ((0, 0), (0, width - second.shape[1])))
    return first, second


def gram_error(vectors: Numbers, reference: Numbers) -> Array:
    """Measure how far the inner products of two sets of vectors differ. It works under `jit` and `vmap`.

    Args:
        vectors: The vectors W, with a row for each word.
        reference: The vectors W* to compare them with. If the widths differ, the narrower set is padded
            with zeros.

    Returns:
        ‖WWᵀ − W*W*ᵀ‖ / ‖W*W*ᵀ‖, in the Frobenius norm. No V×V matrix is formed.

    Examples:
        >>> import jaxsem
        >>> round(jaxsem.gram_error([[0, 2], [2, 0]], [[1, 0], [0, 1]]).item(), 3)
        3.0
    """
    # An orthonormal basis of both avoids cancellation.
    both = jnp.hstack(_same_width(vectors, reference))
    triangle = jnp.linalg.qr(both, mode="r")
    own_factor, reference_factor = jnp.split(triangle, 2, axis=1)
    gram = matmul(reference_factor, reference_factor.T)
    return jnp.linalg.norm(matmul(own_factor, own_factor.T) - gram) / jnp.linalg.norm(gram)


def procrustes_error(vectors: Numbers, reference: Numbers) -> Array:
    """Measure how far two sets of vectors differ once one is turned. It works under `jit` and `vmap`.

    Args:
        vectors: The vectors W, with a row for each word.
        reference: The vectors W* to compare them with. If the widths differ, the narrower set is padded
            with zeros.

    Returns:
        The least ‖WR − W*‖ / ‖W*‖ over orthogonal matrices R. Unlike `align`, it fits no scale.

    Examples:
        >>> import jaxsem
        >>> round(jaxsem.procrustes_error([[0, 2], [2, 0]], [[1, 0], [0, 1]]).item(), 3)
        1.0
    """
    vectors, reference = _same_width(vectors, reference)
    left, _, right = jnp.linalg.svd(matmul(vectors.T, reference))
    rotated = matmul(vectors, matmul(left, right))
    return jnp.linalg.norm(rotated - reference) / jnp.linalg.norm(reference)


def subspace_angles(vectors: Vectors, reference: Vectors) -> Float[Array, " dim"]:
    """Return the principal angles between `reference` and as many leading directions of `vectors`.

    The columns of `reference` must be orthogonal. The angles are in radians, largest first, and NaN past the
    rank of `reference`.
    """
    norms = jnp.linalg.norm(reference, axis=0)
    is_used = norms > 0
    basis = reference / jnp.where(is_used, norms, 1)[None]
    leading = jnp.where(is_used, _left_singular_vectors(vectors), 0)
    outside = leading - matmul(basis, matmul(basis.T, leading))
    sines = jnp.linalg.svd(jnp.linalg.qr(outside, mode="r"), compute_uv=False)
    return jnp.where(is_used, jnp.arcsin(jnp.minimum(sines, 1)), jnp.nan)


def proportionality(vectors: Vectors, context: Vectors) -> tuple[Array, Array]:
    """Return the λ that best gives C = λW, and ‖C − λW‖/‖C‖."""
    scale = (vectors * context).sum() / (vectors**2).sum()
    return scale, jnp.linalg.norm(context - scale * vectors) / jnp.linalg.norm(context)


def procrustes_and_cka(
    first: np.ndarray, second: np.ndarray, dims: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Procrustes error and the linear CKA of the first K columns, for each K in `dims`.

    The error is the least ‖s·XR − Y‖/‖Y‖ over rotations and reflections R and scales s, and is the same with
    X and Y swapped. Both must be centred, and the narrower is filled up with zeros.
    """
    first = first[:, : dims[-1]]
    second = second[:, : dims[-1]]
    products = first.T @ second, first.T @ first, second.T @ second
    errors = []
    alignments = []
    for dim in dims:
        cross, first_gram, second_gram = (product[:dim, :dim] for product in products)
        with np.errstate(invalid="ignore"):  # Columns that do not vary give NaN.
            matched = np.linalg.norm(cross, "nuc") ** 2 / (first_gram.trace() * second_gram.trace())
            errors.append(np.sqrt(np.maximum(1 - matched, 0)))
            alignments.append((cross**2).sum() / (np.linalg.norm(first_gram) * np.linalg.norm(second_gram)))
    return np.array(errors), np.array(alignments)


def explained_variance(target: np.ndarray, source: np.ndarray, dims: Sequence[int]) -> np.ndarray:
    """Return the share of the variance of `target`'s first K columns that all of `source` explains linearly.

    Each word is predicted by a ridge regression on all other words, which has a closed form. The penalty is
    chosen once, by generalised cross-validation. Without any relation, the share is 0 or just below.
    Both sets of vectors must be centred.
    """
    principal = principal_components(source)
    size = len(source)
    basis = principal.whitened(principal.rank) / size**0.5
    eigenvalues = principal.eigenvalues[: principal.rank]
    loadings = basis.T @ target
    component_squares = (loadings**2).sum(1)
    dropped = 1 / (1 + eigenvalues / (PENALTIES[:, None] * eigenvalues.mean()))
    errors = max((target**2).sum() - component_squares.sum(), 0) + dropped**2 @ component_squares
    freedom = size - 1 - len(component_squares) + dropped.sum(1)
    best_penalty = np.argmin(errors / freedom**2)
    kept = 1 - dropped[best_penalty]
    leverage = 1 / size + basis**2 @ kept
    target = target[:, : dims[-1]]
    fitted = basis @ (kept[:, None] * loadings[:, : dims[-1]])
    residuals = (target - fitted) / (1 - leverage[:, None])
    with np.errstate(invalid="ignore"):
        shares = 1 - (residuals**2).sum(0).cumsum() / (target**2).sum(0).cumsum()
    return shares[np.minimum(dims, len(shares)) - 1]


def neighbours(units: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of each unit vector's `count` nearest others by cosine, nearest first."""
    blocks = []
    block = max(BLOCK_CELLS // len(units), 1)
    for start in range(0, len(units), block):
        distances = -units[start : start + block] @ units.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest = np.argpartition(distances, count - 1)[:, :count]
        order = np.take_along_axis(distances, nearest, 1).argsort(1)
        blocks.append(np.take_along_axis(nearest, order, 1))
    return np.concatenate(blocks)
