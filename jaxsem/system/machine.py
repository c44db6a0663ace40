"""What the host has to offer."""

import os
from pathlib import Path

import psutil

from ..core.errors import require


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def host_memory() -> int:
    """Bytes of memory, or the limit that a container or a Slurm job sets on this process."""
    limits = [psutil.virtual_memory().total]
    try:
        group = Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip().lstrip("/")
    except OSError:
        return limits[0]
    for folder in (Path(group), *Path(group).parents):
        try:
            limits.append(int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()))
        except (OSError, ValueError):
            continue
    return min(limits)


def require_memory(needed: float, what: str, remedy: str, available: float | None = None) -> None:
    available = host_memory() if available is None else available
    require(
        needed <= available,
        f"{what} needs about {needed / 1e9:,.1f} GB of memory, and there is {available / 1e9:,.1f} GB. "
        + remedy,
    )
