"""The interface of eigensolvers."""

import abc
from typing import ClassVar

from ...core.choices import Order
from ...core.spectrum import Spectrum
from ..operator import FullOperator


class Solver(abc.ABC):
    """Finds the top k eigenpairs of an operator on `size` words.

    Attributes:
        is_iterative: whether it stops at a tolerance, and pays for each further eigenpair.
    """

    is_iterative: ClassVar[bool]

    def check(self, size: int, k: int) -> None:  # noqa: B027
        """Refuse a problem that the solver does not apply to."""

    def prefers(self, size: int, k: int) -> bool:
        return False

    @abc.abstractmethod
    def cells(self, size: int, k: int, is_traced: bool) -> int:
        """About how many numbers the solver holds, beside the target."""

    @abc.abstractmethod
    def solve(self, operator: FullOperator, k: int, order: Order, tolerance: float) -> Spectrum: ...
