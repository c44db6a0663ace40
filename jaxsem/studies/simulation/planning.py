"""From a study's options to the plan of each point of its grid."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, cast

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from ...core.choices import Target
from ...core.errors import JaxsemError, require, warn_idle
from ...core.options import Record
from ...core.parsing import dimensions_up_to
from ...engine.table import PARAMETER, Shape, Table
from ...linalg.eigen import choose_solver
from ...model import MODELS
from ...model.base import Model, closed_forms
from ...model.perturb import kept_count
from . import own_code
from .options import BANDED, Pruned, Study, axes_of
from .plan import PRUNED_BY_STRENGTH, Ensemble, StaticPlan, TracedValues, TrialSolver
from .sample import draw_questions, draw_words
from .solvers import Banded, ClosedForm, OnMatrix

MAX_POINTS = 100_000
REMEDY = "Use fewer --attributes or --dims, a smaller --keep, or --questions-sample."
BANDED_REMEDY = "For a noisy PMI, --solver banded with --target pmi and explicit --dims needs no matrix."


class PlannedPoint(NamedTuple):
    at: Record
    plan: StaticPlan
    traced: TracedValues


@dataclass(frozen=True)
class Outline:
    """What all models of an ensemble share.

    Attributes:
        rank: the size of their PMI's core, or 0 if they have none.
        example: one of them, if a user's own function made it.
    """

    ensemble: Ensemble
    size: int
    attributes: int
    closed_forms: tuple[Target, ...]
    rank: int
    example: Model | None


@dataclass(frozen=True)
class PlannedStudy:
    study: Study
    outlines: dict[int, Outline]
    points: list[PlannedPoint]

    def fingerprint(self, without: str = "") -> Record:
        distinct = {id(point.plan): (point.plan, point.traced) for point in self.points}
        return own_code.fingerprint(
            [name for name in self.study.own_code if name != without], distinct.values()
        )

    def findings(self) -> Record:
        """What a result records beside the options. Warns of strengths that the user's model never reads."""
        found, study = self.fingerprint(), self.study
        if callable(study.model) and study.to_dict()["strengths"] != Study.default_record()["strengths"]:
            with jax.enable_x64(study.float64):
                if all(own_code.ignores_strengths(each.ensemble) for each in self.outlines.values()):
                    warn_idle("strengths", "on your model function, which does not use them")
        return found

    def dataset(self, table: Table, named_axes: dict[str, tuple[str, ...]]) -> xr.Dataset:
        return labelled(table, named_axes, max(outline.attributes for outline in self.outlines.values()))


def labelled(table: Table, named_axes: dict[str, tuple[str, ...]], attributes: int = 0) -> xr.Dataset:
    """The table, with attributes and ranks counted from 1."""

    def inner_axes(name: str, shape: Shape) -> tuple[str, ...] | None:
        if name.startswith(PARAMETER) and len(shape) <= 2 and set(shape) == {attributes}:
            return ("attribute", "other_attribute")[: len(shape)]
        return named_axes.get(name)

    result = table.dataset(inner_axes)
    counted = [axis for axis in ("attribute", "other_attribute", "rank") if axis in result.dims]
    return result.assign_coords({axis: 1 + np.arange(result.sizes[axis]) for axis in counted})


def ensemble_of(study: Study, attributes: int) -> Ensemble:
    parameter = getattr(study, MODELS[study.model].parameter) if isinstance(study.model, str) else None
    return Ensemble(
        study.model, study.strengths, parameter, attributes, np.float64 if study.float64 else np.float32
    )


def _outline(study: Study, d: int) -> Outline:
    ensemble = ensemble_of(study, d)

    def shapes() -> tuple[Model, jax.Array, dict[Target, jax.Array]]:
        model = ensemble.draw(0, 0)
        return model, model.attributes(jax.numpy.arange(1)), closed_forms(model)

    model, attributes, forms = eqx.filter_eval_shape(shapes)
    count, rank = attributes.shape[-1], forms["pmi"].shape[0] if "pmi" in forms else 0
    for pruned in study.prune_attribute or ():
        is_known = hasattr(model, "strengths") if isinstance(pruned, str) else pruned <= count
        require(is_known and count, f"Cannot prune attribute {pruned} of {count}.")
    first = (
        own_code.check_first_draws(ensemble, study) if {"model", "strengths"} & set(study.own_code) else None
    )
    if first is None or isinstance(study.model, str):
        return Outline(ensemble, model.size, count, tuple(forms), rank, None)
    usable = own_code.true_closed_forms(first) if study.solver in ("auto", BANDED) else ()
    return Outline(ensemble, model.size, count, usable, rank, first)


