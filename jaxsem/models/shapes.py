"""The shapes that a factor can have: how alike its levels are, and the modes that follow from that."""

import re
from dataclasses import dataclass
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import helmert

from ..errors import require, whole

MAX_LEVELS = 2048
SPELLINGS = "binary, category:L, cycle:L, line:L or tree:BxD"


@dataclass(frozen=True)
class Shape:
    """The leaves of a tree, in which each node has `branches` children. A category is a tree of depth 1."""

    name: str
    branches: int
    depth: int = 1
    has_reach = False
    has_exact_modes = True

    @property
    def levels(self) -> int:
        return self.branches**self.depth

    @property
    def steps(self) -> int:
        return self.levels - 1

    def likeness(self, reach: Array) -> Array:
        """The number of ancestors that two leaves share below the root, the leaf included."""
        ancestors = np.arange(self.levels)[:, None] // self.branches ** np.arange(self.depth)
        return jnp.asarray((ancestors[:, None] == ancestors).sum(-1), reach.dtype)

    def contrasts(self) -> np.ndarray:
        """Orthogonal rows with mean 0 and variance 1. With `has_exact_modes`, they are the modes of log F."""
        splits = helmert(self.branches) * self.branches**0.5
        parts = [
            (
                np.eye(self.branches**above) * self.branches ** (above / 2),
                splits,
                np.ones((1, self.branches**below)),
            )
            for above, below in enumerate(range(self.depth)[::-1])
        ]
        return np.vstack([reduce(np.kron, part) for part in parts])

    def factor(self, strength: Array, reach: Array) -> Array:
        """F = 1 + s·C, where C is the likeness, centred and scaled to a largest magnitude of 1."""
        kernel = self.likeness(reach)
        means = kernel.mean(0)
        centred = kernel - (means[:, None] + means[None]) + means.mean()
        return 1 + strength * (centred / jnp.abs(centred).max())


class Line(Shape):
    has_reach = True
    has_exact_modes = False

    def distances(self) -> np.ndarray:
        return np.abs(np.arange(self.levels)[:, None] - np.arange(self.levels))

    def likeness(self, reach: Array) -> Array:
        # Centring removes the 1 anyway, and without it a long reach loses no digits.
        return jnp.expm1(-jnp.asarray(self.distances(), reach.dtype) / (reach * self.levels))

    def contrasts(self) -> np.ndarray:
        places = (np.arange(self.levels) + 0.5) / self.levels
        return 2**0.5 * np.cos(np.pi * np.arange(1, self.levels)[:, None] * places)


class Cycle(Line):
    has_exact_modes = True

    @property
    def steps(self) -> int:
        return self.levels

    def distances(self) -> np.ndarray:
        return np.minimum(super().distances(), self.levels - super().distances())

    def contrasts(self) -> np.ndarray:
        """A cosine and a sine of each frequency. With an even number of levels, the last has no sine."""
        turns, is_sine = np.divmod(np.arange(2, self.levels + 1)[:, None], 2)
        waves = np.cos(2 * np.pi * (turns * np.arange(self.levels) / self.levels - is_sine / 4))
        return waves / waves.std(1, keepdims=True)


def shape_of(name: str, value: object) -> Shape:
    """From text such as "cycle:12", in any letter case."""
    spelt = re.fullmatch(
        r"(binary)|(category|cycle|line):(\d{1,9})|tree:(\d{1,9})[x×](\d{1,2})", str(value).strip().lower()
    )
    require(spelt, f"Each of the {name} is {SPELLINGS}, with no spaces; got {value!r}.")
    assert spelt is not None
    is_binary, kind, levels, branches, depth = spelt.groups()
    if is_binary:
        return Shape("binary", 2)
    if kind:
        count = whole(f"The number of levels of a {kind}", levels, 3 if kind == "cycle" else 2, MAX_LEVELS)
        return {"category": Shape, "cycle": Cycle, "line": Line}[kind](f"{kind}:{count}", count)
    sizes = whole("The number of a tree's branches", branches, 2), whole("A tree's depth", depth)
    tree = Shape("tree:{}x{}".format(*sizes), *sizes)
    require(
        tree.levels <= MAX_LEVELS, f"{tree.name} has more than the {MAX_LEVELS:,} leaves that a factor can."
    )
    return tree
