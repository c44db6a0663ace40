"""The ways in which a trial gets its spectrum."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import jax
from jax import Array

from ..core.types import Spectrum
from ..linalg.eigen import SOLVERS, TOLERANCE, eigenpairs
from ..models.banded import banded_spectrum, rows_needed, solved_size
from ..models.base import low_rank_form, true_core
from .plan import Sample, StaticPlan, TracedValues, TrialSolver

# Tight enough that accuracies match those of dense `eigh`.
ITERATIVE_TOLERANCE = 1e-4


@dataclass(frozen=True)
class ClosedForm(TrialSolver):
    needs_matrix = False

    def cost(self, plan: StaticPlan) -> tuple[float, float]:
        return 0, 0

    def spectrum(
        self, plan: StaticPlan, traced: TracedValues, sample: Sample, target: Array, k: int
    ) -> Spectrum:
        closed_form = partial(sample.model.spectrum, k=k, order=plan.order, words=sample.words)
        return jax.lax.switch(traced.target, [partial(closed_form, name) for name in plan.targets])


@dataclass(frozen=True)
class OnMatrix(TrialSolver):
    """One of the eigensolvers, by name."""

    name: str
    needs_matrix = True

    @property
    def is_iterative(self) -> bool:
        return SOLVERS[self.name].is_iterative

    def cost(self, plan: StaticPlan) -> tuple[float, float]:
        words, k = plan.kept, plan.dims[-1]
        cells = (12 if plan.has_pairs else 2.5) * words**2 + SOLVERS[self.name].cells(
            words, k, is_traced=True
        )
        return cells, 20 * words**2 * min(words, 200 * k)

    def spectrum(
        self, plan: StaticPlan, traced: TracedValues, sample: Sample, target: Array, k: int
    ) -> Spectrum:
        tolerance = ITERATIVE_TOLERANCE if self.is_iterative else TOLERANCE
        return eigenpairs(target, k, order=plan.order, solver=self.name, tolerance=tolerance)


@dataclass(frozen=True)
class Banded(TrialSolver):
    """Draws the spectrum of a noisy PMI of low `rank` directly."""

    rank: int
    needs_matrix = False
    draws_noise = True
    failure = (
        "the band matrix overflowed, or its first rows did not hold its eigenvectors. Lower the noise, "
        "ask for more --dims, which takes more rows, or try --float64."
    )

    def most_pairs(self, words: int) -> int:
        return words - self.rank

    def cost(self, plan: StaticPlan) -> tuple[float, float]:
        words, columns = plan.kept, plan.dims[-1] + self.rank
        problem = words, self.rank, plan.dims[-1]
        rows, solved = rows_needed(*problem), solved_size(*problem, plan.order)
        return 5 * rows * solved, 20 * rows * solved**2 + 4 * words * columns**2

    def spectrum(
        self, plan: StaticPlan, traced: TracedValues, sample: Sample, target: Array, k: int
    ) -> Spectrum:
        parts = low_rank_form(sample.model, cast(Array, true_core(sample.model)), sample.words)
        basis, core = (part.astype(plan.dtype) for part in parts)
        return banded_spectrum(sample.noise_key, basis, core, traced.noise, k, plan.order)
