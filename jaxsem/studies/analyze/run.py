"""Accuracy against dimension on real text."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import xarray as xr
from scipy import sparse

from ...core.choices import Target
from ...core.options import Record
from ...core.parsing import dimensions_up_to
from ...core.types import Questions, Spectrum
from ...linalg.eigen import eigenpairs
from ...linalg.operator import FullOperator
from ...linalg.targets import build_target, from_ratio
from ...reports.families import family_coordinates
from ...scoring.scorer import score
from ...scoring.word_questions import WordQuestions, read_questions
from ...system.hosts import Arrays
from ...system.progress import progress_bar
from ...text.counts import Counts
from ..command import takes
from ..inputs import as_counts, cased_as
from ..results import check_writable, describe, destination, text_inputs
from .options import AnalyzeOptions

DESCRIBED_MODES, WORDS_AT_EACH_END = 50, 10
AXES = {
    "correct": ("dim", "family"),
    "eigenvalues": ("rank",),
    "residuals": ("rank",),
    "extreme_words": ("mode", "end", "place"),
    "echoed": ("dim", "family"),
    "correct_pruned": ("dim", "family"),
}


@takes(AnalyzeOptions)
def analyze(options: AnalyzeOptions) -> xr.Dataset:
    """Embed a corpus by its eigenvectors, and score each family of analogies at each dimension.

    With `out`, each target is saved as soon as it is solved, so the same call resumes.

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
    check_writable(options)
    worded = read_questions(options.questions)
    counts = as_counts(options.source, options, options.progress, options.dims[-1])
    worded = cased_as(counts, worded)
    dims, questions = dimensions_up_to(options.dims, counts.size), worded.encode(counts.words)
    study = describe("analyze", options, {"dims": dims, **text_inputs(counts, worded)})
    problem = _Problem(options, counts, questions, dims)
    prunings = _prunings(options, worded, counts, questions)

    with (
        destination(options, study) as place,
        progress_bar("Solving", len(options.target) * (1 + len(prunings)), options.progress) as advance,
        jax.enable_x64(options.float64),
    ):
        if place.store:
            place.store.begin()

        def solved(target: Target, pruning: int | None = None) -> Arrays:
            solve = partial(problem.solve, target, None if pruning is None else prunings[pruning][0])
            point: Record = {"target": target, "pruning": pruning, "families": list(worded.families)}
            arrays = place.store.remembered(point, solve) if place.store else solve()
            advance(1)
            return arrays

        parts = []
        for target in options.target:
            arrays = solved(target)
            arrays["extreme_words"] = np.array(counts.words, object)[arrays["extreme_words"]]
            for number, (_, families) in enumerate(prunings):
                pruned = arrays.setdefault("correct_pruned", np.zeros_like(arrays["correct"]))
                pruned[:, families] = solved(target, number)["correct"][:, families]
            parts.append(xr.Dataset({name: (AXES[name], values) for name, values in arrays.items()}))
        result = xr.concat(parts, "target")
        result["answered"] = "family", np.bincount(questions.family, minlength=len(questions.total))
        result["total"] = "family", np.asarray(questions.total)
        numbered = {axis: 1 + np.arange(result.sizes[axis]) for axis in ("rank", "mode", "place")}
        result = result.assign_coords(numbered).assign_coords(family_coordinates(worded.families))
        return place.save(
            result.assign_coords(
                target=list(options.target),
                dim=list(dims),
                end=["positive", "negative"],
            )
        )


def _prunings(
    options: AnalyzeOptions, worded: WordQuestions, counts: Counts, questions: Questions
) -> list[tuple[np.ndarray, slice | int]]:
    """Each is a set of pairs to remove, and the families to score afterwards."""
    if not options.prune_family:
        return []
    pairs = worded.pairs(counts.words)
    if options.prune_family == "all":
        return [(np.concatenate(pairs), slice(None))]
    return [(pairs[family], family) for family in np.unique(questions.family)]


@dataclass(frozen=True)
class _Problem:
    options: AnalyzeOptions
    counts: Counts
    questions: Questions
    dims: tuple[int, ...]

    def _operator(self, target: Target, removed: np.ndarray | None) -> FullOperator:
        options, counts = self.options, self.counts
        build = partial(
            build_target,
            target=target,
            epsilon=options.epsilon,
            shift=options.shift,
            smoothing=options.smoothing,
        )
        if removed is None:
            return build(counts)
        both = np.concatenate([removed, removed[:, ::-1]]).astype(np.int32)
        mask = sparse.csr_array((np.ones(len(both), bool), tuple(both.T)), counts.matrix.shape)
        if options.prune_to == "zero":
            return build(counts._with_matrix(counts.matrix - counts.matrix.multiply(mask)))
        independent = from_ratio(target, 1 / options.shift if target == "ppmi" else 1.0, options.epsilon)
        return build(counts).with_cells(mask, float(independent))

    def solve(self, target: Target, removed: np.ndarray | None) -> Arrays:
        options, is_whole = self.options, removed is None
        spectrum = eigenpairs(
            self._operator(target, removed), self.dims[-1], order=options.order, solver=options.solver
        )
        echoes = is_whole and options.protocol == "nearest"
        scores = score(spectrum.embedding(), self.questions, self.dims, options.protocol, echoes=echoes)
        arrays = {"correct": np.asarray(scores.correct)}
        if is_whole:
            arrays["eigenvalues"] = np.asarray(spectrum.values)
            arrays["residuals"] = np.asarray(spectrum.residuals)
            arrays["extreme_words"] = _extreme_words(spectrum)
        return arrays | ({"echoed": np.asarray(scores.echoed)} if echoes else {})


def _extreme_words(spectrum: Spectrum) -> np.ndarray:
    vectors = np.asarray(spectrum.vectors[:, :DESCRIBED_MODES]).T
    # An eigenvector's sign is arbitrary. Making its largest entry positive makes runs agree.
    vectors = vectors * np.where(vectors.max(1) >= -vectors.min(1), 1, -1)[:, None]
    return np.argsort(np.stack([-vectors, vectors], 1), kind="stable")[..., :WORDS_AT_EACH_END]
