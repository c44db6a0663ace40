"""Accuracy against dimension on real text."""

from functools import partial
from typing import Annotated, Literal

import jax
import numpy as np
import xarray as xr
from scipy import sparse

from ..core.options import Record
from ..core.parsing import Dims, Float64, Order, Target, dimensions_up_to
from ..core.types import Spectrum
from ..errors import one_of
from ..linalg.eigen import SOLVERS, eigenpairs
from ..linalg.operator import FullOperator
from ..linalg.targets import from_ratio
from ..reports.families import family_coordinates
from ..scoring.scorer import score
from ..scoring.word_questions import read_questions
from ..system.hosts import Arrays
from ..system.progress import progress_bar
from ..text.counts import Counts
from ..text.rules import Rules
from .call import Call
from .command import command
from .inputs import Asked, Corpus, TargetShape, asked_of, seen_counts
from .output_options import OutputOptions
from .study_key import describe
from .vector_inputs import Protocol

DESCRIBED_MODES, WORDS_AT_EACH_END = 50, 10
AXES = {
    "correct": ("dim", "family"),
    "eigenvalues": ("rank",),
    "residuals": ("rank",),
    "extreme_words": ("mode", "end", "place"),
    "echoed": ("dim", "family"),
    "correct_pruned": ("dim", "family"),
}


