"""Defines how a trial gets its spectrum: the options, the choice of a solver, and what each one costs."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core.arrays import Readable
from ..core.choices import TARGETS, Order, ProtocolName, Target
from ..core.options import UnusedOptions
from ..core.parsing import Dims, dimensions_up_to, not_negative, one_of
from ..core.types import Spectrum
from ..errors import JaxsemError, require
from ..linalg.eigen import SOLVERS, TOLERANCE, choose_solver, eigenpairs
from ..models.banded import banded_spectrum, rows_needed, solved_size
from ..models.base import low_rank_form, true_core
from ..scoring.kernels import scoring_cells
from .ensemble import Ensemble, Precision, is_set, single, traceable
from .noiseless import MOST_PROBES, PROBE_CELLS
from .precision import Resolution, resolution_of
from .sample import Perturbations, Sample
from .shapes import ModelShapes

BANDED = "banded"
CLOSED_FORM = "closed form"
# Tight enough that accuracies match those of dense `eigh`.
ITERATIVE_TOLERANCE = {np.float32: 1e-4, np.float64: 1e-9}
# Up to this many words, dense `eigh` in float64 is worth its time where nothing else can tell words apart.
MOST_WORDS_FOR_PRECISION = 8192
BANDED_REMEDY = "For a noisy PMI, --solver banded with --target pmi and explicit --dims needs no matrix."
BANDED_FAILURE = (
    "the band matrix overflowed, or its first rows did not hold its eigenvectors. Lower the noise, ask for "
    "more --dims, which takes more rows, or try --float64."
)
OneTarget = Annotated[
    Target,
    single(partial(one_of, choices=TARGETS)),
    "The matrix to embed: ratio (M), pmi (log M), ppmi (positive PMI) or mstar (2(M − 1)/(M + 1)).",
]


class Scoring(Readable):
    """Says how a model is embedded and scored.

    Args:
        epsilon: The ε in pmi, log(M + ε).
        order: Rank eigenvalues by value or, like an SVD, by magnitude.
        solver: auto takes a closed form, or else eigh or lanczos by size, or banded if the matrix would not
            fit. banded draws a noisy pmi's spectrum without its matrix, for up to millions of words.
        dims: The dimensions K to score, such as 1..64, 8,16,32 or all.
        protocol: nearest answers with the word nearest to b − a + c. cosadd and cosmul use cosines, and rule
            out a, b and c.
    """

    target: OneTarget = "pmi"
    epsilon: Annotated[float, traceable(not_negative)] = 0.0
    order: Order = "value"
    solver: Annotated[str, partial(one_of, choices=("auto", *SOLVERS, BANDED))] = "auto"
    dims: Dims = "all"
    protocol: ProtocolName = "nearest"

    def unused_options(self) -> UnusedOptions:
        return {} if self.target == "pmi" else {"epsilon": f"on the target {self.target}: it applies to pmi"}

    def check(self, ensemble: Ensemble, perturbations: Perturbations) -> None:
        perturbations.check_target(self.target, self.epsilon)
        if self.solver != BANDED:
            return
        for needs_matrix, what in (
            (self.target != "pmi", "any target but pmi. Give --target pmi"),
            (is_set(self.epsilon), "an epsilon above 0. Drop --epsilon"),
            (is_set(perturbations.pairs), "drawn pairs. Drop --pairs"),
            (is_set(perturbations.prune_attribute), "pruning. Drop --prune-attribute"),
            (ensemble.merge, "merged words. Drop --merge"),
            (perturbations.perturb is not None, "your own perturbation. Drop perturb"),
        ):
            require(
                not needs_matrix,
                f"The solver banded never forms the matrix, so it cannot take {what}, or use another solver.",
            )
        require(
            self.dims != "all",
            "The solver banded draws only the top of the spectrum. Give --dims, such as 1..32.",
        )


@dataclass(frozen=True)
class Plan:
    """Holds what is settled before a trial is traced.

    Attributes:
        targets: those among which the compiled trial can switch.
        may_be_noiseless: whether it may be free of the randomness that keeps eigenvalues apart.
        has_exact_ties: whether words that nearly coincide then do so exactly.
        by_symmetry: whether one question may stand for each family.
        axes: those of its study, whose names no output may have.
    """

    shapes: ModelShapes
    dtype: Precision
    dims: tuple[int, ...]
    order: Order
    solver: str
    targets: tuple[Target, ...]
    may_be_noiseless: bool
    has_exact_ties: bool
    by_symmetry: bool
    resolution: Resolution
    axes: tuple[str, ...] = ()

    @property
    def needs_matrix(self) -> bool:
        return self.solver in SOLVERS

    @property
    def is_iterative(self) -> bool:
        return self.needs_matrix and SOLVERS[self.solver].is_iterative

    @property
    def scoring_dtype(self) -> Precision:
        """Return the dtype of the scores.

        Without noise it is float32 for an iterative solver, whose error would break float64's ties.
        """
        return np.float32 if self.is_iterative and self.may_be_noiseless else self.dtype

    @property
    def most_pairs(self) -> int:
        return self.shapes.kept - self.shapes.rank * (self.solver == BANDED)

    def spectrum(
        self, sample: Sample, matrix: Array, target: ArrayLike, noise: ArrayLike, k: int
    ) -> Spectrum:
        """Return the eigenpairs of the target that `target` indexes in `targets`.

        Under `jit`, the `matrix` is formed only if the solver needs it.
        """
        if self.solver == CLOSED_FORM:
            closed_form = partial(sample.model.spectrum, k=k, order=self.order, words=sample.words)
            return jax.lax.switch(target, [partial(closed_form, name) for name in self.targets])
        if self.solver == BANDED:
            basis, core = low_rank_form(sample.model, jnp.asarray(true_core(sample.model)), sample.words)
            basis = basis.astype(self.dtype)
            core = core.astype(self.dtype)
            return banded_spectrum(
                sample.noise_key, basis, core, jnp.asarray(noise, self.dtype), k, self.order
            )
        tolerance = ITERATIVE_TOLERANCE[self.scoring_dtype] if self.is_iterative else TOLERANCE
        return eigenpairs(matrix, k, order=self.order, solver=self.solver, tolerance=tolerance)

    def cost(self, rows: int, families: int, has_pairs: bool) -> tuple[int, float]:
        """Estimate the bytes and the floating-point operations of a trial with so many questions."""
        size = self.shapes.size
        words = self.shapes.kept
        rank = self.shapes.rank
        k = self.dims[-1]
        cells = 4.0 * words * (k + max(self.shapes.attributes, rank)) + 16 * rows + 8 * k * families
        cells += scoring_cells(rows, words)
        work = 1e6 + 4.0 * rows * words * k
        if self.may_be_noiseless and not self.has_exact_ties:
            cells += 4 * min(MOST_PROBES * words, 2 * PROBE_CELLS)
        if words < size:
            cells += 4 * size + 4 * words * families
        if self.needs_matrix:
            cells += (12 if has_pairs else 2.5) * words**2 + SOLVERS[self.solver].cells(
                words, k, is_traced=True
            )
            work += 20 * words**2 * min(words, 200 * k)
        elif self.solver == BANDED:
            band = rows_needed(words, rank, k)
            solved = solved_size(words, rank, k, self.order)
            cells += 5 * band * solved
            work += 20 * band * solved**2 + 4 * words * (k + rank) ** 2
        return int(cells * np.dtype(self.dtype).itemsize), work


def has_exact_ties(ensemble: Ensemble, perturbations: Perturbations, shapes: ModelShapes) -> bool:
    is_hypercube = shapes.kept == shapes.size == 2**ensemble.d
    return is_hypercube and perturbations.perturb is None and ensemble.has_exact_ties


def plan_of(
    ensemble: Ensemble,
    perturbations: Perturbations,
    scoring: Scoring,
    shapes: ModelShapes,
    dtype: Precision | None,
    targets: tuple[Target, ...],
) -> Plan:
    """Settle how a trial is solved and scored.

    Args:
        dtype: None takes the precision that the trial needs.
        targets: all those of a study. The ones that go the same way as this trial's share its plan.
    """
    dims = dimensions_up_to(scoring.dims, shapes.kept)
    is_noisy = is_set(perturbations.noise)
    applies = {"pmi": not is_set(scoring.epsilon), "ratio": shapes.kept == shapes.size}
    closed = tuple(target for target in targets if target in shapes.closed_forms and applies[target])
    if (
        scoring.solver == "auto"
        and scoring.target in closed
        and not (is_noisy or perturbations.changes_cells)
    ):
        solver = CLOSED_FORM
        targets = closed
    else:
        solver = _solver(scoring.solver, shapes, dims[-1])
    # Noise that comes as an array may turn out to be 0.
    may_be_noiseless = perturbations.pairs is None and not (
        isinstance(perturbations.noise, float) and is_noisy
    )
    is_exact = may_be_noiseless and has_exact_ties(ensemble, perturbations, shapes)
    by_symmetry = solver == CLOSED_FORM and is_exact and not perturbations.questions_sample
    resolution = resolution_of(shapes, perturbations, dims, scoring.protocol)

    wants_float64 = dtype is np.float64 or (
        dtype is None and has_float64() and resolution.prefers_float64(perturbations)
    )
    if may_be_noiseless and solver in SOLVERS and SOLVERS[solver].is_iterative:
        may_tie_falsely = any(resolution.crowded) and not is_exact
        may_be_dense = scoring.solver == "auto" and shapes.kept <= MOST_WORDS_FOR_PRECISION
        if wants_float64 and may_tie_falsely and may_be_dense:
            solver = "eigh"
        else:
            wants_float64 = dtype is np.float64
    dtype = np.float64 if wants_float64 else np.float32
    return Plan(
        shapes=shapes,
        dtype=dtype,
        dims=dims,
        order=scoring.order,
        solver=solver,
        targets=targets,
        may_be_noiseless=may_be_noiseless,
        has_exact_ties=is_exact,
        by_symmetry=by_symmetry,
        resolution=resolution,
    )


def has_float64() -> bool:
    return jax.default_backend() != "tpu"


def _solver(name: str, shapes: ModelShapes, k: int) -> str:
    if name != BANDED:
        try:
            return choose_solver(name, shapes.kept, k)
        except JaxsemError as error:
            raise JaxsemError(f"{error} {BANDED_REMEDY}") from None
    require(
        "pmi" in shapes.closed_forms,
        "The solver banded needs a PMI of low rank, which a model declares with pmi_core and features. "
        "This one does not, or has traced values, with which that cannot be checked. Use another solver.",
    )
    require(
        k <= (most := shapes.kept - shapes.rank),
        f"With {shapes.kept:,} words and a PMI of rank {shapes.rank}, the solver banded gives at most "
        f"{max(most, 0):,} dimensions; got {k:,}. Lower --dims, or use another solver.",
    )
    return BANDED
