"""Gives the formulas of Korchinski et al. (2025) for the spectra of their model, with and without noise."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ..core.arrays import Numbers, floats, floats_alike
from ..errors import JaxsemError
from ..models import modes
from ..models.base import Model, shortcut

# How far the expansion for weak signals may be from the exact eigenpairs.
MOST_ERROR = 0.05


def _columns(first: tuple[Array, Array], second: tuple[Array, Array]) -> Array:
    return jnp.stack([jnp.stack(first, -1), jnp.stack(second, -1)], -1)


def factor_eigensystem(
    strength: Numbers, asymmetry: Numbers = 1.0
) -> tuple[Float[Array, "... 2"], Float[Array, "... 2 2"]]:
    r"""The exact eigenpairs of one binary attribute's 2×2 factor (Eqs. 17 and 18).

    $$\lambda_\pm = 1 + \frac{s(1 + q^2)}{2} \pm \sqrt{\frac{s^2 (1 - q^2)^2}{4} + (1 - qs)^2}$$

    Args:
        strength: The attribute's strength s.
        asymmetry: Its asymmetry q.

    Returns:
        The eigenvalues (λ₊, λ₋), and a matrix with their unit eigenvectors as columns.

    Examples:
        >>> from jaxsem import theory
        >>> values, vectors = theory.factor_eigensystem(0.25)
        >>> values.tolist()
        [2.0, 0.5]
    """
    s, q = floats_alike(strength, asymmetry)
    half_gap = s * (1 - q**2) / 2
    mixed = 1 - q * s
    larger = 1 + s * (1 + q**2) / 2 + jnp.hypot(half_gap, mixed)
    # The determinant gives λ₋ without the cancellation that Eq. 17 suffers at small s.
    values = jnp.stack([larger, s * (1 + q) ** 2 / larger], -1)
    angle = jnp.arctan2(mixed, half_gap) / 2
    return values, _columns((jnp.cos(angle), jnp.sin(angle)), (jnp.sin(angle), -jnp.cos(angle)))


def weak_signal_eigensystem(
    strength: Numbers, asymmetry: Numbers = 1.0
) -> tuple[Float[Array, "... 2"], Float[Array, "... 2 2"]]:
    r"""`factor_eigensystem` to first order in s (Eqs. 9 and 10).

    $$\lambda_+ \approx 2 + \frac{s (1 - q)^2}{2}, \qquad \lambda_- \approx \frac{s (1 + q)^2}{2}$$

    The eigenvectors tilt by s(1 − q²)/4. The paper prints this with the opposite sign. A signal that is not
    weak gets NaN: one for which an eigenvalue is off by more than 5%, or an entry of a vector by 0.05.

    Args:
        strength: The attribute's strength s.
        asymmetry: Its asymmetry q.

    Returns:
        The eigenvalues (λ₊, λ₋), and a matrix with their eigenvectors as columns.

    Examples:
        >>> from jaxsem import theory
        >>> values, vectors = theory.weak_signal_eigensystem(0.125, asymmetry=0.5)
        >>> values.tolist()
        [2.015625, 0.140625]
    """
    s, q = floats_alike(strength, asymmetry)
    tilt = s * (1 - q**2) / 4
    values = jnp.stack([2 + s * (1 - q) ** 2 / 2, s * (1 + q) ** 2 / 2], -1)
    vectors = _columns((1 + tilt, 1 - tilt), (1 - tilt, -1 - tilt)) / 2**0.5
    true_values, true_vectors = factor_eigensystem(s, q)
    is_weak = (jnp.abs(values - true_values) <= MOST_ERROR * jnp.abs(true_values)).all(-1)
    is_weak &= (jnp.abs(vectors - true_vectors) <= MOST_ERROR).all((-2, -1))
    return jnp.where(is_weak[..., None], values, jnp.nan), jnp.where(
        is_weak[..., None, None], vectors, jnp.nan
    )


class RatioModes(NamedTuple):
    """The eigenvalues of M, each labelled by the attributes in its mode. `ratio_modes` returns it.

    Attributes:
        values: Each mode's eigenvalue, which is the product of one eigenvalue from each factor.
        attributes: Which eigenvalue of each factor the mode takes. 0 is the factor's largest, so any other
            number marks an attribute that the mode involves.
        band: How many attributes the mode involves.

    Examples:
        >>> import jaxsem
        >>> modes = jaxsem.theory.ratio_modes(jaxsem.BinaryModel([0.5, 0.25]))
        >>> modes.attributes.tolist(), modes.band.tolist()
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 2])
    """

    values: Float[Array, " mode"]
    attributes: Int[Array, "mode attribute"]
    band: Int[Array, " mode"]


def ratio_modes(model: Model) -> RatioModes:
    r"""All eigenvalues of M (Eq. 8). They are not sorted, so they have gradients at equal strengths too.

    $$\lambda_{m_1 \dots m_d} = \prod_k \lambda^{(k)}_{m_k}$$

    Args:
        model: A model whose M is a Kronecker product.

    Returns:
        The `RatioModes`, in Kronecker order.

    Examples:
        >>> import jaxsem
        >>> modes = jaxsem.theory.ratio_modes(jaxsem.BinaryModel([0.5, 0.25]))
        >>> [round(value, 3) for value in modes.values.tolist()]
        [4.0, 1.0, 2.0, 0.5]
    """
    factors = shortcut(model, Model.factors)
    if factors is None:
        raise JaxsemError(
            f"The ratio of {type(model).__name__} is no Kronecker product. Use jaxsem.eigenpairs."
        )
    attributes = modes.digits(jnp.arange(model.size), [len(factor) for factor in factors])
    values = modes.kronecker(modes.factor_eigensystems(factors)[0])
    return RatioModes(values, attributes, (attributes > 0).sum(-1))


def noise_edge(noise: Numbers, size: Numbers) -> Array:
    r"""The largest eigenvalue that symmetric noise has by itself (§7).

    $$2 \sigma \sqrt{V}$$

    Args:
        noise: The standard deviation σ of each entry.
        size: The number of words, V.

    Returns:
        The edge of the noise's spectrum.

    Examples:
        >>> from jaxsem import theory
        >>> theory.noise_edge(0.5, size=256).item()
        16.0
    """
    noise, size = floats_alike(noise, size)
    return jnp.where(noise >= 0, 2 * noise * jnp.sqrt(size), jnp.nan)


def weyl_bound(perturbation: Float[Array, "word word"]) -> Array:
    r"""How far a perturbation Δ can move any eigenvalue (§7).

    $$|\lambda_k(T + \Delta) - \lambda_k(T)| \le \lVert \Delta \rVert_2$$

    Args:
        perturbation: The symmetric matrix Δ.

    Returns:
        Its spectral norm ‖Δ‖₂, or NaN if it is not symmetric.

    Examples:
        >>> from jaxsem import theory
        >>> theory.weyl_bound([[1.0, 0.0], [0.0, -3.0]]).item()
        3.0
    """
    matrix = floats(perturbation)
    # Δ is often a small difference of large matrices, and keeps their round-off.
    is_symmetric = jnp.abs(matrix - matrix.T).max() <= 1e-3 * jnp.abs(matrix).max()
    return jnp.where(is_symmetric, jnp.abs(modes.small_eigh(matrix)[0]).max(), jnp.nan)


def breakdown_dimension(noise: Numbers, attributes: Numbers) -> Array:
    r"""The scale of the dimension K at which noise breaks the analogies (appendix A4).

    $$K \propto \frac{2^{d/2}}{\sigma}$$

    It is only a scale. `predicted_accuracy` gives the whole curve.

    Args:
        noise: The standard deviation σ of the noise on log M.
        attributes: The number of attributes, d.

    Returns:
        That scale.

    Examples:
        >>> from jaxsem import theory
        >>> round(theory.breakdown_dimension(0.5, attributes=8).item())
        32
    """
    noise, attributes = floats_alike(noise, attributes)
    return jnp.where(noise >= 0, 2 ** (attributes / 2) / noise, jnp.nan)


def marchenko_pastur_edges(attributes: Numbers, kept: Numbers) -> tuple[Array, Array]:
    r"""The range of the eigenvalues of the attributes' covariance, among m words kept at random (§8).

    $$\left(1 \mp \sqrt{d/m}\right)^2$$

    Args:
        attributes: The number of attributes, d.
        kept: The number of words that are kept, m.

    Returns:
        The lower and the upper edge. With fewer words than attributes, the lower one is 0.

    Examples:
        >>> from jaxsem import theory
        >>> [edge.item() for edge in theory.marchenko_pastur_edges(8, kept=32)]
        [0.25, 2.25]
    """
    attributes, kept = floats_alike(attributes, kept)
    root = jnp.sqrt(attributes / kept)
    return jnp.maximum(1 - root, 0) ** 2, (1 + root) ** 2
