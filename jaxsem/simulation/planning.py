"""From a study's options to the plan of each point of its grid."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, cast

import jax
import numpy as np
import xarray as xr
from jax.typing import ArrayLike

from ..core.choices import Target
from ..core.options import Record
from ..core.parsing import dimensions_up_to
from ..errors import JaxsemError, refuse_idle, require
from ..linalg.eigen import choose_solver
from ..models.perturb import kept_count
from ..montecarlo.table import PARAMETER, Shape, Table
from ..reports.turning import TurningPoints
from . import own_code
from .ensemble import parameter_name
from .options import BANDED, Pruned, Study, axes_of
from .outline import Outline, shared_outline
from .plan import PRUNED_BY_STRENGTH, StaticPlan, TracedValues, TrialSolver
from .sample import draw_questions, draw_words
from .solvers import Banded, ClosedForm, OnMatrix
from .vary import AXES, MAX_POINTS, MODEL_PARAMETERS, PRIOR_PARTS

# Points that differ only in these varied options share a program.
TRACED_OPTIONS = frozenset(("strengths", *PRIOR_PARTS, *MODEL_PARAMETERS, "zipf", "epsilon"))
REMEDY = "Use fewer --attributes or --dims, a smaller --keep, or --questions-sample."
BANDED_REMEDY = "For a noisy PMI, --solver banded with --target pmi and explicit --dims needs no matrix."


class PlannedPoint(NamedTuple):
    at: Record
    plan: StaticPlan
    traced: TracedValues


@dataclass(frozen=True)
class PlannedStudy:
    study: Study
    outlines: list[Outline]
    points: list[PlannedPoint]

    def fingerprint(self, without: str = "") -> Record:
        distinct = {id(point.plan): (point.plan, point.traced) for point in self.points}
        return own_code.fingerprint(
            [name for name in self.study.own_code if name != without], distinct.values()
        )

    def findings(self) -> Record:
        """What a result records beside the options. Refuses what is set to no effect."""
        found, study = self.fingerprint(), self.study
        if callable(study.model) and study.to_dict()["strengths"] != Study.default_record()["strengths"]:
            with jax.enable_x64(study.float64):
                if all(own_code.ignores_strengths(each.ensemble) for each in self.outlines):
                    refuse_idle("strengths", "on your model function, which does not use them")
        return found

    def dataset(self, table: Table, named_axes: dict[str, tuple[str, ...]]) -> xr.Dataset:
        return labelled(table, named_axes, max(outline.attributes for outline in self.outlines))


def labelled(table: Table, named_axes: dict[str, tuple[str, ...]], attributes: int = 0) -> xr.Dataset:
    """The table, with attributes and ranks counted from 1."""

    def inner_axes(name: str, shape: Shape) -> tuple[str, ...] | None:
        if name.startswith(PARAMETER) and len(shape) <= 2 and set(shape) == {attributes}:
            return ("attribute", "other_attribute")[: len(shape)]
        return named_axes.get(name)

    result = table.dataset(inner_axes)
    counted = [axis for axis in ("attribute", "other_attribute", "rank") if axis in result.dims]
    return result.assign_coords({axis: 1 + np.arange(result.sizes[axis]) for axis in counted})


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


def _static_plan(
    study: Study, outline: Outline, keep: float, is_closed: bool, varied: tuple[str, ...]
) -> StaticPlan:
    ensemble, kept = outline.ensemble, kept_count(outline.size, keep)
    wanted = (
        study.dims if study.dims == "all" else tuple(k for k in study.dims if k <= kept) or study.dims[:1]
    )
    dims = dimensions_up_to(wanted, kept)
    is_hypercube = outline.has_exact_ties and kept == outline.size == 2**ensemble.attributes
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
        may_be_noiseless=0 in study.noise
        and not study.pairs
        and (is_closed or closed_targets != study.target),
        has_exact_ties=is_hypercube and not study.perturb,
        measure=study.measure,
        turning_points=TurningPoints(
            kept, study.protocol, dims, study.emergence_level, study.breakdown_level
        ),
        varied=varied,
    )
    if outline.example is not None:
        own_code.check_questions(plan, outline.example)
    asked = jax.eval_shape(
        lambda key: draw_questions(plan, ensemble.draw(0, 0), draw_words(plan, key), key),
        jax.eval_shape(jax.random.key, 0),
    )
    return replace(plan, questions=asked.prompts.shape[0], families=asked.total.shape[0])


def _varied_values(
    whole: Study, at: Record, study: Study, names: Collection[str]
) -> tuple[dict[str, ArrayLike], dict[str, dict[str, ArrayLike]]]:
    """The `numbers` and the `keywords` of a variant, where these `names` are traced."""
    dtype = np.float64 if study.float64 else np.float32
    numbers: dict[str, ArrayLike] = {}
    keywords: dict[str, dict[str, ArrayLike]] = defaultdict(dict)
    for name in names:
        if name in whole.own_parameters:
            for taker in whole.own_parameters[name]:
                keywords[taker][name] = np.array(at[name], dtype if isinstance(at[name], float) else np.int32)
        elif name.startswith("strengths"):
            numbers["prior"] = jax.tree.map(dtype, study.strengths)
        elif name in ("zipf", parameter_name(study.model)):
            numbers["zipf" if name == "zipf" else "parameter"] = np.array(getattr(study, name), dtype)
    return numbers, dict(keywords)


def _plan_alike(
    whole: Study, variants: list[tuple[Record, Study]], traced_names: Collection[str]
) -> PlannedStudy:
    """Plan variants that differ only in traced values."""
    studies = sorted((study for _, study in variants), key=lambda study: study.epsilon)
    with jax.enable_x64(whole.float64):
        outlines = {d: shared_outline(studies, d) for d in whole.attributes}

    @cache
    def static_plan(d: int, keep: float, is_closed: bool) -> StaticPlan:
        # The least ε has the most closed forms, and the greatest needs the most of a matrix.
        with jax.enable_x64(whole.float64):
            return _static_plan(
                studies[0 if is_closed else -1], outlines[d], keep, is_closed, tuple(variants[0][0])
            )

    def planned(at: Record, study: Study) -> PlannedPoint:
        d, keep, pairs, pruned, target, noise = cast(
            tuple[int, float, int | None, Pruned | None, Target, float], tuple(at[axis] for axis in AXES)
        )
        plan = static_plan(d, keep, not noise and target in _closed_targets(study, outlines[d], keep))
        traced = TracedValues(
            np.int32(study.seed),
            np.int32(plan.targets.index(target)),
            plan.dtype(noise),
            plan.dtype(study.epsilon),
            np.float64(pairs) if pairs else np.float32(0),
            np.int32(PRUNED_BY_STRENGTH[pruned] if isinstance(pruned, str) else pruned or 0),
            *_varied_values(whole, at, study, traced_names),
        )
        return PlannedPoint(at, plan, traced)

    grid = [
        dict(zip(AXES, values, strict=True)) for values in itertools.product(*axes_of(studies[0]).values())
    ]
    points = [planned(at | place, study) for at, study in variants for place in grid]
    return PlannedStudy(whole, list(outlines.values()), points)


def _is_traced(study: Study, variants: list[tuple[Record, Study]], name: str) -> bool:
    if name not in study.own_parameters:
        return name in TRACED_OPTIONS
    values = [at[name] for at, _ in variants]
    if not all(type(value) is float or (type(value) is int and abs(value) < 2**31) for value in values):
        return False
    points = {id(point.plan): point for point in _plan_alike(study, variants[:1], [name]).points}
    return all(own_code.can_be_traced(point.plan, point.traced) for point in points.values())


def plan_study(study: Study) -> PlannedStudy:
    """The points are in the order of the result's axes."""
    axes, variants = axes_of(study), cast(list[tuple[Record, Study]], study.variants)
    require(math.prod(map(len, axes.values())) <= MAX_POINTS, f"A study has at most {MAX_POINTS:,} points.")
    traced_names = [name for name in variants[0][0] if _is_traced(study, variants, name)]
    groups = defaultdict(list)
    for at, variant in variants:
        groups[tuple(at[name] for name in at if name not in traced_names)].append((at, variant))
    parts = [_plan_alike(study, group, traced_names) for group in groups.values()]
    outlines = [outline for part in parts for outline in part.outlines]
    dimensions_up_to(study.dims, kept_count(max(outline.size for outline in outlines), max(study.keep)))
    points = {tuple(point.at.values()): point for part in parts for point in part.points}
    return PlannedStudy(study, outlines, [points[values] for values in itertools.product(*axes.values())])
