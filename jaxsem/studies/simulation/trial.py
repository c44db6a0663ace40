"""One trial of a study, from its seeds to its scores."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ...analogy.scorer import ACCELERATOR_CELLS, score_on
from ...core.arrays import matmul
from ...core.errors import require
from ...core.parsing import dimensions_up_to
from ...core.questions import Questions, Scores
from ...core.spectrum import Embedding, Spectrum
from ...linalg.eigen import choose_solver, eigenpairs, solver_cells
from ...linalg.targets import from_log_ratio
from ...model import MODELS, grid, perturb
from ...model.base import AttributeModel, log_pair_weights
from .study import SECOND_PARAMETER, Study

STRONGEST, WEAKEST = -1, -2
# Tight enough that accuracies match those of dense `eigh`.
LANCZOS_TOLERANCE = 1e-4


class Trial(eqx.Module):
    """Everything about one trial, as `measure` and `rebuild_trial` give it.

    Attributes:
        words: the indices in the model of the words that were kept.
        log_ratio: log M of those words, after all perturbations.
        target: the matrix that was embedded.
    """

    model: AttributeModel
    words: Int[Array, " word"]
    log_ratio: Float[Array, "word word"]
    target: Float[Array, "word word"]
    spectrum: Spectrum
    embedding: Embedding
    questions: Questions
    scores: Scores


class Setting(NamedTuple):
    """What varies between runs of one compiled program. `target` indexes the design's targets."""

    seed: Any
    target: Any
    noise: Any
    epsilon: Any
    pairs: Any
    pruned: Any


@dataclass(frozen=True)
class Design:
    """What fixes a compiled program. Its `study` has one value on each axis, but all its targets."""

    study: Study
    solver: str
    size: int
    kept: int
    levels: int
    dims: tuple[int, ...]

    @property
    def dtype(self) -> Any:
        return np.float64 if self.study.float64 else np.float32

    @property
    def needs_x64(self) -> bool:
        return self.study.float64 or self.study.pairs is not None

    @property
    def uses_symmetry(self) -> bool:
        study = self.study
        is_even = study.model == "binary" and set(study.asymmetry) == {1}
        return is_even and self.solver == "closed" and self.kept == self.size and not study.questions_sample

    def question_rows(self) -> int:
        d = self.study.attributes[0]
        if self.uses_symmetry:
            return d * (d - 1) // 2
        return grid.question_capacity(self.levels, d, self.kept, self.study.questions_sample)

    def bytes_per_trial(self, backend: str) -> int:
        """An estimate of the most memory that a trial holds."""
        d, k, words, rows = self.study.attributes[0], self.dims[-1], self.kept, self.question_rows()
        cells = 4 * words * (k + d) + 16 * rows + 4 * k * d * d
        cells += 4 * min(rows * words, max(16 * words, 2**21 if backend == "cpu" else ACCELERATOR_CELLS))
        if words < self.size:
            cells += 4 * self.size + 2 * words * d * d
        if self.solver != "closed":
            cells += (12 if self.study.pairs else 2.5) * words**2 + solver_cells(
                self.solver, words, k, max(k, 8)
            )
        return int(cells * np.dtype(self.dtype).itemsize)

    def work(self) -> float:
        """Very roughly, the floating-point operations of a trial. It sets how many go into a chunk."""
        solving = 0 if self.solver == "closed" else 20 * self.kept**2 * min(self.kept, 200 * self.dims[-1])
        return 1e6 + solving + 4.0 * self.question_rows() * self.kept * self.dims[-1]


def model_outline(study: Study, attributes: int) -> AttributeModel:
    """The study's model with shapes in place of arrays."""
    return eqx.filter_eval_shape(lambda: draw_model(study, attributes, jnp.int32(0), jnp.int32(0)))


