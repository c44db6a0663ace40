"""How near two embeddings are, up to the rotations that no objective can see. No V×V matrix is formed."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.arrays import Numbers, band_tolerance, floats, matmul
from ..core.spectrum import Spectrum
from ..errors import require

Vectors = Float[Array, "word dim"]


def nearest_optimum(spectrum: Spectrum, vectors: Vectors) -> Vectors:
    """The spectral embedding, with as many columns as `vectors`.

    Where that width cuts a band of equal eigenvalues, any subspace of the band is optimal. This takes the
    one nearest to `vectors`, so `spectrum` should hold the whole band.
    """
    dim, values = vectors.shape[1], spectrum.values
    in_band = jnp.abs(values - values[dim - 1]) <= band_tolerance(values.dtype) * jnp.abs(values).max()
    overlaps = jnp.where(in_band[:, None], matmul(spectrum.vectors.T, vectors), 0)
    directions = matmul(spectrum.vectors, jnp.linalg.svd(overlaps, full_matrices=False)[0])
    chosen = directions[:, jnp.maximum(jnp.arange(dim) - jnp.argmax(in_band), 0)]
    columns = jnp.where(in_band[:dim], chosen, spectrum.vectors[:, :dim])
    return columns * jnp.sqrt(jnp.maximum(values[None, :dim], 0))


def _alike(vectors: Numbers, reference: Numbers) -> tuple[Array, Array]:
    first, second = floats(vectors), floats(reference)
    shapes = f"got {first.shape} and {second.shape}"
    require(
        first.ndim == 2 and first.shape == second.shape,
        f"Give two arrays of one shape (words, dim); {shapes}.",
    )
    return first, second.astype(first.dtype)


def gram_error(vectors: Numbers, reference: Numbers) -> Array:
    """Measure how far the inner products of two sets of vectors differ. It works under `jit` and `vmap`.

    Args:
        vectors: The vectors W, with a row for each word.
        reference: The vectors W* to compare them with, of the same shape.

    Returns:
        ‖WWᵀ − W*W*ᵀ‖ / ‖W*W*ᵀ‖, in the Frobenius norm. No V×V matrix is formed.

    Examples:
        >>> import jaxsem
        >>> round(jaxsem.gram_error([[0, 2], [2, 0]], [[1, 0], [0, 1]]).item(), 3)
        3.0
    """
    # An orthonormal basis of both avoids cancellation.
    mine, theirs = jnp.split(jnp.linalg.qr(jnp.hstack(_alike(vectors, reference)), mode="r"), 2, axis=1)
    gram = matmul(theirs, theirs.T)
    return jnp.linalg.norm(matmul(mine, mine.T) - gram) / jnp.linalg.norm(gram)


def procrustes_error(vectors: Numbers, reference: Numbers) -> Array:
    """Measure how far two sets of vectors differ once one is turned. It works under `jit` and `vmap`.

    Args:
        vectors: The vectors W, with a row for each word.
        reference: The vectors W* to compare them with, of the same shape.

    Returns:
        The least ‖WR − W*‖ / ‖W*‖ over orthogonal matrices R. Unlike `align`, it fits no scale.

    Examples:
        >>> import jaxsem
        >>> round(jaxsem.procrustes_error([[0, 2], [2, 0]], [[1, 0], [0, 1]]).item(), 3)
        1.0
    """
    vectors, reference = _alike(vectors, reference)
    left, _, right = jnp.linalg.svd(matmul(vectors.T, reference))
    return jnp.linalg.norm(matmul(vectors, matmul(left, right)) - reference) / jnp.linalg.norm(reference)


def subspace_angles(vectors: Vectors, reference: Vectors) -> Float[Array, " dim"]:
    """Principal angles in radians, largest first, between the span of `reference`, whose columns are
    orthogonal, and as many leading directions of `vectors`. NaN past the rank of `reference`."""
    norms = jnp.linalg.norm(reference, axis=0)
    is_used = norms > 0
    basis = reference / jnp.where(is_used, norms, 1)[None]
    leading = jnp.where(is_used, jnp.linalg.svd(vectors, full_matrices=False)[0], 0)
    sines = jnp.linalg.svd(leading - matmul(basis, matmul(basis.T, leading)), compute_uv=False)
    return jnp.where(is_used, jnp.arcsin(jnp.minimum(sines, 1)), jnp.nan)


def proportionality(vectors: Vectors, context: Vectors) -> tuple[Array, Array]:
    """The λ that best gives C = λW, and ‖C − λW‖/‖C‖."""
    scale = (vectors * context).sum() / (vectors**2).sum()
    return scale, jnp.linalg.norm(context - scale * vectors) / jnp.linalg.norm(context)
