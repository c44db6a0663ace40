"""Checks the shapes in jaxsem's annotations on every call that the tests make.

A full type checker would refuse too much: the package takes NumPy arrays and lists where it names JAX arrays,
and answers a wrong type with a message of its own.
"""

import functools
import inspect

import jaxtyping
import numpy as np
from jaxtyping import AbstractArray, jaxtyped


def _shape_only(annotation):
    is_array = inspect.isclass(annotation) and issubclass(annotation, AbstractArray)
    return jaxtyping.Shaped[np.ndarray, annotation.dim_str] if is_array else None


def _checked(function):
    hints = {} if inspect.isclass(function) else getattr(function, "__annotations__", {})
    expected = {name: shape for name, hint in hints.items() if (shape := _shape_only(hint))}
    if not expected:
        return function
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*arguments, **keywords):
        # The call comes first, so that the package's own refusals are the ones that tests see.
        result = function(*arguments, **keywords)
        values = signature.bind(*arguments, **keywords).arguments | {"return": result}
        # Within the context, all axes of one name must have one size.
        with jaxtyped("context"):
            for name, shape in expected.items():
                if hasattr(value := values.get(name), "shape"):
                    assert isinstance(np.broadcast_to(0, value.shape), shape), (name, value.shape, shape)
        return result

    return checked


def check_at_run_time(package):
    """jaxtyping's hook puts `jaxtyping.jaxtyped(...)` on every function of the package as it is imported."""
    jaxtyping.jaxtyped = lambda typechecker: _checked
    jaxtyping.install_import_hook(package, None)
