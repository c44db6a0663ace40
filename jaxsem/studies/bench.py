"""Measures what NumPy, eager JAX, `jit` and `vmap` each cost on this machine."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, NamedTuple, get_args

import jax
import numpy as np
import xarray as xr
from jax import Array

from ..core.parsing import whole, whole_from
from ..core.types import Embedding
from ..errors import require
from ..io.results import stamp
from ..linalg.eigen import eigenpairs
from ..linalg.operator import dense_table
from ..models.binary import BinaryModel
from ..scoring.scorer import score
from ..system.machine import describe_devices, device_memory, host_memory, require_memory
from ..system.progress import progress_bar, seconds, steady_seconds
from ..system.runtime import compiling_afresh
from ..training.objectives import L2
from ..training.problem import Problem
from . import baseline
from .call import Call
from .command import command
from .device_check import check_device
from .output_options import OutputOptions
from .study_key import describe

VARIANTS = ("numpy", "eager", "jit", "jit+vmap")
NOISE = 0.1
RATE = 0.02
MAX_ATTRIBUTES = 11
MAX_CHECKED_ATTRIBUTES = 12
StageName = Literal["matrix", "eigh", "score", "trial", "train"]


class Case(NamedTuple):
    attributes: int
    batch: int
    precision: str


class Stage(NamedTuple):
    """Holds one job in NumPy and in JAX, and a batch of `inputs`. Answers must agree within `tolerance`."""

    numpy: Callable[..., np.ndarray]
    jax: Callable[..., Array]
    inputs: tuple[np.ndarray, ...]
    tolerance: float


def _stages(d: int, batch: int, dtype: type[np.floating]) -> dict[str, Stage]:
    rng = np.random.default_rng(0)
    size = 2**d
    strengths = rng.uniform(0.05, 0.95, (batch, d)).astype(dtype)
    upper = np.triu(NOISE * rng.standard_normal((batch, size, size)))
    noise = (upper + np.triu(upper, 1).swapaxes(1, 2)).astype(dtype)
    matrices = np.stack([baseline.pmi(row) for row in strengths]) + noise
    vectors = np.stack([baseline.embed(matrix) for matrix in matrices])
    questions = jax.device_get(jax.jit(BinaryModel.questions)(BinaryModel(strengths[0])))
    prompts = questions.prompts
    answers = questions.answers[:, 0]

    # Below d, NumPy's argmax breaks near-ties that jaxsem shares, so the answers are compared from d on.
    def numpy_score(vectors: np.ndarray) -> np.ndarray:
        return baseline.accuracy(vectors, prompts, answers)[d - 1 :]

    def jax_score(vectors: Array | Embedding) -> Array:
        return score(vectors, questions, range(1, size + 1)).accuracy[d - 1 :]

    def jax_matrix(strengths: Array) -> Array:
        return BinaryModel(strengths).log_ratio()

    def numpy_eigh(matrix: np.ndarray) -> np.ndarray:
        return (baseline.embed(matrix) ** 2).sum(1)

    def jax_eigh(matrix: Array) -> Array:
        return (eigenpairs(matrix, solver="eigh").embedding().vectors ** 2).sum(1)

    def jax_step(vectors: Array, matrix: Array) -> Array:
        problem = Problem(L2(), dense_table(matrix, size), None)
        return vectors - RATE * jax.grad(problem.loss)(Embedding(vectors)).vectors

    # A handful of questions are near a tie, where precision decides.
    round_off = 1e-3 if dtype == np.float32 else 1e-9
    accuracy_tolerance = 0.005 + 2 / len(answers)
    return {
        "matrix": Stage(baseline.pmi, jax_matrix, (strengths,), round_off),
        "eigh": Stage(numpy_eigh, jax_eigh, (matrices,), round_off),
        "score": Stage(numpy_score, jax_score, (vectors,), accuracy_tolerance),
        "trial": Stage(
            lambda s, xi: numpy_score(baseline.embed(baseline.pmi(s) + xi)),
            lambda s, xi: jax_score(eigenpairs(jax_matrix(s) + xi, solver="eigh").embedding()),
            (strengths, noise),
            accuracy_tolerance,
        ),
        "train": Stage(
            partial(baseline.l2_step, rate=RATE),
            jax_step,
            (rng.standard_normal((batch, size, d)).astype(dtype), matrices),
            round_off,
        ),
    }


def _measure(stage: Stage, variant: str, expected: np.ndarray, label: str) -> dict[str, float]:
    """Return the times for one item. `expected` is NumPy's float64 answer for the first item."""
    is_batched = variant == "jit+vmap"
    inputs = stage.inputs if is_batched else tuple(array[0] for array in stage.inputs)
    compile_seconds = peak = np.nan
    function: Callable[..., object]
    if variant == "numpy":
        function = stage.numpy
    elif variant == "eager":
        function = jax.disable_jit()(stage.jax)
        inputs = jax.device_put(inputs)
    else:
        inputs = jax.device_put(inputs)
        staged = jax.jit(jax.vmap(stage.jax) if is_batched else stage.jax)
        compile_seconds, function = seconds(lambda: staged.lower(*inputs).compile())
        if use := function.memory_analysis():  # type: ignore[attr-defined]
            peak = use.temp_size_in_bytes + use.output_size_in_bytes

    if variant == "numpy":
        tracemalloc.start()
    answer = np.asarray(function(*inputs))
    if variant == "numpy":
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    first_answer = answer[0] if is_batched else answer
    error = np.abs(first_answer - expected).max() / max(np.abs(expected).max(), 1)
    require(
        error <= stage.tolerance, f"{label} gave a wrong answer (off by {error:.2g}), so it was not timed."
    )
    items = len(inputs[0]) if is_batched else 1
    per_item = steady_seconds(lambda: function(*inputs)) / items
    return {"compile_seconds": compile_seconds, "seconds": per_item, "peak_bytes": peak, "error": error}


