"""A file for each eigensolver. "auto" takes the first that prefers a problem, or else the last."""

from typing import TYPE_CHECKING

from ...core.registry import Registry

if TYPE_CHECKING:
    from .base import Solver

SOLVERS: "Registry[Solver]" = Registry(__name__, "SOLVER", ["eigh", "lanczos"])
