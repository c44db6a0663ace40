"""A file for each of the scorer's inner loops. The first that supports a job runs it."""

from ...core.registry import Registry
from .base import Kernel

KERNELS: Registry[type[Kernel]] = Registry(__name__, "KERNEL", ["every_dimension", "tiled", "stepwise"])