@command
def bench(
    *,
    attributes: tuple[Annotated[int, whole_from(3, MAX_CHECKED_ATTRIBUTES)], ...] = (7, 6, 8),
    batch: tuple[Annotated[int, whole_from(1, 1 << 14)], ...] = (4, 16),
    precision: tuple[Literal["float32", "float64"], ...] = ("float32", "float64"),
    stages: tuple[StageName, ...] = get_args(StageName),
    check: bool = False,
    output: OutputOptions,
    call: Call,
) -> xr.Dataset:
    """Time the stages of a trial on the first device. Each answer is checked before it is timed.

    The first values of `attributes`, `batch` and `precision` make the base case. It runs in NumPy, in eager
    JAX, with `jit`, and with `jit` and `vmap`. Each further value changes just that one thing, and runs in
    NumPy and with `jit` and `vmap`.

    Args:
        attributes: The numbers of attributes to time. The first value of each list makes the base case, and
            each other value changes just that. Default: 7,6,8, or 8,10,12 with --check.
        batch: The batch sizes to time under vmap.
        precision: The precisions to time. Default: both, or float32 with --check.
        stages: The stages to time.
        check: Test every solver, scoring kernel and objective on the device against float64 NumPy, and
            measure its trials a minute. A mismatch is an error. No folder is written.

    Returns:
        A dataset with a `case` for each stage and variant. Its `seconds` are for one trial, and its
        `peak_bytes` for the whole batch. With `check`, it has each check's `error`, its `tolerance` and
        whether it `passed`. If all passed, it also has the `trials_a_minute` of a sweep of the PMI with noise
        0.1, at all dimensions and on all questions.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.bench(attributes=3, batch=2, precision="float32", stages="matrix")
        >>> result.variant.values.tolist()
        ['numpy', 'eager', 'jit', 'jit+vmap']
    """
    with compiling_afresh():
        if not check:
            whole("attributes", max(attributes), 3, MAX_ATTRIBUTES)
            base = Case(attributes[0], batch[0], precision[0])
            cases = [base]
            cases += [base._replace(attributes=value) for value in attributes[1:]]
            cases += [base._replace(batch=value) for value in batch[1:]]
            cases += [base._replace(precision=value) for value in precision[1:]]
            return _timings(cases, stages, output, call)
        call.mark_unused(dict.fromkeys(["batch", "stages", "out"], "with --check"))
        attributes = attributes if "attributes" in call.given else (8, 10, 12)
        precision = precision if "precision" in call.given else ("float32",)
        result = check_device(attributes, precision, output.progress)
        return stamp(result, "check", call.record() | {"attributes": attributes, "precision": precision})


def _variants(case: Case, base: Case) -> tuple[str, ...]:
    """Return the variants in which a case is timed."""
    if case is base:
        return VARIANTS
    # NumPy takes one trial at a time, so another batch size would not change its time.
    return ("numpy", "jit+vmap") if case.batch == base.batch else ("jit+vmap",)


def _timings(cases: list[Case], stages: tuple[str, ...], output: OutputOptions, call: Call) -> xr.Dataset:
    base = cases[0]
    for case in cases:
        require_memory(
            120 * case.batch * 4**case.attributes,
            "That batch",
            "Lower --batch or --attributes.",
            min(host_memory(), device_memory()),
        )
    rows = []
    with (
        output.claim(describe(call, {"device": describe_devices()})) as place,
        progress_bar("Timing", len(cases) * len(stages), output.progress) as advance,
    ):
        for case in cases:
            with jax.enable_x64(case.precision == "float64"):
                jobs = _stages(case.attributes, case.batch, np.dtype(case.precision).type)
                for name in stages:
                    stage = jobs[name]
                    first_item = [array[0].astype(np.float64) for array in stage.inputs]
                    expected = stage.numpy(*first_item)
                    for variant in _variants(case, base):
                        measured = _measure(stage, variant, expected, f"The {variant} variant of {name}")
                        size = {} if variant == "jit+vmap" else {"batch": 1}
                        rows.append({"stage": name, "variant": variant, **case._asdict(), **size, **measured})
                    advance(1)
        columns = {name: ("case", [row[name] for row in rows]) for name in rows[0]}
        return place.save(xr.Dataset(columns))