@command
def analyze(
    source: Corpus,
    questions: Asked = "google",
    *,
    target: tuple[Target, ...] = ("ratio", "pmi"),
    dims: Dims = (10, 30, 100, 300),
    protocol: Protocol = "cosadd",
    order: Order = "value",
    solver: Annotated[str, partial(one_of, choices=("auto", *SOLVERS))] = "auto",
    prune_family: Literal["each", "all"] | None = None,
    prune_to: Literal["zero", "independent"] = "zero",
    float64: Float64 = False,
    shape: TargetShape,
    rules: Rules,
    saving: OutputOptions,
    call: Call,
) -> xr.Dataset:
    """Embed a corpus by its eigenvectors, and score each family of analogies at each dimension.

    With `out`, each target is saved as soon as it is solved, so the same call resumes.

    Args:
        target: The matrices to embed, each one of ratio (M), pmi (log M), ppmi (positive PMI) or mstar
            (2(M − 1)/(M + 1)).
        dims: The dimensions K at which to score the vectors, such as 1..64 or all.
        order: Whether to rank eigenvalues by value or, as an SVD does, by magnitude.
        solver: The eigensolver: eigh, lanczos, or auto, which chooses by size.
        prune_family: Remove the questions' own word pairs from the counts, and score again. each removes one
            family's pairs at a time, and all removes every family's at once.
        prune_to: What a pruned pair becomes. zero removes its count, and independent sets its M to 1.

    Returns:
        A dataset with `correct`, `answered` and `total` by family. It also has the `eigenvalues`, their
        `residuals`, and the `extreme_words` at both ends of the top eigenvectors. Under "nearest", `echoed`
        counts the questions whose nearest word is one of their own. With `prune_family`, it has
        `correct_pruned` too.

    Examples:
        >>> import jaxsem
        >>> cells = [[9, 3, 6, 2], [3, 9, 2, 6], [6, 2, 9, 3], [2, 6, 3, 9]]
        >>> counts = jaxsem.Counts(cells, ["man", "woman", "king", "queen"])
        >>> questions = {"gender": [("man", "woman", "king", "queen")]}
        >>> result = jaxsem.analyze(counts, questions, target="pmi", dims=[1, 2], protocol="nearest")
        >>> result.correct.values.ravel().tolist()
        [0.5, 1.0]
    """
    call.mark_unused(
        shape.unused_options(target) | ({} if prune_family else {"prune_to": "without prune_family"})
    )
    saving.check()
    worded = read_questions(questions)
    counts = seen_counts(source, rules, call, saving.progress, dims[-1])
    worded, found = asked_of(counts, worded)
    scored, asked = dimensions_up_to(dims, counts.size), worded.encode(counts.words)
    # Each pruning is a set of pairs to remove, and the families to score afterwards.
    pairs = worded.pairs(counts.words) if prune_family else []
    prunings: list[tuple[np.ndarray, slice | int]] = []
    if prune_family == "all":
        prunings = [(np.concatenate(pairs), slice(None))]
    elif prune_family == "each":
        prunings = [(pairs[family], family) for family in np.unique(asked.family)]

    def solve(name: Target, pruning: int | None) -> Arrays:
        if pruning is None:
            operator = shape.build(counts, name)
        else:
            operator = _pruned(counts, shape, name, prunings[pruning][0], prune_to)
        spectrum = eigenpairs(operator, scored[-1], order=order, solver=solver)
        echoes = pruning is None and protocol == "nearest"
        scores = score(spectrum.embedding(), asked, scored, protocol, echoes=echoes)
        arrays = {"correct": scores.correct, **({"echoed": scores.echoed} if echoes else {})}
        if pruning is None:
            arrays |= {"eigenvalues": spectrum.values, "residuals": spectrum.residuals}
        words = {"extreme_words": _extreme_words(spectrum)} if pruning is None else {}
        return jax.device_get(arrays) | words

    with (
        saving.claim(describe(call, {"dims": scored, **found})) as place,
        progress_bar("Solving", len(target) * (1 + len(prunings)), saving.progress) as advance,
        jax.enable_x64(float64),
    ):
        store = place.open_store()

        def solved(name: Target, pruning: int | None = None) -> Arrays:
            point: Record = {"target": name, "pruning": pruning, "families": list(worded.families)}
            work = partial(solve, name, pruning)
            arrays = store.remembered(point, work) if store else work()
            advance(1)
            return arrays

        parts = []
        for name in target:
            arrays = solved(name)
            arrays["extreme_words"] = np.array(counts.words, object)[arrays["extreme_words"]]
            for number, (_, families) in enumerate(prunings):
                pruned = arrays.setdefault("correct_pruned", np.zeros_like(arrays["correct"]))
                pruned[:, families] = solved(name, number)["correct"][:, families]
            parts.append(xr.Dataset({each: (AXES[each], arrays[each]) for each in AXES if each in arrays}))
        result = xr.concat(parts, "target")
        result["answered"] = "family", np.bincount(asked.family, minlength=len(asked.total))
        result["total"] = "family", np.asarray(asked.total)
        numbered = {axis: 1 + np.arange(result.sizes[axis]) for axis in ("rank", "mode", "place")}
        labels = {"target": list(target), "dim": list(scored), "end": ["positive", "negative"]}
        return place.save(result.assign_coords({**numbered, **family_coordinates(worded.families), **labels}))


def _pruned(counts: Counts, shape: TargetShape, target: Target, removed: np.ndarray, to: str) -> FullOperator:
    both = np.concatenate([removed, removed[:, ::-1]]).astype(np.int32)
    mask = sparse.csr_array((np.ones(len(both), bool), tuple(both.T)), counts.matrix.shape)
    if to == "zero":
        return shape.build(counts._with_matrix(counts.matrix - counts.matrix.multiply(mask)), target)
    independent = from_ratio(target, 1 / shape.shift if target == "ppmi" else 1.0, shape.epsilon)
    return shape.build(counts, target).with_cells(mask, float(independent))


def _extreme_words(spectrum: Spectrum) -> np.ndarray:
    vectors = np.asarray(spectrum.vectors[:, :DESCRIBED_MODES]).T
    # An eigenvector's sign is arbitrary. Making its largest entry positive makes runs agree.
    vectors = vectors * np.where(vectors.max(1) >= -vectors.min(1), 1, -1)[:, None]
    return np.argsort(np.stack([-vectors, vectors], 1), kind="stable")[..., :WORDS_AT_EACH_END]
