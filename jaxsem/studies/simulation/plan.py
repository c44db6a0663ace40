"""What fixes a trial: the static plan that is compiled, and the values that are traced."""

import abc
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ...analogy.kernels.base import ACCELERATOR_CELLS
from ...core.choices import Order, ProtocolName, Target
from ...core.errors import require
from ...core.spectrum import Spectrum
from ...model import MODELS
from ...model.base import Model
from ...model.priors import Prior
from .options import Measurement, ModelFunction, Perturbation

if TYPE_CHECKING:
    from .sample import Sample

import equinox as eqx

UNSOLVED = (
    "the eigensolver failed or did not converge. A target that holds NaN or overflows does "
    "that: lower the noise, or try --float64 or --solver eigh."
)
PRUNED_BY_STRENGTH = {"strongest": -1, "weakest": -2}


class TracedValues(NamedTuple):
    """What varies between runs of one compiled trial. `target` indexes the plan's targets."""

    seed: ArrayLike
    target: ArrayLike
    noise: ArrayLike
    epsilon: ArrayLike
    pairs: ArrayLike
    pruned: ArrayLike


def realization_key(seed: ArrayLike, realization: ArrayLike) -> Array:
    # Any two words make a Threefry key. Each hash that is spared is a loop less to compile.
    words = jnp.stack([jnp.asarray(word, jnp.uint32) for word in (seed, realization)])
    return jax.random.wrap_key_data(words, impl="threefry2x32")


@dataclass(frozen=True)
class Ensemble:
    """The distribution of a study's models. `parameter` is the second option of a model that has a name."""

    model: str | ModelFunction
    prior: Prior
    parameter: tuple[float, ...] | float | None
    attributes: int
    dtype: type[np.floating]

    def draw(self, seed: ArrayLike, realization: ArrayLike) -> Model:
        d = self.attributes
        strength_key, other_key = jax.random.split(realization_key(seed, realization))
        strengths = jnp.asarray(self.prior(strength_key, d), self.dtype)
        require(strengths.shape == (d,), f"The prior must return {d} strengths; got {strengths.shape}.")
        return self.build(other_key, strengths)

    def build(self, key: Array, strengths: Array) -> Model:
        if isinstance(self.model, str):
            kind = MODELS[self.model]
            return kind.model(
                strengths, kind.draw(key, self.attributes, jnp.asarray(self.parameter, self.dtype))
            )
        model = self.model(key, strengths)
        require(
            isinstance(model, Model), "The function in `model` must return a jaxsem.Model or AttributeModel."
        )
        return jax.tree.map(
            lambda leaf: leaf.astype(self.dtype) if eqx.is_inexact_array(leaf) else leaf, model
        )

    @property
    def has_exact_ties(self) -> bool:
        return isinstance(self.model, str) and MODELS[self.model].has_exact_ties(np.asarray(self.parameter))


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

    def most_pairs(self, words: int) -> int:
        return words

    @abc.abstractmethod
    def cost(self, plan: "StaticPlan") -> tuple[float, float]:
        """Roughly, the numbers that it holds and its floating-point operations."""

    @abc.abstractmethod
    def spectrum(
        self, plan: "StaticPlan", traced: TracedValues, sample: "Sample", target: Array, k: int
    ) -> Spectrum: ...


@dataclass(frozen=True)
class StaticPlan:
    """All that is known when a trial is compiled. Grid points with equal plans share one program.

    Attributes:
        size: the model's words, of which the fraction `keep` leaves `kept`.
        uses_symmetry: whether one question may stand for each family.
        may_cut_band: whether a trial may be free of the randomness that keeps eigenvalues apart.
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
    may_cut_band: bool
    measure: Measurement | None
    questions: int = 0
    families: int = 0
    is_brief: bool = False

    @property
    def dtype(self) -> type[np.floating]:
        return self.ensemble.dtype

    @property
    def needs_x64(self) -> bool:
        return self.dtype is np.float64 or self.has_pairs

    def bytes_per_trial(self, backend: str) -> int:
        """An estimate of the most memory that a trial holds."""
        d, k, words, rows = self.ensemble.attributes, self.dims[-1], self.kept, self.questions
        cells = 4 * words * (k + d) + 16 * rows + 8 * k * self.families
        cells += 4 * min(rows * words, max(16 * words, 2**21 if backend == "cpu" else ACCELERATOR_CELLS))
        if words < self.size:
            cells += 4 * self.size + 4 * words * self.families
        return int((cells + self.solver.cost(self)[0]) * np.dtype(self.dtype).itemsize)

    def work(self) -> float:
        """Very roughly, the floating-point operations of a trial. It sets how many go into a chunk."""
        return 1e6 + self.solver.cost(self)[1] + 4.0 * self.questions * self.kept * self.dims[-1]
