"""Represents a symmetric matrix by its products and rows."""

import abc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeAlias, runtime_checkable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int
from scipy import sparse

from ..core.arrays import Numbers, ceil_div, concrete, floats, matmul, working_dtype
from ..core.cooccurrence import HostOrDevice, Words, word_indices
from ..errors import require
from ..system.machine import device_memory, host_memory, require_memory, usable_cores

SLAB_ROWS = 128
# Beyond this share of non-zeros, a dense product outruns a sparse one.
DENSE_PRODUCT_FILL = 0.08


class BlockedMatrix(eqx.Module):
    """Holds a V×V table that compiled code reads a block of rows at a time, to bound its memory.

    Block b holds rows b, b + blocks, b + 2·blocks, …, so each mixes frequent and rare words. A sparse table
    has `places` and `values` for each block's cells that differ from `constant`.
    """

    values: Float[Array, "..."]
    places: Int[Array, "block cell"] | None
    constant: Float[Array, ""] | None
    size: int = eqx.field(static=True)
    blocks: int = eqx.field(static=True)

    def rows(self, block: Array | int) -> Int[Array, " row"]:
        """Return the block's rows. The last may lie past the end, as padding."""
        places = jnp.arange(ceil_div(self.size, self.blocks))
        return jnp.asarray(block, places.dtype) + self.blocks * places

    def cells(self, block: Array | int) -> Float[Array, "row word"]:
        rows = self.rows(block)
        if self.places is None or self.constant is None:
            return self.values if self.blocks == 1 else self.values[jnp.minimum(rows, self.size - 1)]
        cells = jnp.full(len(rows) * self.size, self.constant)
        return cells.at[self.places[block]].set(self.values[block], mode="drop").reshape(-1, self.size)


def dense_table(matrix: Float[Array, "word word"], block_rows: int) -> BlockedMatrix:
    return BlockedMatrix(matrix, None, None, len(matrix), ceil_div(len(matrix), block_rows))


@runtime_checkable
class Operator(Protocol):
    """Lists all that an operator of your own needs."""

    @property
    def size(self) -> int: ...

    @property
    def dtype(self) -> DTypeLike: ...

    def product(self, block: Array, /) -> HostOrDevice:
        """Return the matrix times an array of shape (size, columns)."""

    def rows(self, indices: Array, /) -> HostOrDevice: ...

    def dense(self) -> HostOrDevice: ...


MatrixLike: TypeAlias = Operator | Numbers | sparse.sparray


class FullOperator(abc.ABC):
    """Adds to `Operator` what solvers and training need. Override these methods where it pays."""

    @property
    @abc.abstractmethod
    def size(self) -> int: ...

    @property
    @abc.abstractmethod
    def dtype(self) -> np.dtype: ...

    @abc.abstractmethod
    def product(self, block: HostOrDevice) -> HostOrDevice: ...

    @abc.abstractmethod
    def rows(self, indices: Words) -> HostOrDevice: ...

    @abc.abstractmethod
    def dense(self) -> Array: ...

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.dense(), dtype, copy=copy)

    def for_many_products(self) -> "FullOperator":
        """Return the same matrix in the form that multiplies fastest."""
        return self

    def squared_norm(self) -> Array | float:
        """Return the sum of the squares of all cells."""
        return (self.dense() ** 2).sum(1).sum()

    def table(self, block_rows: int) -> BlockedMatrix:
        return dense_table(self.dense(), block_rows)

    def with_cells(self, mask: sparse.csr_array, value: float) -> "FullOperator":
        """Return the matrix with `value` in the cells that `mask` marks."""
        return DenseOperator(self.dense().at[mask.nonzero()].set(value))


class DenseOperator(eqx.Module, FullOperator):
    """Holds a target as a dense matrix."""

    matrix: Float[Array, "word word"]

    @property
    def size(self) -> int:
        return self.matrix.shape[0]

    @property
    def dtype(self) -> np.dtype:
        return self.matrix.dtype

    def product(self, block: HostOrDevice) -> Array:
        return matmul(self.matrix, jnp.asarray(block, self.dtype))

    def rows(self, indices: Words) -> Array:
        return self.matrix[jnp.asarray(word_indices(indices, self.size))]

    def dense(self) -> Array:
        return self.matrix


