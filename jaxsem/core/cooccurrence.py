"""What a model and a corpus have in common."""

from typing import Any, Protocol, runtime_checkable


class Cooccurrence(Protocol):
    """Word-pair statistics. Attribute models and counts both provide them.

    `rows` and `columns` are arrays of word indices; None means all words.
    """

    @property
    def size(self) -> int:
        """The number of words, V."""

    @property
    def marginals(self) -> Any:
        """P(i)."""

    def joint(self, rows: Any = None, columns: Any = None) -> Any:
        """P(i,j)."""

    def log_ratio(self, rows: Any = None, columns: Any = None) -> Any:
        """log M(i,j), the PMI."""


@runtime_checkable
class SparseCooccurrence(Protocol):
    """Co-occurrences that are mostly zero, and stay on the host."""

    @property
    def matrix(self) -> Any:
        """The symmetric counts, as a SciPy CSR array."""
