"""Do embeddings learned by gradient descent match the closed form?"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import numpy as np
import xarray as xr

from ...analogy.protocols import PROTOCOLS
from ...analogy.question_files import read_questions
from ...core.errors import one_of, positive, require, whole
from ...core.parsing import dimensions, dimensions_up_to, listed
from ...engine.collect import Table, Task
from ...engine.devices import Program, use_all_cores
from ...engine.runner import Runner
from ...files.output import PathLike
from ...linalg.eigen import eigenpairs
from ...linalg.targets import check_target, target_matrix
from ...system import hosts
from ...training.trainer import WHOLE_TABLE_WORDS, default_optimizer, default_steps, recorded_steps
from ..inputs import COUNTING_OPTIONS, as_counts, describe_text, split_counting
from ..methods import COUNTING, TRAINED, objective_for, training_options
from ..results import check_writable, study_folder
from ..simulation.trial import Perturbed, draw_sample, parameters_of
from ..sweep.run import code_fingerprint, plan_single
from .fit_trial import compare_once

INNER_AXES = {
    "subspace_angles": ("rank",),
    "singular_values_course": ("step", "rank"),
    **{f"{name}_course": ("step",) for name in ("loss", "gram_error", "accuracy")},
}
# Eigenpairs beyond K that are found for text, to see a band of equal eigenvalues that K cuts.
BAND_MARGIN = 16


@dataclass(frozen=True)
class _Subject:
    """What is embedded. `trial(fit, setting, realization, noise_seed)` gives `fit` its inputs."""

    options: dict[str, Any]
    size: int
    trial: Callable[..., dict[str, Any]]
    setting: Any = None
    x64: bool = False
    attributes: int = 0
    has_own_code: bool = False


def compare(
    source: Any = None,
    questions: Any = "google",
    *,
    method: Any = "l2",
    dims: Any = None,
    optimizer: Any = None,
    learning_rate: float | None = None,
    steps: int | None = None,
    init_scale: float | None = None,
    bias: bool = True,
    tolerance: float | None = None,
    out: PathLike | None = None,
    force: bool = False,
    progress: bool = True,
    memory: float | None = None,
    chunk_size: int | None = None,
    **options: Any,
) -> xr.Dataset:
    """Train embeddings from random starts, and measure how near they come to the known optimum.

    `matches` is 1 for a trial within `tolerance`, 0 for one outside it, and NaN where no optimum is known.
    For "l2" it judges `gram_error`, against the nearest spectral optimum. For "sgns" and "glove" it judges
    `product_error`, against shifted PMI and log counts, if the dimension can hold them.

    Select a method with `result.sel({"method": "l2"})`, since xarray has its own keyword of that name.

    Args:
        source: `Counts`, a counts file or a corpus. Without it, a model is studied.
        questions: for text, as for `read_questions`.
        method: any of "l2", "sgns" and "glove".
        dims: by default d for a model, and 100 for text.
        optimizer, learning_rate, steps, init_scale: as for `train`.
        bias: whether "sgns" and "glove" have biases.
        tolerance: by default 1e-4, or 1e-2 in float32, where a loss resolves no more.
        out, force, memory, chunk_size: as for `sweep`.
        options: for a model, those of `Study`, one value each, with `float64` on by default. For text,
            those of `count`, and `target`, `epsilon`, `protocol`, `realizations`, `seed` and `float64`.
    """
    use_all_cores()
    methods = listed("method", method, partial(one_of, choices=TRAINED))
    training = training_options(optimizer, learning_rate, steps, init_scale)
    require(
        out is None or isinstance(optimizer, str | None),
        "An Optax optimiser cannot be recorded, so its study cannot be saved. Name one, or drop out=.",
    )
    tolerance = None if tolerance is None else positive("tolerance", tolerance)
    check_writable(out)
    subject = (
        _model(dims, options)
        if source is None
        else _text(source, questions, methods, dims, options, progress)
    )
    described = subject.options
    objectives = {
        name: objective_for(name, source is not None, described["target"], described["epsilon"], bias)
        for name in methods
    }
    optimizers = [
        training.get("optimizer", default_optimizer(each, subject.size)) for each in objectives.values()
    ]
    # The methods share one axis of steps.
    training.setdefault("steps", max(default_steps(subject.size, each) for each in optimizers))
    tolerance = tolerance or (1e-4 if described["float64"] else 1e-2)

    tasks = []
    for name, dim in itertools.product(methods, described["dims"]):
        fit = partial(
            compare_once,
            objective=objectives[name],
            dim=dim,
            protocol=described["protocol"],
            tolerance=tolerance,
            training=training,
        )
        cells = 12 * subject.size**2 + 60 * subject.size * dim
        work = 20.0 * training["steps"] * subject.size**2 * dim
        program = Program(
            partial(subject.trial, fit), 8 * cells, work, subject.x64, on_host=source is not None
        )
        tasks.append(Task({"method": name, "dim": dim}, program, subject.setting))
    named = {
        name: value if isinstance(value, str | int | float) else "<own>" for name, value in training.items()
    }
    described |= {"method": methods, "bias": bool(bias), "tolerance": tolerance, **named}
    if subject.has_own_code:
        described["own_code"] = code_fingerprint(tasks)

    dtype = np.float64 if described["float64"] else np.float32
    axes = {"method": methods, "dim": described["dims"]}
    table = Table(axes, INNER_AXES, described["realizations"], described.get("noise_seeds", 1), dtype, False)
    marks = recorded_steps(training["steps"])
    with study_folder(out, force, "compare", described) as folder:
        runner = Runner(tasks, table, memory, chunk_size)
        table.reserve("subspace_angles", (max(described["dims"]),))
        table.reserve("singular_values_course", (len(marks), max(described["dims"])))
        runner.run(folder.store, progress)
        return folder.save(
            xr.Dataset() if hosts.rank() else table.dataset(subject.attributes).assign_coords(step=marks)
        )


def _model(dims: Any, options: dict[str, Any]) -> _Subject:
    for name in set(options) & set(COUNTING_OPTIONS):
        require(False, f"{name} applies to text. Give a corpus.")
    study, design, setting = plan_single({"float64": True} | options, "compare")
    require(
        design.kept <= WHOLE_TABLE_WORDS,
        f"compare takes models of up to {WHOLE_TABLE_WORDS:,} words; got {design.kept:,}. "
        "Lower --attributes or --keep.",
    )
    wanted = dimensions_up_to(study.attributes[0] if dims is None else dims, design.kept)

    def trial(fit: Any, setting: Any, realization: Any, noise_seed: Any) -> dict[str, Any]:
        sample = draw_sample(design, setting, realization, noise_seed)
        source = Perturbed(sample)
        spectrum = eigenpairs(target_matrix(source, study.target[0], epsilon=study.epsilon), solver="eigh")
        return fit(source, spectrum, sample.questions, key=sample.key) | parameters_of(sample.model)

    described = study.to_dict() | {"dims": wanted, "target": study.target[0]}
    return _Subject(
        described, design.kept, trial, setting, design.needs_x64, study.attributes[0], bool(study.own_code)
    )


def _text(
    source: Any, questions: Any, methods: Any, dims: Any, options: dict[str, Any], progress: bool
) -> _Subject:
    counting, rest = split_counting(options)
    chosen = {
        "target": "pmi",
        "epsilon": 0.01,
        "protocol": "cosadd",
        "realizations": 1,
        "seed": 0,
        "float64": False,
    }
    require(
        set(rest) <= set(chosen), f"{', '.join(set(rest) - set(chosen))} applies to a model, not to text."
    )
    chosen |= rest
    target, epsilon, float64 = chosen["target"], chosen["epsilon"], bool(chosen["float64"])
    chosen["target"] = check_target(target, epsilon, 1, 1)  # type: ignore[arg-type]
    chosen["protocol"] = one_of("protocol", chosen["protocol"], PROTOCOLS)
    chosen["realizations"] = whole("realizations", chosen["realizations"])
    seed = whole("seed", chosen["seed"], 0, 2**31 - 1)
    dims = dimensions(100 if dims is None else dims)
    worded = read_questions(questions)
    # All methods get the same counts: those that suit the first.
    counts = as_counts(source, counting, progress, dims[-1], **COUNTING[methods[0]])
    wanted, encoded = dimensions_up_to(dims, counts.size), worded.encode(counts.words)

    @cache
    def spectrum() -> Any:
        operator = target_matrix(counts, target, epsilon=epsilon)  # type: ignore[arg-type]
        return eigenpairs(
            operator, min(wanted[-1] + BAND_MARGIN, counts.size), tolerance=1e-8 if float64 else 1e-4
        )

    def trial(fit: Any, _setting: Any, realization: Any, _noise_seed: Any) -> dict[str, Any]:
        return fit(counts, spectrum(), encoded, key=jax.random.fold_in(jax.random.key(seed), realization))

    return _Subject(
        chosen | {"dims": wanted, **describe_text(counts, worded)}, counts.size, trial, x64=float64
    )
