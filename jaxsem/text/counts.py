"""Hold co-occurrence counts, and save and load their file."""

import copy
import hashlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..core.cooccurrence import Words, sparse_counts, word_indices
from ..core.options import Record
from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..io.output import checked_words, file_header, read_archive, write_archive

FORMAT = "jaxsem counts"
FORMAT_VERSION = 1
COUNTS_ARRAYS = {"data", "indices", "indptr", "shape", "format", "words"}
# The rules that merged counts must share.
_MUST_MATCH = ("window", "weighting", "tokenizer", "unknown", "casing", "rules_version")


class Counts:
    r"""Counts say how often each pair of words occurs together. `count` makes them from text.

    The counts X stay on the host, in 64 bits. They give the same probabilities as a model does:

    $$P(i,j) = X_{ij} \Big/ \sum_{k,l} X_{kl}$$

    Counts that were made apart, with the same vocabulary and rules, are merged with `+`. If their words are
    in the same order, it is kept. Otherwise the most frequent come first.

    Args:
        matrix: Symmetric counts, dense or sparse. A pair adds to both (i,j) and (j,i).
        words: The vocabulary. By default, the row numbers as text.
        frequencies: How often each word occurs, if that is known.
        settings: A record of how the counts were made.

    Examples:
        >>> import jaxsem
        >>> counts = jaxsem.Counts([[0, 1], [1, 2]], ["king", "the"])
        >>> counts.marginals.tolist(), int((counts + counts).matrix.sum())
        ([0.25, 0.75], 8)
    """

    def __init__(
        self,
        matrix: ArrayLike | sparse.sparray,
        words: Iterable[str] | None = None,
        frequencies: ArrayLike | None = None,
        settings: Record | None = None,
    ) -> None:
        shape = np.shape(matrix)
        is_square = len(shape) == 2 and shape[0] == shape[1]
        require(is_square, f"Counts must be a square matrix; got shape {shape}.")
        matrix = sparse.csr_array(matrix)
        matrix = matrix.astype(np.float64 if matrix.dtype.kind == "f" else np.int64, copy=False)
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        require(matrix.nnz, "There are no counts: no two words occur together.")
        are_counts = matrix.data.min() > 0 and matrix.data.max() < np.inf
        require(are_counts, "Counts must be finite and not negative.")
        require(_is_symmetric(matrix), "Counts must be symmetric. Use matrix + matrix.T.")
        self.matrix = matrix
        self.words = checked_words(map(str, range(shape[0])) if words is None else words, shape[0])
        self.frequencies = None if frequencies is None else np.asarray(frequencies, np.int64)
        if self.frequencies is not None:
            require(self.frequencies.shape == shape[:1], "Give one frequency for each word.")
        self.settings: Record = dict(settings or {})

    def __repr__(self) -> str:
        return f"Counts({self.size:,} words, {self.matrix.nnz:,} non-zero cells)"

    @property
    def size(self) -> int:
        """Return the number of words, V."""
        return self.matrix.shape[0]

    @cached_property
    def _row_sums(self) -> np.ndarray:
        return self.matrix.sum(1).astype(np.float64)

    @property
    def marginals(self) -> np.ndarray:
        """Return P(i), the row sums of P(i,j)."""
        return self._row_sums / self._row_sums.sum()

    def joint(self, rows: Words = None, columns: Words = None) -> np.ndarray:
        """Return P(i,j) for the words with these indices, as a dense array. None means all words."""
        block = self.matrix if rows is None else self.matrix[word_indices(rows, self.size)]
        block = block if columns is None else block[:, word_indices(columns, self.size)]
        return block.toarray() / self._row_sums.sum()

    def log_ratio(self, rows: Words = None, columns: Words = None) -> np.ndarray:
        """Return the PMI for the words with these indices. It is −inf for a pair that never occurs."""
        left, right = (self.marginals[word_indices(words, self.size)] for words in (rows, columns))
        joint = self.joint(rows, columns)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(joint > 0, np.log(joint / np.outer(left, right)), -np.inf)

    def _with_matrix(self, matrix: sparse.csr_array, words: Iterable[str] | None = None) -> "Counts":
        """Return a copy of the same class, with any settings of a subclass, that holds other counts."""
        other = copy.copy(self)
        vars(other).pop("_row_sums", None)
        Counts.__init__(other, matrix, words or self.words)
        return other

    def _without_unseen_words(self) -> "Counts":
        seen = np.flatnonzero(self._row_sums)
        if len(seen) == self.size:
            return self
        other = self._with_matrix(self.matrix[seen][:, seen], [self.words[index] for index in seen])
        other.frequencies = None if self.frequencies is None else self.frequencies[seen]
        other.settings = self.settings
        return other

    def fingerprint(self) -> str:
        """Return a checksum of the words and the counts."""
        digest = hashlib.sha256("\n".join(self.words).encode())
        matrix = self.matrix
        for array in (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data):
            digest.update(np.ascontiguousarray(array).data)
        if sparse_counts(self) is None:  # A subclass has statistics of its own.
            digest.update(np.ascontiguousarray([self.joint(), self.log_ratio()]).data)
        return digest.hexdigest()

    def __add__(self, other: "Counts") -> "Counts":
        require(
            set(self.words) == set(other.words),
            "Counts with different vocabularies cannot be merged. Count every part with one --vocab FILE.",
        )
        for rule in _MUST_MATCH:
            mine = self.settings.get(rule)
            theirs = other.settings.get(rule)
            require(
                mine == theirs,
                f"Counts with {rule} {mine} and {theirs} cannot be merged. Count them again, with the same "
                "options and release of jaxsem.",
            )
        position = {word: index for index, word in enumerate(other.words)}
        aligned = np.array([position[word] for word in self.words])
        matrix = self.matrix + other.matrix[aligned][:, aligned]
        settings = {name: value for name, value in self.settings.items() if name not in ("part", "seed")}
        for name in ("tokens", "sources", "wrapped_files"):
            if name in settings and name in other.settings:
                settings[name] = settings[name] + other.settings[name]  # type: ignore[operator]
        units = [counts.settings.get("document_units") for counts in (self, other)]
        settings.pop("document_units", None)
        if isinstance(units[0], list) and isinstance(units[1], list):
            settings["document_units"] = sorted({*units[0], *units[1]})
        if self.frequencies is None or other.frequencies is None:
            return Counts(matrix, self.words, None, settings)
        frequencies = self.frequencies + other.frequencies[aligned]
        if self.words == other.words:
            return Counts(matrix, self.words, frequencies, settings)
        order = np.array(sorted(range(self.size), key=lambda index: (-frequencies[index], self.words[index])))
        words = [self.words[index] for index in order]
        return Counts(matrix[order][:, order], words, frequencies[order], settings)

    def save(self, path: PathLike) -> None:
        """Write an .npz file to `path`, which `Counts.load` and `scipy.sparse.load_npz` open."""
        arrays = {name: getattr(self.matrix, name) for name in ("data", "indices", "indptr", "shape")}
        if self.frequencies is not None:
            arrays["frequencies"] = self.frequencies
        header = file_header(FORMAT, FORMAT_VERSION, settings=self.settings)
        write_archive(path, header, self.words, format=b"csr", _is_array=True, **arrays)

    @classmethod
    def load(cls, path: PathLike) -> "Counts":
        """Read the counts that `save` or `jaxsem count` wrote to `path`."""
        from ..io.upgrades import upgraded_counting  # It loads xarray, which counting a text does without.

        settings, arrays = read_archive(path, FORMAT, FORMAT_VERSION, COUNTS_ARRAYS)
        try:
            cells = arrays["data"], arrays["indices"], arrays["indptr"]
            matrix = sparse.csr_array(cells, tuple(arrays["shape"]))
            matrix.check_format()
            return cls(matrix, arrays["words"], arrays.get("frequencies"), upgraded_counting(settings))
        except ValueError as error:
            raise JaxsemError(f"{path} is not a sound counts file: {error}") from None


def _is_symmetric(matrix: sparse.csr_array) -> bool:
    """Return whether Ax equals Aᵀx for a random x, which costs far less than a transpose."""
    probe = np.random.default_rng(0).integers(1, 1 << 20, matrix.shape[0]).astype(matrix.dtype)
    left = matrix @ probe
    right = probe @ matrix
    if matrix.dtype.kind == "f":
        return np.allclose(left, right, rtol=1e-6, atol=0)
    return np.array_equal(left, right)
