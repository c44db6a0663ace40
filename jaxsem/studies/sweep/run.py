"""Monte Carlo studies of attribute models."""

import hashlib
import itertools
import json
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from ...core.errors import require, whole
from ...core.parsing import dimensions_up_to
from ...engine.collect import Table, Task
from ...engine.devices import Program, memory_of, use_all_cores
from ...engine.runner import FAILURES, Runner
from ...engine.summary import summarize
from ...files.output import PathLike
from ...model.binary import check_strengths
from ...model.perturb import kept_count
from ...system import hosts
from ...system.machine import require_memory
from ..results import check_writable, stamp, study_folder
from ..simulation.study import GRID_AXES, Study, make_study
from ..simulation.trial import (
    Design,
    Setting,
    Trial,
    closed_forms_of,
    draw_model,
    model_outline,
    plan_trial,
    record_trial,
    run_trial,
)

INNER_AXES = {"accuracy": ("dim",), "attribute_accuracy": ("dim", "attribute"), "eigenvalues": ("rank",)}
MAX_POINTS = 100_000


def _axes(study: Study) -> dict[str, tuple[Any, ...]]:
    return {axis: getattr(study, axis) or (None,) for axis in (*GRID_AXES, "target", "noise")}


def plan_study(study: Study) -> list[tuple[dict[str, Any], Design, Setting]]:
    """Each point of the study's axes, with what it takes to run it."""
    axes = _axes(study)
    require(
        np.prod([len(values) for values in axes.values()], dtype=float) <= MAX_POINTS,
        f"A study has at most {MAX_POINTS:,} points.",
    )
    with jax.enable_x64(study.float64):
        outlines = {d: model_outline(study, d) for d in study.attributes}
        closed = {d: closed_forms_of(outline) for d, outline in outlines.items()}
        for d in study.attributes if {"model", "strengths"} & set(study.own_code) else ():
            # Values cannot be checked once compiled, so look at the first draws of a user's own code now.
            for realization in range(min(study.realizations, 20)):
                model = draw_model(study, d, study.seed, realization)
                if not callable(study.model):
                    check_strengths(model.strengths)
    if study.dims != "all":
        dimensions_up_to(study.dims, kept_count(outlines[max(study.attributes)].size, max(study.keep)))
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [
        (point, *plan_trial(study, outlines[point["attributes"]], point, closed[point["attributes"]]))
        for point in points
    ]


def plan_single(options: dict[str, Any], command: str, **fixed: Any) -> tuple[Study, Design, Setting]:
    """For commands that take a model's options, but one value of each. They always form the matrix."""
    for name in ("solver", "order", "measure", "summary_only"):
        require(name not in options, f"{name} applies to sweep, not to {command}.")
    study = make_study({"target": "pmi", "noise": 0}, options | fixed | {"solver": "eigh"})
    for axis, values in _axes(study).items():
        require(len(values) == 1, f"{command} takes one value of {axis}; got {len(values)}.")
    return study, *plan_study(study)[0][1:]


def _program(design: Design, backend: str) -> Program:
    return Program(
        partial(record_trial, design, backend),
        design.bytes_per_trial(backend),
        design.work(),
        design.needs_x64,
    )


# A user's code is not cached: it may read values that have changed since.
_cached_program = lru_cache(32)(_program)


def code_fingerprint(tasks: list[Task]) -> str:
    """A checksum of what the tasks compute, to tell whether a user's own functions have changed."""
    checksum = hashlib.sha256()
    for program, setting in {task.program: task.setting for task in tasks}.items():
        with jax.enable_x64(program.x64):
            traced = jax.jit(program.function).lower(setting, np.int32(0), np.int32(0))
        checksum.update(re.sub(r"0x[0-9a-f]{6,}\b", "", traced.as_text()).encode())
    return checksum.hexdigest()[:16]


