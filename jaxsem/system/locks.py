"""Keeps two runs out of one folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from ..errors import JaxsemError, warn
from .machine import has_local_locks

LOCK = ".lock"
# What NFS, Lustre and Cray's DVS answer when they are mounted without locks.
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, 524)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the folder's lock. The system drops it when its holder dies, so a killed run leaves none."""
    lock = filelock.FileLock(path / LOCK, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise JaxsemError(f"Another run is using {path}. Wait for it, or choose another --out.") from None
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise JaxsemError(f"Cannot lock {path}: {error.strerror}.") from None
        warn(f"The file system of {path} has no locks. See to it that no other run uses that folder.")
    else:
        if has_local_locks(path):
            warn(
                f"The locks of {path} hold only on this host. See to it that no other host uses that folder."
            )
    try:
        yield
    finally:
        lock.release()