def plan_trial(
    study: Study, outline: AttributeModel, point: dict[str, Any], closed_forms: tuple[str, ...]
) -> tuple[Design, Setting]:
    """The design and the setting for one `point`, which has a value for each axis of the study."""
    target, noise, pairs, pruned = (point[axis] for axis in ("target", "noise", "pairs", "prune_attribute"))
    kept = perturb.kept_count(outline.size, point["keep"])
    dims = dimensions_up_to(
        study.dims if study.dims == "all" else [k for k in study.dims if k <= kept] or study.dims[0], kept
    )
    is_exact = not (noise or pairs or pruned or study.perturb)
    applies = {"pmi": not study.epsilon, "ratio": kept == outline.size}
    closed_targets = tuple(name for name in study.target if name in closed_forms and applies[name])
    is_closed = study.solver == "auto" and is_exact and target in closed_targets
    solver = "closed" if is_closed else choose_solver(study.solver, kept, dims[-1])
    # Traced values get fixed stand-ins, so that equal programs have equal designs.
    fixed = replace(
        study,
        attributes=point["attributes"],
        keep=point["keep"],
        target=closed_targets if is_closed else study.target,
        noise=0 if is_closed else float(any(study.noise)),
        pairs=pairs and 1,
        prune_attribute=pruned and 1,
        dims="all",
        seed=0,
        realizations=1,
        noise_seeds=1,
        summary_only=False,
    )
    design = Design(fixed, solver, outline.size, kept, len(outline.levels), dims)
    setting = Setting(
        np.int32(study.seed),
        np.int32(fixed.target.index(target)),
        design.dtype(noise),
        design.dtype(study.epsilon),
        np.float64(pairs) if pairs else np.float32(0),
        np.int32({"strongest": STRONGEST, "weakest": WEAKEST}.get(pruned, pruned or 0)),
    )
    return design, setting


def closed_forms_of(outline: AttributeModel) -> tuple[str, ...]:
    parts = eqx.filter_eval_shape(lambda model: {"pmi": model.pmi_core(), "ratio": model.factors()}, outline)
    return tuple(target for target, part in parts.items() if part is not None)


def _realization_key(seed: Any, realization: Any) -> Array:
    # Any two words make a Threefry key. Each hash that is spared is a loop less to compile.
    words = jnp.stack([jnp.asarray(word, jnp.uint32) for word in (seed, realization)])
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def draw_model(study: Study, attributes: int, seed: Any, realization: Any) -> AttributeModel:
    """The model depends on the seed and the realization alone."""
    dtype = np.float64 if study.float64 else np.float32
    strength_key, other_key = jax.random.split(_realization_key(seed, realization))
    strengths = jnp.asarray(study.strengths(strength_key, attributes), dtype)
    require(
        strengths.shape == (attributes,),
        f"The prior must return {attributes} strengths; got {strengths.shape}.",
    )
    if callable(study.model):
        model = study.model(other_key, strengths)
        require(isinstance(model, AttributeModel), "The function in `model` must return an AttributeModel.")
        return jax.tree.map(lambda leaf: leaf.astype(dtype) if eqx.is_inexact_array(leaf) else leaf, model)
    second = jnp.asarray(getattr(study, SECOND_PARAMETER[study.model][0]), dtype)
    if study.model == "correlated":
        draws = jnp.triu(jax.random.normal(other_key, (attributes, attributes), jnp.float32), 1)
        second = jnp.clip(second * (draws + draws.T), -0.99, 0.99)
    return MODELS[study.model](strengths, second)


class Sample(NamedTuple):
    """A trial's random inputs. `words` is None if all are kept, and `key` is for what comes after."""

    model: AttributeModel
    words: Any
    log_ratio: Array
    log_weights: Array
    questions: Questions
    key: Any


@dataclass(frozen=True)
class Perturbed:
    """A sample as co-occurrences: P(i,j) is proportional to w(i) w(j) M(i,j), with the perturbed M."""

    sample: Sample

    @property
    def size(self) -> int:
        return len(self.sample.log_ratio)

    @property
    def marginals(self) -> Array:
        return self.joint().sum(1)

    def joint(self, rows: Any = None, columns: Any = None) -> Array:
        weights = self.sample.log_weights
        return _block(
            jax.nn.softmax(self.sample.log_ratio + weights[:, None] + weights, axis=None), rows, columns
        )

    def log_ratio(self, rows: Any = None, columns: Any = None) -> Array:
        return _block(self.sample.log_ratio, rows, columns)


def _block(matrix: Array, rows: Any, columns: Any) -> Array:
    return matrix[slice(None) if rows is None else rows][:, slice(None) if columns is None else columns]


