"""A prior draws strengths. It is any function of a key and the number of attributes.

Draws are made in float32 whatever the precision, so that `--float64` studies the same models. The built-in
priors are modules, whose numbers may be traced. They are checked where they are not.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from jaxtyping import Array, Float

from ..core.arrays import Readable, is_traced
from ..core.parsing import listed, number, one_of
from ..errors import require
from .attribute import check_strengths

Prior = Callable[[Array, int], Array]
BELOW_ONE = np.nextafter(np.float32(1), np.float32(0))


class UniformPrior(Readable):
    """Draw each strength uniformly from [low, high). Call it with a key and the number of attributes.

    Args:
        low: The least strength.
        high: The bound above, at most 1.

    Examples:
        >>> import jax, jaxsem
        >>> strengths = jaxsem.UniformPrior(0.2, 0.4)(jax.random.key(0), 3)
        >>> [0.2 <= value < 0.4 for value in strengths.tolist()]
        [True, True, True]
    """

    low: float = 0.0
    high: float = 1.0

    def __check_init__(self) -> None:
        if not is_traced(self):
            require(
                0 <= self.low <= self.high <= 1 and self.low < 1,
                f"Strengths lie in [0, 1), so a uniform prior needs 0 ≤ low ≤ high ≤ 1 and low < 1; "
                f"got {self.low:g}, {self.high:g}.",
            )

    def __call__(self, key: Array, attributes: int) -> Float[Array, " attribute"]:
        """Draw the strengths of one realization."""
        low, high = (jnp.asarray(bound, jnp.float32) for bound in (self.low, self.high))
        return jnp.minimum(jax.random.uniform(key, (attributes,), jnp.float32, low, high), BELOW_ONE)

    def _quantile(self, shares: Array) -> Array:
        low, high = (jnp.asarray(bound, jnp.float32) for bound in (self.low, self.high))
        return jnp.minimum(low + (high - low) * shares, BELOW_ONE)

    def _as_record(self) -> str:
        return f"uniform:{float(self.low)!r},{float(self.high)!r}"


class NormalPrior(Readable):
    """Draw each strength from a normal distribution that is cut off outside [0, 1).

    Call it with a key and the number of attributes.

    Args:
        mean: The mean before the cut.
        sd: The standard deviation before the cut.

    Examples:
        >>> import jax, jaxsem
        >>> round(jaxsem.NormalPrior(0.5, 0.1)(jax.random.key(0), 1000).mean().item(), 1)
        0.5
    """

    mean: float
    sd: float

    def __check_init__(self) -> None:
        if not is_traced(self):
            check_strengths(np.float32(self.mean))
            require(0 <= self.sd <= 100, f"A normal prior's sd must be from 0 to 100; got {self.sd:g}.")

    def __call__(self, key: Array, attributes: int) -> Float[Array, " attribute"]:
        """Draw the strengths of one realization."""
        # The cuts are worked out in float64 wherever it is to be had, and rounded once.
        xp = jnp if is_traced(self) else np
        mean = xp.asarray(self.mean, float)
        sd = xp.asarray(self.sd, float)
        cuts = [(edge - mean) / xp.where(sd > 1e-30, sd, 1e-30) for edge in (0, 1)]
        mean, sd, low, high = (xp.float32(value) for value in (mean, sd, *cuts))
        standard = jax.random.truncated_normal(key, low, high, (attributes,), jnp.float32)
        return jnp.clip(mean + sd * standard, 0, BELOW_ONE)

    def _quantile(self, shares: Array) -> Array:
        mean = jnp.asarray(self.mean, jnp.float32)
        sd = jnp.asarray(self.sd, jnp.float32)
        low, high = (ndtr((edge - mean) / jnp.maximum(sd, 1e-30)) for edge in (0, 1))
        standard = ndtri(jnp.clip(low + (high - low) * shares, 1e-30, BELOW_ONE))
        return jnp.clip(mean + sd * standard, 0, BELOW_ONE)

    def _as_record(self) -> str:
        return f"normal:{float(self.mean)!r},{float(self.sd)!r}"


class FixedPrior(Readable):
    """Give every realization the same strengths. Call it with a key and the number of attributes.

    Args:
        values: One strength for all attributes, or one for each.

    Examples:
        >>> import jax, jaxsem
        >>> jaxsem.FixedPrior((0.5,))(jax.random.key(0), 3).tolist()
        [0.5, 0.5, 0.5]
    """

    values: tuple[float, ...]

    def __check_init__(self) -> None:
        if not is_traced(self):
            check_strengths(np.asarray(self.values, np.float32))

    def __call__(self, key: Array, attributes: int) -> Float[Array, " attribute"]:
        """Return the strengths of any realization."""
        require(
            len(self.values) in (1, attributes),
            f"Got {len(self.values)} strengths for {attributes} attributes. Give one, or one each.",
        )
        return jnp.broadcast_to(jnp.asarray(self.values, float), (attributes,))

    def _as_record(self) -> list[float]:
        return [float(value) for value in self.values]


BUILT_IN = (UniformPrior, NormalPrior, FixedPrior)


def as_prior(name: str, value: object) -> Prior:
    """Return a prior from "uniform:LOW,HIGH", "normal:MEAN,SD", fixed values, or a function."""
    if type(value) is FixedPrior:
        value = value.values
    if callable(value):
        return value
    if not (isinstance(value, str) and value.strip()[:1].isalpha()):
        return FixedPrior(listed(name, value, number, distinct=False))
    law, _, rest = value.partition(":")
    is_uniform = one_of(f"The prior in {name}", law, ("uniform", "normal")) == "uniform"
    parameters = listed(name, rest, number, distinct=False) if rest.strip() else ()
    require(len(parameters) == 2, f"Write {name} as uniform:LOW,HIGH or normal:MEAN,SD; got {value!r}.")
    return (UniformPrior if is_uniform else NormalPrior)(*parameters)
