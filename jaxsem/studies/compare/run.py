"""Do embeddings learned by gradient descent match the closed form?"""

import itertools
from collections.abc import Callable
from functools import cache, partial
from typing import cast

import numpy as np
import xarray as xr

from ...core.options import Record, as_record
from ...montecarlo.devices import CompiledTrial, use_all_cores
from ...montecarlo.runner import GridPoint, Runner
from ...montecarlo.table import Table
from ...simulation.model_or_text import SWEEP_ONLY
from ...simulation.planning import REMEDY, labelled
from ...simulation.sample import CHECKS
from ...system import hosts
from ...training.objectives import L2, Objective
from ...training.trainer import INIT_SCALE, WHOLE_TABLE_WORDS, default_rate, recorded_steps
from ..command import takes
from ..methods import TRAINING_VERSION, Schedule, schedule, weighted_objective
from ..results import check_writable, describe, destination
from .fit_trial import Fit, Pace, disagreement
from .options import CompareOptions
from .subjects import StaticInputs, model_subject, text_subject

INNER_AXES: dict[str, tuple[str, ...]] = {
    "subspace_angles": ("rank",),
    "singular_values_course": ("step", "rank"),
    **{f"{name}_course": ("step",) for name in ("loss", "gram_error", "accuracy")},
}
# However small the model, a step takes as long as this many operations.
STEP_WORK = 2e6


@takes(CompareOptions)
def compare(options: CompareOptions) -> xr.Dataset:
    """Train embeddings from random starts, and measure how near they come to the known optimum.

    The method "l2" is judged by `gram_error`, against the spectral embedding. "sgns" and "glove" are judged
    by `product_error`, against the shifted PMI and the log counts, if the dimension is large enough to hold
    those. Their separate word and context vectors are balanced before they are scored, as `train` does it.

    A model's options take one value each. `vary` makes an axis of one of them, or of an option of the
    training. Learning rates and initial scales share one compiled program.

    Returns:
        A dataset over `method`, `dim` and the trials. `matches` is 1 for a fit whose error is within
        `tolerance`, 0 for any other, and NaN where no optimum is known. A fit that diverges has `valid` and
        `matches` 0, and NaN errors. Select a method with `result.sel({"method": "l2"})`, since xarray has its
        own keyword of that name.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.compare(strengths=[0.9, 0.5], optimizer="sgd", realizations=2)
        >>> result.matches.values.ravel().tolist()
        [1.0, 1.0]
    """
    use_all_cores()
    options.refuse_idle_axes()
    check_writable(options)
    subject = model_subject(options) if options.source is None else text_subject(options)
    variants = cast(list[tuple[Record, CompareOptions]], options.variants)
    objectives = [
        {str(method): _objective(method, each) for method in options.method} for _, each in variants
    ]
    schedules = [
        {method: schedule(each, objective, subject.size) for method, objective in its.items()}
        for (_, each), its in zip(variants, objectives, strict=True)
    ]
    # All fits share one axis of steps.
    steps, dims = max(each["steps"] for its in schedules for each in its.values()), subject.dims
    dtype = np.float64 if options.float64 else np.float32

    @cache
    def program(static: StaticInputs, fit: Fit) -> CompiledTrial:
        return CompiledTrial(
            partial(static.trial, fit),
            8 * (12 * subject.size**2 + 60 * subject.size * fit.dim),
            steps * (STEP_WORK + 20.0 * subject.size**2 * fit.dim),
            static.x64,
            on_host=options.source is not None,
            checks=CHECKS,
            remedy=REMEDY,
            disagreement=disagreement,
            revised=("spectral_accuracy",),
        )

    points = []
    for (index, (at, each)), method, dim in itertools.product(enumerate(variants), options.method, dims):
        chosen, (static, traced) = schedules[index][method], subject.at(at, each)
        fit = Fit(objectives[index][method], dim, each.protocol, each.tolerance, chosen["optimizer"], steps)
        rate = chosen["learning_rate"]
        pace = Pace(None if rate is None else dtype(rate), dtype(chosen["init_scale"]))
        where = at | {"method": method, "dim": dim}
        points.append(GridPoint(where, program(static, fit), (traced, pace), TRAINING_VERSION))
    axes = options.shown_axes | {"dim": dims}
    table = Table(axes, options.realizations, options.noise_seeds, dtype, parameter_axes=options.model_axes)
    runner = Runner(points, table, options.memory, options.chunk_size, "Use fewer --realizations or --dims.")
    used, implied = _training_record(schedules, subject.size)
    found = subject.found | used | {"dims": dims, "steps": steps}
    study = describe("compare", options, found, implied, {*SWEEP_ONLY, "training_version"} - {"vary"})

    with destination(options, study, runner.reproduces) as place:
        marks = recorded_steps(steps)
        table.reserve("subspace_angles", (dims[-1],))
        table.reserve("singular_values_course", (len(marks), dims[-1]))
        runner.run(place.store, options.progress)
        if hosts.rank():
            return place.save(xr.Dataset())
        result = labelled(table, INNER_AXES, subject.attributes).assign_coords(step=marks)
        return place.save(result.assign_attrs(options.recorded_layout))


def _objective(method: str, options: CompareOptions) -> Objective:
    if method == "l2":
        return L2(options.target[0], options.epsilon if options.target[0] == "pmi" else None)
    is_text = options.source is not None
    return weighted_objective(method, options, options.smoothing, options.bias, is_text=is_text)


def _training_record(schedules: list[dict[str, Schedule]], size: int) -> tuple[Record, Record]:
    """How the fits are trained, and what earlier releases did where they recorded nothing."""

    def by_method(value_of: Callable[[str, Schedule], object]) -> object:
        """None stands for a value that changes along the varied axes."""
        found = {
            method: {as_record(value_of(method, its[method])) for its in schedules} for method in schedules[0]
        }
        each = {method: values.pop() if len(values) == 1 else None for method, values in found.items()}
        return each if len(set(each.values())) > 1 else next(iter(each.values()))

    used = {
        "optimizer": by_method(lambda _, one: one["optimizer"]),
        "learning_rate": by_method(lambda _, one: one["learning_rate"]),
        "init_scale": by_method(lambda _, one: one["init_scale"]),
        "training_version": TRAINING_VERSION,
    }
    return used, {
        "optimizer": by_method(
            lambda method, _: "lbfgs" if method == "l2" or size <= WHOLE_TABLE_WORDS else "adam"
        ),
        "learning_rate": by_method(
            lambda _, one: one["learning_rate"] and default_rate(str(one["optimizer"]))
        ),
        "init_scale": INIT_SCALE,
    }
