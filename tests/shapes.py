"""Checks the shapes in jaxsem's annotations on every call that the tests make.

A full type checker would refuse too much: the package takes NumPy arrays and lists where it names JAX arrays,
and answers a wrong type with a message of its own.
"""

import functools
import inspect

import jaxtyping
import numpy as np
from jaxtyping import AbstractArray


def _shape_only(annotation):
    is_array = inspect.isclass(annotation) and issubclass(annotation, AbstractArray)
    return jaxtyping.Shaped[np.ndarray, annotation.dim_str] if is_array else None


def checker(function):
    """Under `jaxtyped`, an axis of one name must have one size within a call."""
    signature = inspect.signature(function)
    expected = {name: _shape_only(hint) for name, hint in function.__annotations__.items()}

    def check(name, value):
        if expected.get(name) and hasattr(value, "shape"):
            assert isinstance(np.broadcast_to(0, value.shape), expected[name]), (name, value.shape)

    @functools.wraps(function)
    def checked(*arguments, **keywords):
        for name, value in signature.bind(*arguments, **keywords).arguments.items():
            check(name, value)
        check("return", result := function(*arguments, **keywords))
        return result

    return checked


def check_at_run_time(package):
    jaxtyping.install_import_hook(package, f"{__name__}.checker")
