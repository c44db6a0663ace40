"""Runs JAX on a working backend, with fixed draws, and with a cache of compiled programs."""

import logging
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from ..errors import JaxsemError, require, warn

EXTRAS = {"cuda": "cuda12 or cuda13", "gpu": "cuda12 or cuda13", "tpu": "tpu"}
MAX_BYTES = 500 * 10**6
# Even a program that compiles in this many seconds loads faster.
LEAST_SECONDS = 0.03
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
            remedy = "Unset the variable."
            if extra := EXTRAS.get(platforms.split(",")[0]):
                remedy = f"Use a machine that has one, and jaxsem's extra {extra}."
            raise JaxsemError(f"JAX found no device for JAX_PLATFORMS={platforms}. {remedy}") from error


@contextmanager
def fixed_generator() -> Iterator[None]:
    """Make a seed give the same draws under any of JAX's settings. Lowering a program needs it too."""
    import jax

    with jax.default_prng_impl("threefry2x32"), jax.threefry_partitionable(True):
        yield


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("JAXSEM_CACHE") or platformdirs.user_cache_dir("jaxsem")).expanduser()


@contextmanager
def _jax_settings(**settings: object) -> Iterator[None]:
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    def apply(values: dict[str, object]) -> None:
        for name, value in values.items():
            jax.config.update(name, value)
        reset_cache()

    before = {name: jax.config.values[name] for name in settings}
    apply(settings)
    try:
        yield
    finally:
        apply(before)


def compiling_afresh() -> AbstractContextManager[None]:
    return _jax_settings(jax_enable_compilation_cache=False)


def _cache_problem(folder: Path) -> str | None:
    """Make the cache's folder, and return why it cannot be used, or None if it can."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError as error:
        return f"it cannot be made ({error.strerror})"
    # Whoever can write an entry can run code as the user who loads it.
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        return "others have access to it"
    return None if os.access(folder, os.W_OK) else "it is not writable"


def _trim(folder: Path) -> None:
    """Drop the programs that were used longest ago. Given a limit, JAX would lock and scan at each write."""
    with suppress(OSError):  # Another job may be trimming too.
        size = 0
        for entry in sorted(folder.iterdir(), key=os.path.getatime, reverse=True):
            size += entry.stat().st_size
            if size > MAX_BYTES:
                entry.unlink()


@contextmanager
def _last_keys_read() -> Iterator[dict[int, str]]:
    """Keep the key of the entry that each thread read last, which JAX gives only in its debugging log."""
    keys: dict[int, str] = {}
    logger = logging.getLogger("jax._src.lru_cache")
    own_level = logger.level
    shown_from = logger.getEffectiveLevel()

    def note_key(record: logging.LogRecord) -> bool:
        if match := re.match(r"Cache hit for key: '(.+)'", record.getMessage()):
            keys[threading.get_ident()] = match[1]
        return record.levelno >= shown_from

    logger.addFilter(note_key)
    logger.setLevel(logging.DEBUG)
    try:
        yield keys
    finally:
        logger.setLevel(own_level)
        logger.removeFilter(note_key)


@contextmanager
def _dropping_corrupt_entries(folder: Path) -> Iterator[None]:
    """Delete each entry that JAX cannot read. JAX itself warns, compiles instead, and leaves the damage."""
    problems: list[str] = []
    show = warnings.showwarning

    def collect(message: Warning | str, *details: object, **more: object) -> None:
        if "persistent compilation cache" not in str(message):
            show(message, *details, **more)  # type: ignore[arg-type]
            return
        problems.append(str(message))
        # Other jobs share the cache, and their programs have the same names. So only this entry goes.
        if str(message).startswith("Error reading") and (key := keys.pop(threading.get_ident(), None)):
            with suppress(OSError):
                (folder / f"{key}-cache").unlink()

    try:
        with _last_keys_read() as keys, warnings.catch_warnings():
            warnings.filterwarnings("always", ".*persistent compilation cache")
            warnings.showwarning = collect
            yield
    finally:
        _trim(folder)
    if problems:
        warn(f"The cache in {folder} failed, which cost some time. No result is affected. {problems[0]}")


@contextmanager
def compiling_with_cache() -> Iterator[None]:
    """Keep compiled programs for later runs, unless the user has set JAX's cache up or turned it off."""
    import jax

    folder = cache_folder() / "compiled"
    values = jax.config.values
    if not values["jax_enable_compilation_cache"] or values["jax_compilation_cache_dir"]:
        yield
    elif problem := _cache_problem(folder):
        warn(
            f"Compiled programs are not kept in {folder}, since {problem}. "
            "Set JAXSEM_CACHE to another folder, or JAX_ENABLE_COMPILATION_CACHE to false."
        )
        yield
    else:
        settings = _jax_settings(
            jax_compilation_cache_dir=str(folder),
            jax_persistent_cache_min_compile_time_secs=LEAST_SECONDS,
            # XLA's own caches on a GPU would grow beside JAX's, with no bound.
            jax_persistent_cache_enable_xla_caches="none",
        )
        with settings, _dropping_corrupt_entries(folder):
            yield
