"""Why, and from which dimension on, king − man + woman ≈ queen.

The names in `__all__` are the public interface. All submodules but `theory` are private.
"""

import lazy_loader

from .system import runtime as _runtime

_runtime.watch_forks()

# The stub beside this file lists the names. Each is imported on first use, so that `jaxsem --help` and
# `jaxsem count` do not wait for JAX.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _load(name)
