"""Finds the cores and the memory of the host and its devices, and runs work in threads."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import psutil

from ..errors import require

if TYPE_CHECKING:
    import jax

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 8
# Options of NFS and Lustre.
LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=flock", "localflock"}
OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def _cgroup_limits(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in these files, for each control group around this process that sets them.

    Containers and Slurm set limits so. Version 2 of cgroups has one tree, and version 1 one for each
    controller.
    """
    with suppress(OSError):
        for line in OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                # Where there is no limit, a file is missing or says "max".
                with suppress(OSError, ValueError):
                    texts = [(GROUPS / controllers / folder / name).read_text() for name in files]
                    yield [int(word) for word in " ".join(texts).split()]


def usable_cores() -> int:
    """Return the number of cores that this process may run on, or fewer if a quota limits its time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [
        *_cgroup_limits("cpu", "cpu.max"),
        *_cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in parallel and in order. It reads only a little ahead, so that memory stays bounded."""
    workers = min(usable_cores(), MAX_THREADS)
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def one_ahead(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[tuple[Item, Callable[[], Result]], None, None]:
    """Apply `function` to the items in turn, in a thread that goes on to the next while the caller has one.

    Each item comes with a function that waits for its result, or raises its error. JAX's own dispatch would
    not do, since a GPU's loops and solvers hold the thread that calls them.
    """
    pool = ThreadPoolExecutor(1)
    started: deque[tuple[Item, Callable[[], Result]]] = deque()
    try:
        for item in items:
            started.append((item, pool.submit(function, item).result))
            if len(started) > 1:
                yield started.popleft()
        yield from started
    finally:
        # After Ctrl-C, the caller saves its work before Python waits for the thread.
        pool.shutdown(wait=False, cancel_futures=True)


def host_memory() -> int:
    """Return the bytes of memory, or the limit that a container or a Slurm job sets on this process."""
    limits = [*_cgroup_limits("memory", "memory.max"), *_cgroup_limits("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def device_memory(device: "jax.Device | None" = None) -> int:
    """Return the memory of a device, by default the first. CPU devices share the host's."""
    import jax

    device = device or jax.local_devices()[0]
    statistics = device.memory_stats() or {}
    return statistics.get("bytes_limit") or host_memory()


def require_memory(needed: float, what: str, remedy: str, available: float | None = None) -> None:
    available = host_memory() if available is None else available
    sizes = f"about {needed / 1e9:,.1f} GB of memory, and there is {available / 1e9:,.1f} GB"
    require(needed <= available, f"{what} needs {sizes}. {remedy}")


def has_local_locks(path: Path) -> bool:
    """Return whether `path` is on a shared mount whose locks succeed, but exclude no other host."""
    partitions = psutil.disk_partitions(all=True)
    mounts = [mount for mount in partitions if path.resolve().is_relative_to(mount.mountpoint)]
    # Of several mounts on one folder, the last hides the others.
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return innermost is not None and not LOCAL_LOCKS.isdisjoint(innermost.opts.split(","))


def describe_devices() -> str:
    import jax

    devices = jax.devices()
    hosts = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"{len(devices)} × {devices[0].device_kind}{hosts}"
