"""What studies and `fit_model` need to know of a model that has a name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jax import Array

from .attribute import AttributeModel


@dataclass(frozen=True)
class ModelKind:
    """A model with strengths and one more parameter.

    Attributes:
        model: the class, which takes those two.
        parameter: the name of the second, which is also its option.
        check: refuses a bad value of that option.
        from_free: maps d and `free_count(d)` unconstrained numbers to both parameters, so that all
            probabilities are positive. Zeros give independent words.
        draw: the second parameter of one realization, from a key, d and the option.
        has_exact_ties: whether, for this value of the option, words that share their first K coordinates
            do so exactly.
    """

    model: type[AttributeModel]
    parameter: str
    default: float
    check: Callable[[np.ndarray], None]
    from_free: Callable[[int, Array], tuple[Array, Array]]
    has_exact_ties: Callable[[np.ndarray], bool]
    free_count: Callable[[int], int] = lambda d: 2 * d
    draw: Callable[[Array, int, Array], Array] = lambda key, d, value: value
    default_attributes: int = 8
