"""Accuracy against dimension on real text."""

from functools import partial
from typing import Any

import jax
import numpy as np
import xarray as xr
from scipy import sparse

from ...analogy.protocols import PROTOCOLS
from ...analogy.question_files import read_questions
from ...analogy.scorer import score
from ...core.errors import one_of
from ...core.parsing import dimensions, dimensions_up_to, listed
from ...core.spectrum import ORDERS, Spectrum
from ...corpus.counts import Counts
from ...files.output import PathLike
from ...linalg.eigen import SOLVERS, eigenpairs
from ...linalg.operator import DenseOperator, Operator, SparseOperator
from ...linalg.targets import TEXT_EPSILON, check_target, from_ratio, target_matrix
from ...system.progress import progress_bar
from ..inputs import as_counts, describe_text
from ..results import check_writable, study_folder

DESCRIBED_MODES, WORDS_AT_EACH_END = 50, 10


def analyze(
    source: Any,
    questions: Any = "google",
    *,
    target: Any = ("ratio", "pmi"),
    epsilon: float = TEXT_EPSILON,
    shift: float = 1.0,
    smoothing: float = 1.0,
    dims: Any = (10, 30, 100, 300),
    protocol: str = "cosadd",
    order: str = "value",
    solver: str = "auto",
    prune_family: str | None = None,
    prune_to: str = "zero",
    float64: bool = False,
    out: PathLike | None = None,
    force: bool = False,
    progress: bool = True,
    **counting: Any,
) -> xr.Dataset:
    """Embed a corpus spectrally, and score the analogies of each family at each dimension.

    The result has `correct`, `answered`, `total`, `eigenvalues`, their `residuals`, and the `extreme_words`
    at both ends of the top eigenvectors. Under "nearest", `echoed` counts the questions whose nearest word
    is one of their own.

    Args:
        source: `Counts`, a counts file, or a corpus, for which `counting` takes the options of `count`.
        questions: as for `read_questions`.
        target, epsilon, shift, smoothing: as for `target_matrix`. `target` may list several.
        order, solver: as for `eigenpairs`.
        prune_family: also give `correct_pruned`, after removing the word pairs of "each" family in turn,
            or of "all" at once.
        prune_to: "zero" removes those pairs' counts; "independent" sets their M to 1.
        out: a folder for the result. `force` replaces a different study there.
    """
    targets = listed("target", target, lambda _, name: check_target(name, epsilon, shift, smoothing))
    options: dict[str, Any] = {
        "target": targets,
        "epsilon": float(epsilon),
        "shift": float(shift),
        "smoothing": float(smoothing),
        "protocol": one_of("protocol", protocol, PROTOCOLS),
        "order": one_of("order", order, ORDERS),
        "solver": one_of("solver", solver, SOLVERS),
        "prune_family": prune_family and one_of("prune_family", prune_family, ("each", "all")),
        "prune_to": one_of("prune_to", prune_to, ("zero", "independent")),
        "float64": bool(float64),
    }
    largest = dimensions(dims)[-1]
    check_writable(out)
    worded = read_questions(questions)
    counts = as_counts(source, counting, progress, largest)
    dims = dimensions_up_to(dims, counts.size)
    encoded = worded.encode(counts.words)
    options |= {"dims": dims, **describe_text(counts, worded)}

    # Each pruning is a set of pairs to remove, and the families to score afterwards.
    prunings: list[tuple[np.ndarray, Any]] = []
    if options["prune_family"] == "all":
        prunings = [(np.concatenate(worded.pairs(counts.words)), slice(None))]
    elif options["prune_family"] == "each":
        pairs = worded.pairs(counts.words)
        prunings = [(pairs[family], family) for family in np.unique(encoded.family)]
    build = partial(target_matrix, epsilon=epsilon, shift=shift, smoothing=smoothing)

    def pruned_target(name: str, removed: np.ndarray) -> Operator:
        mask = _mask(removed, counts.size)
        if options["prune_to"] == "zero":
            return build(Counts(counts.matrix - counts.matrix.multiply(mask), counts.words), name)
        return _with_cells(
            build(counts, name), mask, float(from_ratio(name, 1 / shift if name == "ppmi" else 1.0, epsilon))
        )

    def analyze_target(name: str, advance: Any) -> xr.Dataset:
        def solve(operator: Operator, echoes: bool = False) -> Any:
            spectrum = eigenpairs(operator, dims[-1], order=order, solver=solver)
            scores = jax.device_get(score(spectrum.embedding(), encoded, dims, protocol, echoes=echoes))
            advance(1)
            return spectrum, scores

        spectrum, scores = solve(build(counts, name), echoes=options["protocol"] == "nearest")
        part = xr.Dataset(
            {
                "correct": (("dim", "family"), scores.correct),
                "eigenvalues": ("rank", np.asarray(spectrum.values)),
                "residuals": ("rank", np.asarray(spectrum.residuals)),
                "extreme_words": (("mode", "end", "place"), _extreme_words(spectrum, counts.words)),
            }
        )
        if scores.echoed is not None:
            part["echoed"] = ("dim", "family"), scores.echoed
        if prunings:
            correct = np.zeros_like(scores.correct)
            for removed, families in prunings:
                correct[:, families] = solve(pruned_target(name, removed))[1].correct[:, families]
            part["correct_pruned"] = ("dim", "family"), correct
        return part

    with (
        study_folder(out, force, "analyze", options) as folder,
        progress_bar("Solving", len(targets) * (1 + len(prunings)), progress) as advance,
        jax.enable_x64(float64),
    ):
        result = xr.concat([analyze_target(name, advance) for name in targets], "target")
        result["answered"] = "family", np.bincount(encoded.family, minlength=len(encoded.total))
        result["total"] = "family", np.asarray(encoded.total)
        numbered = {axis: 1 + np.arange(result.sizes[axis]) for axis in ("rank", "mode", "place")}
        named = {
            "target": list(targets),
            "dim": list(dims),
            "family": list(worded.families),
            "end": ["positive", "negative"],
        }
        return folder.save(result.assign_coords(numbered | named))


def _mask(pairs: np.ndarray, size: int) -> Any:
    both = np.concatenate([pairs, pairs[:, ::-1]]).astype(np.int32)
    return sparse.csr_array((np.ones(len(both), bool), tuple(both.T)), (size, size))


def _with_cells(operator: Operator, mask: Any, value: float) -> Operator:
    if isinstance(operator, DenseOperator):
        return DenseOperator(operator.matrix.at[mask.nonzero()].set(value))
    others = operator.offsets - operator.offsets.multiply(mask)
    return SparseOperator(
        operator.constant, others + mask.astype(operator.dtype) * (value - operator.constant)
    )


def _extreme_words(spectrum: Spectrum, words: tuple[str, ...]) -> np.ndarray:
    vectors = np.asarray(spectrum.vectors[:, :DESCRIBED_MODES]).T
    # An eigenvector's sign is arbitrary. Making its largest entry positive makes runs agree.
    vectors = vectors * np.where(vectors.max(1) >= -vectors.min(1), 1, -1)[:, None]
    ranked = np.argsort(np.stack([-vectors, vectors], 1), kind="stable")[..., :WORDS_AT_EACH_END]
    return np.array(words, object)[ranked]
