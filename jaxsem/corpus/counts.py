"""Co-occurrence counts, and their file."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..core.errors import JaxsemError, require
from ..files.archives import checked_words, read_archive, write_archive
from ..files.output import PathLike, file_header

FORMAT, FORMAT_VERSION = "jaxsem counts", 1
COUNTS_ARRAYS = {"data", "indices", "indptr", "shape", "format", "words"}
_MUST_MATCH = ("window", "weighting", "tokenizer", "unknown")


class Counts:
    """How often each pair of words occurs together. It stays on the host, in 64 bits.

    Args:
        matrix: symmetric counts, dense or sparse. A pair adds to both (i,j) and (j,i).
        words: the vocabulary. By default, the row numbers as text.
        frequencies: how often each word occurs, if known.
        settings: how the counts were made.

    Counts made apart, with the same vocabulary and rules, are merged with `+`.
    """

    def __init__(self, matrix: Any, words: Any = None, frequencies: Any = None, settings: Any = None) -> None:
        shape = np.shape(matrix)
        require(
            len(shape) == 2 and shape[0] == shape[1], f"Counts must be a square matrix; got shape {shape}."
        )
        matrix = sparse.csr_array(matrix)
        matrix = matrix.astype(np.float64 if matrix.dtype.kind == "f" else np.int64, copy=False)
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        require(matrix.nnz, "There are no counts: no two words occur together.")
        require(
            0 < matrix.data.min() <= matrix.data.max() < np.inf, "Counts must be finite and not negative."
        )
        self.matrix = matrix
        require(_is_symmetric(matrix), "Counts must be symmetric. Use matrix + matrix.T.")
        self.words = checked_words(map(str, range(shape[0])) if words is None else words, shape[0])
        self.frequencies = None if frequencies is None else np.asarray(frequencies, np.int64)
        self.settings: dict[str, Any] = dict(settings or {})

    def __repr__(self) -> str:
        return f"Counts({self.size:,} words, {self.matrix.nnz:,} non-zero cells)"

    @property
    def size(self) -> int:
        return self.matrix.shape[0]

    @cached_property
    def _row_sums(self) -> np.ndarray:
        return self.matrix.sum(1).astype(np.float64)

    @property
    def marginals(self) -> np.ndarray:
        """P(i), the row sums of P(i,j)."""
        return self._row_sums / self._row_sums.sum()

    def joint(self, rows: Any = None, columns: Any = None) -> np.ndarray:
        """P(i,j) for the given word indices; None means all."""
        block = self.matrix if rows is None else self.matrix[np.asarray(rows)]
        block = block if columns is None else block[:, np.asarray(columns)]
        return block.toarray() / self._row_sums.sum()

    def log_ratio(self, rows: Any = None, columns: Any = None) -> np.ndarray:
        """The PMI for the given word indices: −inf for a pair that never occurs."""
        left, right = (
            self.marginals if at is None else self.marginals[np.asarray(at)] for at in (rows, columns)
        )
        joint = self.joint(rows, columns)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(joint > 0, np.log(joint / np.outer(left, right)), -np.inf)

    def fingerprint(self) -> str:
        """A checksum of the words and the counts."""
        digest = hashlib.sha256("\n".join(self.words).encode())
        for array in (
            self.matrix.indptr.astype(np.int64),
            self.matrix.indices.astype(np.int32),
            self.matrix.data,
        ):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __add__(self, other: "Counts") -> "Counts":
        require(
            set(self.words) == set(other.words),
            "Counts with different vocabularies cannot be merged. Count every part with one --vocab FILE.",
        )
        for rule in _MUST_MATCH:
            mine, theirs = self.settings.get(rule), other.settings.get(rule)
            require(
                mine == theirs, f"Counts with {rule} {mine} and {theirs} cannot be merged. Count them alike."
            )
        position = {word: index for index, word in enumerate(other.words)}
        aligned = np.array([position[word] for word in self.words])
        matrix = self.matrix + other.matrix[aligned][:, aligned]
        settings = dict(self.settings)
        for name in ("tokens", "sources"):
            if name in settings and name in other.settings:
                settings[name] = settings[name] + other.settings[name]
        if self.frequencies is None or other.frequencies is None:
            return Counts(matrix, self.words, None, settings)
        frequencies = self.frequencies + other.frequencies[aligned]
        order = np.array(sorted(range(self.size), key=lambda index: (-frequencies[index], self.words[index])))
        return Counts(
            matrix[order][:, order], [self.words[index] for index in order], frequencies[order], settings
        )

    def save(self, path: PathLike) -> None:
        """Write a file that `Counts.load` and `scipy.sparse.load_npz` open."""
        arrays = {name: getattr(self.matrix, name) for name in ("data", "indices", "indptr", "shape")}
        if self.frequencies is not None:
            arrays["frequencies"] = self.frequencies
        header = file_header(FORMAT, FORMAT_VERSION, settings=self.settings)
        write_archive(path, header, self.words, format=b"csr", _is_array=True, **arrays)

    @classmethod
    def load(cls, path: PathLike) -> "Counts":
        header, arrays = read_archive(path, FORMAT, FORMAT_VERSION, COUNTS_ARRAYS)
        try:
            matrix = sparse.csr_array(
                (arrays["data"], arrays["indices"], arrays["indptr"]), tuple(arrays["shape"])
            )
            matrix.check_format()
            return cls(matrix, arrays["words"], arrays.get("frequencies"), header.get("settings"))
        except ValueError as error:
            raise JaxsemError(f"{path} is not a sound counts file: {error}") from None


def _is_symmetric(matrix: Any) -> bool:
    """Compares Ax with Aᵀx for a random x, which costs far less than a transpose."""
    probe = np.random.default_rng(0).integers(1, 1 << 20, matrix.shape[0]).astype(matrix.dtype)
    left, right = matrix @ probe, probe @ matrix
    return (
        np.allclose(left, right, rtol=1e-6, atol=0)
        if matrix.dtype.kind == "f"
        else np.array_equal(left, right)
    )