def draw_sample(design: Design, setting: Setting, realization: Any, noise_seed: Any) -> Sample:
    study, d = design.study, design.study.attributes[0]
    model = draw_model(study, d, setting.seed, realization)
    # Splitting a key is folding 0, 1, … into it, so the offset keeps these apart from the model's keys.
    trial_key = jax.random.fold_in(_realization_key(setting.seed, realization), noise_seed + 2)
    word_key, question_key, pair_key, noise_key, own_key, key = jax.random.split(trial_key, 6)
    words = None if design.kept == design.size else perturb.keep_words(word_key, design.size, study.keep[0])
    log_ratio, log_weights = model.log_ratio(words, words), model.log_weights(words)
    if study.pairs:
        counts = perturb.draw_pairs(pair_key, jnp.exp(log_pair_weights(model, words, words)), setting.pairs)
        log_ratio, log_weights = (
            perturb.estimate_log_ratio(counts),
            jnp.log((counts + 0.5).mean(1) / setting.pairs),
        )
    log_ratio = log_ratio.astype(design.dtype)
    if study.noise[0]:
        log_ratio = perturb.add_noise(noise_key, log_ratio, setting.noise)
    if study.prune_attribute:
        by_strength = 1 + jnp.where(
            setting.pruned == STRONGEST, model.strengths.argmax(), model.strengths.argmin()
        )
        pruned = jnp.where(setting.pruned > 0, setting.pruned, by_strength)
        log_ratio = perturb.prune_pairs(log_ratio, model.attributes(words), pruned)
    if study.perturb:
        shape, log_ratio = log_ratio.shape, study.perturb(own_key, log_ratio, model.attributes(words))
        require(jnp.shape(log_ratio) == shape, f"perturb must return a matrix of shape {shape}.")
    if design.uses_symmetry:
        questions = grid.representative_questions(d)
    else:
        questions = model.questions(words, sample=study.questions_sample, key=question_key)
    return Sample(
        model, words, log_ratio.astype(design.dtype), log_weights.astype(design.dtype), questions, key
    )


def run_trial(design: Design, backend: str, setting: Setting, realization: Any, noise_seed: Any) -> Trial:
    """Under `jit`, matrices that nothing uses are never formed, as on the closed-form path."""
    study, k = design.study, design.dims[-1]
    sample = draw_sample(design, setting, realization, noise_seed)
    branches = [
        partial(from_log_ratio, name, epsilon=setting.epsilon if study.epsilon else 0.0)
        for name in study.target
    ]
    target = jax.lax.switch(setting.target, branches, sample.log_ratio)
    if design.solver == "closed":
        closed_form = partial(sample.model.spectrum, k=k, order=study.order, words=sample.words)
        spectrum = jax.lax.switch(setting.target, [partial(closed_form, name) for name in study.target])
    else:
        spectrum = eigenpairs(target, k, order=study.order, solver=design.solver, tolerance=LANCZOS_TOLERANCE)
    embedding = spectrum.embedding()
    scores = score_on(backend, embedding, sample.questions, design.dims, study.protocol, echoes=False)
    words = jnp.arange(design.size) if sample.words is None else sample.words
    return Trial(sample.model, words, sample.log_ratio, target, spectrum, embedding, sample.questions, scores)


def parameters_of(model: AttributeModel) -> dict[str, Array]:
    leaves = jax.tree.leaves_with_path(eqx.filter(model, eqx.is_array))
    return {
        "parameter:" + jax.tree_util.keystr(path, simple=True, separator="_"): leaf for path, leaf in leaves
    }


def is_symmetric(design: Design, log_ratio: Array) -> Any:
    """Checked for users' code only, since `eigh` would quietly read just one triangle."""
    if design.solver == "closed" or not {"model", "perturb"} & set(design.study.own_code):
        return jnp.array(True)
    return ~(jnp.abs(log_ratio - log_ratio.T) > 1e-4 * (1 + jnp.abs(log_ratio))).any()


def record_trial(
    design: Design, backend: str, setting: Setting, realization: Any, noise_seed: Any
) -> dict[str, Array]:
    """What a sweep keeps of a trial."""
    trial = run_trial(design, backend, setting, realization, noise_seed)
    scores, members = trial.scores, grid.family_members(trial.model.n_attributes)
    record = {
        "accuracy": scores.accuracy,
        "eigenvalues": trial.spectrum.values,
        "answered": scores.answered.sum(),
    }
    if len(scores.answered) == len(members):
        record["attribute_accuracy"] = matmul(scores.correct, members) / matmul(scores.answered, members)
    measured = design.study.measure(trial) if design.study.measure else {}
    require(isinstance(measured, dict), "measure must return a dict of arrays.")
    for name, value in measured.items():
        require(str(name).isidentifier() and name not in record, f"measure cannot use the name {name!r}.")
        require(not jnp.iscomplexobj(value), f"measure must return real numbers; {name} is complex.")
        record[name] = jnp.asarray(value)
    checks = {"check:symmetric": is_symmetric(design, trial.log_ratio), "check:solved": trial.spectrum.valid}
    return record | parameters_of(trial.model) | checks