@dataclass(frozen=True)
class SparseOperator(FullOperator):
    """Holds a target on the host, as `constant` in every cell plus `offsets`."""

    constant: float
    offsets: sparse.csr_array

    @property
    def size(self) -> int:
        return self.offsets.shape[0]

    @property
    def dtype(self) -> np.dtype:
        return self.offsets.dtype

    def product(self, block: HostOrDevice) -> np.ndarray:
        block = np.asarray(block)
        # SciPy multiplies on one thread but releases the GIL, so threads share the columns.
        columns = block.size // len(block)
        threads = max(1, min(usable_cores(), columns // 8))
        parts = np.array_split(block, threads, axis=-1)
        with ThreadPoolExecutor(len(parts)) as pool:
            product = np.hstack(list(pool.map(self.offsets.dot, parts)))
        return product + (self.constant * block.sum(0, dtype=np.float64)).astype(self.dtype)

    def rows(self, indices: Words) -> np.ndarray:
        return self.offsets[word_indices(indices, self.size)].toarray() + self.constant

    def dense(self) -> Array:
        require_memory(
            self.size**2 * self.dtype.itemsize,
            f"The dense matrix of {self.size:,} words",
            "Use its product and rows, or a smaller vocabulary.",
            min(host_memory(), device_memory()),
        )
        # On a CPU, JAX adopts memory that is aligned to 64 bytes, and copies any other.
        buffer = np.empty(self.size**2 * self.dtype.itemsize + 64, np.uint8)
        offset = -buffer.ctypes.data % 64
        aligned = buffer[offset : offset + len(buffer) - 64]
        matrix = aligned.view(self.dtype).reshape(self.size, -1)

        def fill(start: int) -> None:
            rows = slice(start, start + SLAB_ROWS)
            self.offsets[rows].toarray(out=matrix[rows])
            matrix[rows] += self.constant

        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(fill, range(0, self.size, SLAB_ROWS)))
        return jax.device_put(matrix)

    def for_many_products(self) -> FullOperator:
        budget = min(host_memory(), device_memory()) / 8
        needed = self.size**2 * self.dtype.itemsize
        is_full = self.offsets.nnz > DENSE_PRODUCT_FILL * self.size**2
        # An accelerator would stand idle through every sparse product.
        dense_is_faster = jax.default_backend() != "cpu" or (is_full and needed < 2e9)
        return DenseOperator(self.dense()) if dense_is_faster and needed < budget else self

    def squared_norm(self) -> float:
        offsets = self.offsets.data
        from_offsets = (offsets * (offsets + 2 * self.constant)).sum(dtype=float)
        return self.constant**2 * self.size**2 + float(from_offsets)

    def table(self, block_rows: int) -> BlockedMatrix:
        size = self.size
        dtype = self.dtype
        blocks = ceil_div(size, block_rows)
        lengths = np.diff(self.offsets.indptr)
        width = max(int(lengths[block::blocks].sum()) for block in range(blocks))
        places = np.full((blocks, width), np.iinfo(np.int32).max, np.int32)
        values = np.zeros((blocks, width), dtype)
        for block in range(blocks):
            part = self.offsets[block::blocks]
            starts = np.arange(part.shape[0], dtype=np.int32) * size
            places[block, : part.nnz] = np.repeat(starts, np.diff(part.indptr)) + part.indices
            values[block, : part.nnz] = part.data + self.constant
        constant = jnp.asarray(self.constant, dtype)
        return BlockedMatrix(jnp.asarray(values), jnp.asarray(places), constant, size, blocks)

    def with_cells(self, mask: sparse.csr_array, value: float) -> FullOperator:
        others = self.offsets - self.offsets.multiply(mask)
        return SparseOperator(self.constant, others + mask.astype(self.dtype) * (value - self.constant))


@dataclass(frozen=True)
class MaskedOperator(FullOperator):
    """Represents a target whose rows and columns are multiplied by `mask`, which holds ones and zeros."""

    whole: FullOperator
    mask: np.ndarray

    @property
    def size(self) -> int:
        return self.whole.size

    @property
    def dtype(self) -> np.dtype:
        return self.whole.dtype

    def product(self, block: HostOrDevice) -> HostOrDevice:
        return self.whole.product(block * self.mask[:, None]) * self.mask[:, None]

    def rows(self, indices: Words) -> HostOrDevice:
        return self.whole.rows(indices) * np.outer(self.mask[word_indices(indices, self.size)], self.mask)

    def dense(self) -> Array:
        return self.whole.dense() * self.mask[:, None] * self.mask[None]

    def for_many_products(self) -> FullOperator:
        return MaskedOperator(self.whole.for_many_products(), self.mask)


def without_words(target: FullOperator, lacking: np.ndarray) -> FullOperator:
    """Return a target whose non-zero eigenpairs are those among the words that are not `lacking`.

    It keeps its size, so that targets which lack different words share their compiled solver.
    """
    return MaskedOperator(target, (~lacking).astype(target.dtype)) if lacking.any() else target


@dataclass(frozen=True)
class UserOperator(FullOperator):
    """Wraps a user's `Operator`, checks its results, and puts them in JAX's precision."""

    wrapped: Operator

    def __post_init__(self) -> None:
        # For a symmetric T and any X, XᵀTX is symmetric. One product shows it, where rows would cost V.
        probe = np.random.default_rng(0).standard_normal((self.size, 4)).astype(self.dtype)
        if (image := concrete(self.product(probe))) is not None:
            _check_symmetric(probe.T.astype(float) @ image, 1e-3)

    @property
    def size(self) -> int:
        return int(self.wrapped.size)

    @property
    def dtype(self) -> np.dtype:
        return floats(np.zeros((), self.wrapped.dtype)).dtype

    def _checked(self, name: str, result: HostOrDevice, shape: tuple[int, ...]) -> Array:
        require(
            np.shape(result) == shape, f"Your operator's {name} gave shape {np.shape(result)}, not {shape}."
        )
        return jnp.asarray(result, self.dtype)

    def product(self, block: HostOrDevice) -> Array:
        return self._checked("product", self.wrapped.product(jnp.asarray(block)), block.shape)

    def rows(self, indices: Words) -> Array:
        chosen = jnp.asarray(word_indices(indices, self.size))
        return self._checked("rows", self.wrapped.rows(chosen), (len(chosen), self.size))

    def dense(self) -> Array:
        return self._checked("dense", self.wrapped.dense(), (self.size, self.size))


def _check_symmetric(values: np.ndarray | sparse.csr_array, tolerance: float) -> None:
    largest = abs(values).max()
    require(np.isfinite(largest), "The target holds NaN or infinity. For a PMI, use an epsilon above 0.")
    require(
        abs(values - values.T).max() <= tolerance * largest,
        "The target must be symmetric. Use (T + T.T) / 2.",
    )


def as_operator(target: MatrixLike) -> FullOperator:
    """Return one of jaxsem's operators as it is, or a user's operator or matrix once it has been checked."""
    if isinstance(target, FullOperator):
        return target
    if isinstance(target, Operator):
        return UserOperator(target)
    require(
        not hasattr(target, "log_ratio"),
        "Expected a matrix. Make one with jaxsem.target_matrix(source, target).",
    )
    require(not hasattr(target, "product"), "An operator needs size, dtype, product, rows and dense.")
    is_sparse = sparse.issparse(target)
    matrix = sparse.csr_array(target, dtype=working_dtype()) if is_sparse else floats(target)
    require(
        matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 0,
        f"A target must be a square matrix; got shape {matrix.shape}.",
    )
    values = matrix if is_sparse else concrete(matrix)
    if values is not None:
        _check_symmetric(values, 1e-5)
    return SparseOperator(0.0, matrix) if is_sparse else DenseOperator(matrix)
