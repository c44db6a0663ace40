"""Gives all commands their flat keywords and their check of JAX."""

from collections.abc import Callable
from functools import wraps

from ..core.options import Record, Result
from ..system.runtime import fixed_generator, require_working_jax
from .call import with_flat_options


def command(
    function: Callable[..., Result], gather: Callable[[Record], Record] = dict
) -> Callable[..., Result]:
    """Return `function` with flat keywords, and with the same draws under any of JAX's settings."""
    flat = with_flat_options(function, gather)

    @wraps(flat)
    def public(*arguments: object, **keywords: object) -> Result:
        require_working_jax()
        with fixed_generator():
            return flat(*arguments, **keywords)

    return public