def sweep(
    study: Study | PathLike | None = None,
    *,
    out: PathLike | None = None,
    force: bool = False,
    dry_run: bool = False,
    progress: bool = True,
    memory: float | None = None,
    chunk_size: int | None = None,
    **options: Any,
) -> xr.Dataset:
    """Measure analogy accuracy against dimension, over realizations and noise seeds, on all devices.

    The result has `accuracy`, `attribute_accuracy`, `eigenvalues` and `answered` for each trial, and the
    model's parameters. In a multi-host job only process 0 gets them.

    Args:
        study: a `Study`, or a TOML file with its keys.
        out: a folder for the result. Trials are saved there as they finish, so the same call resumes, and
            more `realizations` extend the study.
        force: replace a different study in `out`.
        dry_run: return just estimates of time, memory and disk.
        memory: a budget in GB for the trials in flight. By default, most of the device's memory.
        chunk_size: trials for one call on one device. Like `memory`, it changes no draw.
        options: any option of `Study`. They override those in `study`.

    >>> result = sweep(attributes=4, target="pmi", noise=0, dims="2..5", realizations=3, progress=False)
    >>> result.accuracy.mean(["realization", "noise_seed"]).values.ravel().tolist()
    [0.25, 0.5, 1.0, 1.0]
    """
    use_all_cores()
    study = make_study(study, options)
    check_writable(None if dry_run else out)
    plan, backend = plan_study(study), jax.default_backend()
    build: Callable[[Design, str], Program] = _program if study.own_code else _cached_program
    programs: dict[Any, Program] = {}
    tasks = []
    for point, design, setting in plan:
        key = (point["attributes"], point["keep"], design.solver)
        if key not in programs:
            programs[key] = build(design, backend)
        tasks.append(Task(point, programs[key], setting))
    shown = {
        axis: values for axis, values in _axes(study).items() if axis not in GRID_AXES or len(values) > 1
    }
    table = Table(
        shown, INNER_AXES, study.realizations, study.noise_seeds, plan[0][1].dtype, study.summary_only
    )
    described = study.to_dict()
    if study.own_code:
        described["own_code"] = code_fingerprint(tasks)
    if dry_run:
        return stamp(xr.Dataset(Runner(tasks, table, memory, chunk_size).estimate()), "estimate", described)
    with study_folder(out, force, "sweep", described) as folder:
        Runner(tasks, table, memory, chunk_size).run(folder.store, progress)
        if hosts.rank():
            return folder.save(xr.Dataset())
        dims = max((design.dims for _, design, _ in plan), key=len)
        result = table.dataset(max(study.attributes)).assign_coords(dim=list(dims)).assign_attrs(kind="sweep")
        return folder.save(summarize(result) if study.summary_only else result)


def rebuild_trial(
    study: Study | xr.Dataset, realization: int = 0, noise_seed: int = 0, **point: Any
) -> Trial:
    """Run one trial of a sweep again, and return everything in it.

    Args:
        study: the `Study`, or the result of the sweep.
        point: a value for each axis that has several, such as target="pmi" and noise=0.1. A result does not
            hold your own functions, so pass those again too.

    >>> trial = rebuild_trial(Study(attributes=4), realization=3, target="pmi", noise=0.1)
    >>> trial.target.shape
    (16, 16)
    """
    use_all_cores()
    base: Any = study
    if isinstance(study, xr.Dataset):
        require(study.attrs.get("kind") == "sweep", "Only the trials of a sweep can be rebuilt.")
        base = json.loads(study.attrs["options"])
        base.pop("own_code", None)
        for name, value in base.items():
            require(
                not str(value).startswith("<") or name in point,
                f"The study used your own {name}. Pass it as {name}=.",
            )
    study = make_study(base, {name: value for name, value in point.items() if callable(value)})
    chosen = _axes(make_study(study, point))
    for axis, values in _axes(study).items():
        require(len(chosen[axis]) == 1 and chosen[axis][0] in values, f"Give {axis}= one of {list(values)}.")
    require(
        all(name in chosen or callable(point[name]) for name in point),
        f"The axes of a study are {list(chosen)}.",
    )
    wanted = {axis: values[0] for axis, values in chosen.items()}
    design, setting = next((design, setting) for at, design, setting in plan_study(study) if at == wanted)
    indices = (
        np.int32(whole(name, index, 0, 2**31 - 3))
        for name, index in (("realization", realization), ("noise_seed", noise_seed))
    )
    # Unlike a sweep, this returns the matrices even where closed forms do without them.
    needed = (
        design.bytes_per_trial(jax.default_backend()) + 2 * design.kept**2 * np.dtype(design.dtype).itemsize
    )
    require_memory(
        needed, "One trial with its matrices", "Use fewer attributes.", memory_of(jax.local_devices()[0])
    )
    with jax.enable_x64(design.needs_x64):
        trial = eqx.filter_jit(partial(run_trial, design, jax.default_backend()))(setting, *indices)
    require(trial.spectrum.valid, FAILURES["check:solved"].capitalize())
    return trial
