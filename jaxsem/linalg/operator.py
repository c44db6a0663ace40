"""A symmetric target matrix, dense on a device or a constant plus sparse on the host."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.arrays import matmul
from ..system.machine import usable_cores

SLAB_ROWS = 128


class DenseOperator(eqx.Module):
    """A target held whole."""

    matrix: Float[Array, "word word"]

    @property
    def size(self) -> int:
        return self.matrix.shape[0]

    @property
    def dtype(self) -> Any:
        return self.matrix.dtype

    def product(self, block: Any) -> Array:
        return matmul(self.matrix, block)

    def rows(self, indices: Any) -> Array:
        return self.matrix[jnp.asarray(indices)]

    def dense(self) -> Array:
        return self.matrix


@dataclass(frozen=True)
class SparseOperator:
    """A target held as `constant` in every cell plus the SciPy CSR array `offsets`."""

    constant: float
    offsets: Any

    @property
    def size(self) -> int:
        return self.offsets.shape[0]

    @property
    def dtype(self) -> Any:
        return self.offsets.dtype

    def product(self, block: Any) -> np.ndarray:
        block = np.asarray(block)
        # SciPy multiplies on one thread but releases the GIL, so threads share the columns.
        parts = np.array_split(block, max(1, min(usable_cores(), block.shape[1] // 8)), axis=1)
        with ThreadPoolExecutor(len(parts)) as pool:
            product = np.hstack(list(pool.map(self.offsets.dot, parts)))
        return product + (self.constant * block.sum(0, dtype=np.float64)).astype(self.dtype)

    def rows(self, indices: Any) -> np.ndarray:
        return self.offsets[np.asarray(indices)].toarray() + self.constant

    def dense(self) -> Array:
        # On a CPU, JAX adopts memory that is aligned to 64 bytes, and copies any other.
        room = np.empty(self.size**2 * self.dtype.itemsize + 64, np.uint8)
        matrix = room[-room.ctypes.data % 64 :][: len(room) - 64].view(self.dtype).reshape(self.size, -1)

        def fill(start: int) -> None:
            rows = slice(start, start + SLAB_ROWS)
            self.offsets[rows].toarray(out=matrix[rows])
            matrix[rows] += self.constant

        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(fill, range(0, self.size, SLAB_ROWS)))
        return jax.device_put(matrix)


Operator = DenseOperator | SparseOperator
