"""What NumPy, eager JAX, `jit` and `vmap` each cost on this machine."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr

from ...analogy.scorer import score
from ...core.errors import one_of, require, whole
from ...core.parsing import listed
from ...core.spectrum import Embedding
from ...engine.devices import describe_devices
from ...files.output import PathLike
from ...linalg.eigen import eigenpairs
from ...linalg.operator import DenseOperator
from ...linalg.tables import as_table
from ...model.binary import BinaryModel
from ...system.machine import require_memory
from ...system.progress import progress_bar
from ...system.timing import seconds, steady_seconds
from ...training.descent import Problem
from ...training.objectives import L2
from ..results import study_folder
from . import baseline

STAGES = ("matrix", "eigh", "score", "trial", "train")
VARIANTS = ("numpy", "eager", "jit", "jit+vmap")
NOISE, RATE = 0.1, 0.02
MAX_ATTRIBUTES = 11


class Stage(NamedTuple):
    """The same job in NumPy and in JAX, on a batch of `inputs`. Answers must agree within `tolerance`."""

    numpy: Callable[..., Any]
    jax: Callable[..., Any]
    inputs: tuple[np.ndarray, ...]
    tolerance: float


def _stages(d: int, batch: int, dtype: Any) -> dict[str, Stage]:
    rng, size = np.random.default_rng(0), 2**d
    strengths = rng.uniform(0.05, 0.95, (batch, d)).astype(dtype)
    upper = np.triu(NOISE * rng.standard_normal((batch, size, size)))
    noise = (upper + np.triu(upper, 1).swapaxes(1, 2)).astype(dtype)
    matrices = np.stack([baseline.pmi(row) for row in strengths]) + noise
    vectors = np.stack([baseline.embed(matrix) for matrix in matrices])
    questions = jax.device_get(jax.jit(BinaryModel.questions)(BinaryModel(strengths[0])))
    prompts, answers = questions.prompts, questions.answers[:, 0]

    # Below d, NumPy's argmax breaks near-ties that jaxsem shares, so the answers are compared from d on.
    def numpy_score(vectors: np.ndarray) -> np.ndarray:
        return baseline.accuracy(vectors, prompts, answers)[d - 1 :]

    def jax_score(vectors: Any) -> Any:
        return score(vectors, questions, range(1, size + 1)).accuracy[d - 1 :]

    def jax_matrix(strengths: Any) -> Any:
        return BinaryModel(strengths).log_ratio()

    def numpy_eigh(matrix: np.ndarray) -> np.ndarray:
        return (baseline.embed(matrix) ** 2).sum(1)

    def jax_eigh(matrix: Any) -> Any:
        return (eigenpairs(matrix, solver="eigh").embedding().vectors ** 2).sum(1)

    def jax_step(vectors: Any, matrix: Any) -> Any:
        problem = Problem(L2(), as_table(DenseOperator(matrix), size), None)
        return vectors - RATE * jax.grad(problem.loss)(Embedding(vectors)).vectors

    # A handful of questions sit on a knife's edge, where precision decides.
    close, few_questions = 1e-3 if dtype == np.float32 else 1e-9, 0.005 + 2 / len(answers)
    return {
        "matrix": Stage(baseline.pmi, jax_matrix, (strengths,), close),
        "eigh": Stage(numpy_eigh, jax_eigh, (matrices,), close),
        "score": Stage(numpy_score, jax_score, (vectors,), few_questions),
        "trial": Stage(
            lambda s, xi: numpy_score(baseline.embed(baseline.pmi(s) + xi)),
            lambda s, xi: jax_score(eigenpairs(jax_matrix(s) + xi, solver="eigh").embedding()),
            (strengths, noise),
            few_questions,
        ),
        "train": Stage(
            partial(baseline.l2_step, rate=RATE),
            jax_step,
            (rng.standard_normal((batch, size, d)).astype(dtype), matrices),
            close,
        ),
    }


def _measure(stage: Stage, variant: str, expected: np.ndarray, label: str) -> dict[str, float]:
    """Times for one item. `expected` is NumPy's float64 answer for the first item."""
    is_batched = variant == "jit+vmap"
    inputs = stage.inputs if is_batched else tuple(array[0] for array in stage.inputs)
    compile_seconds = peak = np.nan
    if variant == "numpy":
        function = stage.numpy
    elif variant == "eager":
        function, inputs = jax.disable_jit()(stage.jax), jax.device_put(inputs)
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
    error = np.abs((answer[0] if is_batched else answer) - expected).max() / max(np.abs(expected).max(), 1)
    require(
        error <= stage.tolerance, f"{label} gave a wrong answer (off by {error:.2g}), so it was not timed."
    )
    each = steady_seconds(lambda: function(*inputs)) / (len(inputs[0]) if is_batched else 1)
    return {"compile_seconds": compile_seconds, "seconds": each, "peak_bytes": peak, "error": error}


def bench(
    *,
    attributes: Any = (7, 6, 8),
    batch: Any = (4, 16),
    precision: Any = ("float32", "float64"),
    stages: Any = STAGES,
    out: PathLike | None = None,
    force: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Time the stages of a trial on the first device. Each answer is checked before it is timed.

    The first values of `attributes`, `batch` and `precision` make the base case, which runs in all four
    variants. Each further value changes that one thing, and runs in NumPy and with `jit` and `vmap`.
    `seconds` is for one trial, and `peak_bytes` for the whole batch.

    Args:
        stages: any of "matrix", "eigh", "score", "trial" and "train".
        out: a folder for the result. `force` replaces a different study there.
    """
    options = {
        "attributes": listed("attributes", attributes, partial(whole, minimum=3, maximum=MAX_ATTRIBUTES)),
        "batch": listed("batch", batch, partial(whole, maximum=1 << 14)),
        "precision": listed("precision", precision, partial(one_of, choices=("float32", "float64"))),
        "stages": listed("stages", stages, partial(one_of, choices=STAGES)),
    }
    base = {name: options[name][0] for name in ("attributes", "batch", "precision")}
    cases = [base, *(base | {name: value} for name in base for value in options[name][1:])]
    for case in cases:
        require_memory(
            120 * case["batch"] * 4 ** case["attributes"], "That batch", "Lower --batch or --attributes."
        )
    rows = []
    with (
        study_folder(out, force, "bench", options | {"device": describe_devices()}) as folder,
        progress_bar("Timing", len(cases) * len(options["stages"]), progress) as advance,
    ):
        for case in cases:
            # NumPy takes one trial at a time, so the batch size is nothing to it.
            variants = (
                VARIANTS
                if case is base
                else VARIANTS[::3]
                if case["batch"] == base["batch"]
                else VARIANTS[3:]
            )
            with jax.enable_x64(case["precision"] == "float64"):
                jobs = _stages(case["attributes"], case["batch"], np.dtype(case["precision"]).type)
                for name in options["stages"]:
                    expected = jobs[name].numpy(*(array[0].astype(np.float64) for array in jobs[name].inputs))
                    for variant in variants:
                        measured = _measure(jobs[name], variant, expected, f"The {variant} variant of {name}")
                        size = {} if variant == "jit+vmap" else {"batch": 1}
                        rows.append({"stage": name, "variant": variant, **case, **size, **measured})
                    advance(1)
        return folder.save(xr.Dataset({name: ("case", [row[name] for row in rows]) for name in rows[0]}))
