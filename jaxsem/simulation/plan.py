"""What fixes a trial: the static plan that is compiled, and the values that are traced."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core.choices import Order, ProtocolName, Target
from ..core.types import Questions, Spectrum
from ..models.base import Model
from ..models.factors import shapes_of
from ..reports.turning import TurningPoints
from ..scoring.kernels import ACCELERATOR_CELLS
from .ensemble import Ensemble
from .noiseless import MOST_PROBES, PROBE_CELLS
from .options import Measurement, Perturbation

UNSOLVED = (
    "the eigensolver failed or did not converge. A target that holds NaN or overflows does "
    "that: lower the noise, or try --float64 or --solver eigh."
)
PRUNED_BY_STRENGTH = {"strongest": -1, "weakest": -2}


class TracedValues(NamedTuple):
    """What varies between runs of one compiled trial. `target` indexes the plan's targets.

    Attributes:
        numbers: those of the ensemble's `prior`, `parameter` and `zipf`, where they are varied.
        keywords: for each option that holds a user's function, the varied parameters of that function.
    """

    seed: ArrayLike
    target: ArrayLike
    noise: ArrayLike
    epsilon: ArrayLike
    pairs: ArrayLike
    pruned: ArrayLike
    numbers: Mapping[str, ArrayLike]
    keywords: Mapping[str, Mapping[str, ArrayLike]]


class Sample(NamedTuple):
    """`words` is None if all are kept, and `key` is for what comes after."""

    model: Model
    words: Array | None
    log_ratio: Array
    log_weights: Array
    questions: Questions
    noise_key: Array
    key: Array


class TrialSolver(abc.ABC):
    """How a trial gets its spectrum.

    Attributes:
        needs_matrix: whether log M is formed.
        draws_noise: whether it draws the noise itself, so that no noisy log M exists.
        failure: the cause and the remedy, when its spectrum is not valid.
    """

    needs_matrix: ClassVar[bool]
    draws_noise: ClassVar[bool] = False
    failure: ClassVar[str] = UNSOLVED

    @property
    def is_iterative(self) -> bool:
        return False

    def most_pairs(self, words: int) -> int:
        return words

    @abc.abstractmethod
    def cost(self, plan: "StaticPlan") -> tuple[float, float]:
        """Roughly, the numbers that it holds and its floating-point operations."""

    @abc.abstractmethod
    def spectrum(
        self, plan: "StaticPlan", traced: TracedValues, sample: Sample, target: Array, k: int
    ) -> Spectrum: ...


@dataclass(frozen=True)
class StaticPlan:
    """All that is known when a trial is compiled. Grid points with equal plans share one program.

    Attributes:
        size: the model's words, of which the fraction `keep` leaves `kept`.
        uses_symmetry: whether one question may stand for each family.
        may_be_noiseless: whether a trial may be free of the randomness that keeps eigenvalues apart.
        has_exact_ties: whether words that nearly coincide in such a trial do so exactly.
        varied: the names of the axes that `vary` adds, which no variable may have.
        questions: the rows of questions, padding included, in `families` families.
        is_brief: whether so few trials are to run that compiling quickly matters most.
    """

    ensemble: Ensemble
    size: int
    keep: float
    kept: int
    has_pairs: bool
    has_noise: bool
    has_pruning: bool
    perturb: Perturbation | None
    targets: tuple[Target, ...]
    has_epsilon: bool
    solver: TrialSolver
    order: Order
    dims: tuple[int, ...]
    protocol: ProtocolName
    questions_sample: int | None
    uses_symmetry: bool
    may_be_noiseless: bool
    has_exact_ties: bool
    measure: Measurement | None
    turning_points: TurningPoints
    varied: tuple[str, ...]
    questions: int = 0
    families: int = 0
    is_brief: bool = False

    @property
    def dtype(self) -> type[np.floating]:
        return self.ensemble.dtype

    @property
    def needs_x64(self) -> bool:
        return self.dtype is np.float64 or self.has_pairs

    def given(self, traced: TracedValues) -> "StaticPlan":
        """With the varied values of one point in place of those that the plan was made with."""
        fields: dict[str, object] = dict(traced.numbers)
        holders = {"prior": self.ensemble, "model": self.ensemble, "perturb": self, "measure": self}
        for option, keywords in traced.keywords.items():
            field = "prior" if option == "strengths" else option
            fields[field] = partial(getattr(holders[field], field), **keywords)
        steps = {name: fields.pop(name) for name in ("perturb", "measure") if name in fields}
        return replace(self, ensemble=replace(self.ensemble, **fields), **steps)  # type: ignore[arg-type]

    def bytes_per_trial(self, backend: str) -> int:
        """An estimate of the most memory that a trial holds."""
        d, k, words, rows = self.ensemble.attributes, self.dims[-1], self.kept, self.questions
        cells = 4 * words * (k + d) + 16 * rows + 8 * k * self.families
        cells += 4 * min(rows * words, max(16 * words, 2**21 if backend == "cpu" else ACCELERATOR_CELLS))
        if self.ensemble.factors:
            cells += 2 * words * sum(shape.levels for shape in shapes_of("factors", self.ensemble.factors))
        if self.may_be_noiseless and not self.has_exact_ties:
            cells += 4 * min(MOST_PROBES * words, 2 * PROBE_CELLS)
        if words < self.size:
            cells += 4 * self.size + 4 * words * self.families
        return int((cells + self.solver.cost(self)[0]) * np.dtype(self.dtype).itemsize)

    def work(self) -> float:
        """Very roughly, the floating-point operations of a trial. It sets how many go into a chunk."""
        return 1e6 + self.solver.cost(self)[1] + 4.0 * self.questions * self.kept * self.dims[-1]