def _closed_targets(study: Study, outline: Outline, keep: float) -> tuple[Target, ...]:
    """The targets whose spectra have closed forms when there is no noise."""
    if study.solver != "auto" or study.pairs or study.prune_attribute or study.perturb:
        return ()
    applies = {"pmi": not study.epsilon, "ratio": kept_count(outline.size, keep) == outline.size}
    return tuple(target for target in study.target if target in outline.closed_forms and applies[target])


def remedy_for(plan: StaticPlan) -> str:
    """What to change when a trial is too large."""
    return f"{REMEDY} {BANDED_REMEDY}" if plan.solver.needs_matrix and plan.has_noise else REMEDY


def _solver(study: Study, outline: Outline, kept: int, k: int) -> TrialSolver:
    if study.solver != BANDED:
        try:
            return OnMatrix(choose_solver(study.solver, kept, k))
        except JaxsemError as error:
            raise JaxsemError(f"{error} {BANDED_REMEDY}") from None
    require(
        "pmi" in outline.closed_forms,
        "The solver banded needs a PMI of low rank, which a model declares with pmi_core and features. "
        "This one does not, so use another solver.",
    )
    solver = Banded(outline.rank)
    require(
        k <= solver.most_pairs(kept),
        f"With {kept:,} words and a PMI of rank {outline.rank}, the solver banded gives at most "
        f"{max(solver.most_pairs(kept), 0):,} dimensions; got {k:,}. Lower --dims, or use another solver.",
    )
    return solver


def _static_plan(study: Study, outline: Outline, keep: float, is_closed: bool) -> StaticPlan:
    ensemble, kept = outline.ensemble, kept_count(outline.size, keep)
    wanted = (
        study.dims if study.dims == "all" else tuple(k for k in study.dims if k <= kept) or study.dims[:1]
    )
    dims = dimensions_up_to(wanted, kept)
    is_hypercube = ensemble.has_exact_ties and kept == 2**ensemble.attributes
    closed_targets = _closed_targets(study, outline, keep)
    plan = StaticPlan(
        ensemble=ensemble,
        size=outline.size,
        keep=keep,
        kept=kept,
        has_pairs=bool(study.pairs),
        has_noise=any(study.noise) and not is_closed,
        has_pruning=bool(study.prune_attribute),
        perturb=study.perturb,
        targets=closed_targets if is_closed else study.target,
        has_epsilon=bool(study.epsilon),
        solver=ClosedForm() if is_closed else _solver(study, outline, kept, dims[-1]),
        order=study.order,
        dims=dims,
        protocol=study.protocol,
        questions_sample=study.questions_sample,
        uses_symmetry=is_closed and is_hypercube and not study.questions_sample,
        may_cut_band=0 in study.noise and not study.pairs and (is_closed or closed_targets != study.target),
        measure=study.measure,
    )
    if outline.example is not None:
        own_code.check_questions(plan, outline.example)
    asked = jax.eval_shape(
        lambda key: draw_questions(plan, ensemble.draw(0, 0), draw_words(plan, key), key),
        jax.eval_shape(jax.random.key, 0),
    )
    return replace(plan, questions=asked.prompts.shape[0], families=asked.total.shape[0])


def plan_study(study: Study) -> PlannedStudy:
    axes = axes_of(study)
    require(math.prod(map(len, axes.values())) <= MAX_POINTS, f"A study has at most {MAX_POINTS:,} points.")

    @cache
    def static_plan(d: int, keep: float, is_closed: bool) -> StaticPlan:
        return _static_plan(study, outlines[d], keep, is_closed)

    def planned(at: Record) -> PlannedPoint:
        d, keep, pairs, pruned, target, noise = cast(
            tuple[int, float, int | None, Pruned | None, Target, float], tuple(at.values())
        )
        plan = static_plan(d, keep, not noise and target in _closed_targets(study, outlines[d], keep))
        traced = TracedValues(
            np.int32(study.seed),
            np.int32(plan.targets.index(target)),
            plan.dtype(noise),
            plan.dtype(study.epsilon),
            np.float64(pairs) if pairs else np.float32(0),
            np.int32(PRUNED_BY_STRENGTH[pruned] if isinstance(pruned, str) else pruned or 0),
        )
        return PlannedPoint(at, plan, traced)

    with jax.enable_x64(study.float64):
        outlines = {d: _outline(study, d) for d in study.attributes}
        dimensions_up_to(
            study.dims, kept_count(max(each.size for each in outlines.values()), max(study.keep))
        )
        points = [
            planned(dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())
        ]
    return PlannedStudy(study, outlines, points)
