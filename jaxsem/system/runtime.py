"""What a study needs of JAX, whatever the user has set."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import JaxsemError, require

EXTRAS = {"cuda": "cuda12 or cuda13", "gpu": "cuda12 or cuda13", "tpu": "tpu"}
_is_forked_from_jax = False


def _note_fork() -> None:
    global _is_forked_from_jax
    # JAX has no public way to ask whether it has started.
    bridge = sys.modules.get("jax._src.xla_bridge")
    _is_forked_from_jax = bool(getattr(bridge, "_backends", None))


def watch_forks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_note_fork)


def require_working_jax() -> None:
    import jax

    require(
        not _is_forked_from_jax,
        "This process was forked after JAX started, so JAX would hang in it. Start workers with spawn, as in "
        'multiprocessing.get_context("spawn").Pool().',
    )
    # The CPU must not start yet, since the number of its devices may still be chosen.
    if (platforms := jax.config.values["jax_platforms"] or "cpu") != "cpu":
        try:
            jax.devices()
        except (RuntimeError, AssertionError) as error:
            extra = EXTRAS.get(platforms.split(",")[0])
            remedy = (
                f"Use a machine that has one, and jaxsem's extra {extra}." if extra else "Unset the variable."
            )
            raise JaxsemError(f"JAX found no device for JAX_PLATFORMS={platforms}. {remedy}") from error


@contextmanager
def fixed_generator() -> Iterator[None]:
    """A seed gives the same draws under any of JAX's settings. Lowering a program needs it too."""
    import jax

    with jax.default_prng_impl("threefry2x32"), jax.threefry_partitionable(True):
        yield
