"""Runs one trial of `analyze`, which counts a part of a corpus, solves its target, and asks the questions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core.choices import Order, RunLength, Target
from ..core.types import Spectrum
from ..linalg.eigen import TOLERANCE, eigenpairs
from ..linalg.operator import FullOperator, without_words
from ..montecarlo.programs import CostEstimate
from ..montecarlo.user_code import Traces, UserCall
from ..reports.families import categories, with_intervals
from ..reports.per_question import VARIABLES as PER_QUESTION
from ..scoring.credits import QuestionScorer
from ..scoring.intervals import accuracy_bounds
from ..system.hosts import Arrays
from ..text.counts import Counts
from ..text.documents import Documents
from ..text.rules import CountingOptions
from ..text.sampling import Part
from .inputs import TargetShape
from .pruning import PruneOptions, Pruning, pruned_target
from .samples import DocumentSamples, Samples

DESCRIBED_MODES = 50
WORDS_AT_EACH_END = 10
# The credits of single questions are held for about so many questions × dimensions at a time.
CREDIT_CELLS = 2**24
BY_FAMILY = "dim", "family"
BOUNDED = "accuracy", "accuracy_low", "accuracy_high"


@dataclass(frozen=True, eq=False)
class Analysis:
    """Holds what all trials of one study share.

    Attributes:
        has_sizes: whether the study has the axes `tokens` and `realization`.
    """

    samples: Samples
    scorer: QuestionScorer
    dims: tuple[int, ...]
    order: Order
    solver: str
    float64: bool
    prune: PruneOptions
    prunings: list[Pruning]
    per_question: bool
    has_sizes: bool

    @property
    def compares_with_thinning(self) -> bool:
        return self.has_sizes and isinstance(self.samples, DocumentSamples)

    @cached_property
    def axes(self) -> dict[str, tuple[str, ...]]:
        """Return the axes of each array that a trial gives."""
        axes: dict[str, tuple[str, ...]] = dict.fromkeys(["correct", *BOUNDED], BY_FAMILY)
        axes |= {f"overall_{name}": ("dim",) for name in BOUNDED}
        if categories(self.scorer.worded.families):
            axes |= {f"category_{name}": BY_FAMILY for name in BOUNDED}
        axes |= {"eigenvalues": ("rank",), "residuals": ("rank",), "extreme_words": ("mode", "end", "place")}
        if self.scorer.protocol == "nearest":
            axes["echoed"] = BY_FAMILY
        if self.prunings:
            axes["correct_pruned"] = BY_FAMILY
        if self.prune.deletes_sentences:
            axes |= {"correct_control": BY_FAMILY, "deleted_tokens": ("family",)}
        if self.has_sizes:
            axes["lacking_words"] = ()
        if self.compares_with_thinning:
            axes |= {"correct_thinned": BY_FAMILY, "counted_tokens": ()}
        if self.per_question:
            axes |= dict.fromkeys(PER_QUESTION, ("dim", "question"))
        return axes

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        questions = self.scorer.questions
        sizes = {
            "dim": len(self.dims),
            "family": len(questions.total),
            "question": len(questions.prompts),
            "rank": self.dims[-1],
            "mode": min(self.dims[-1], DESCRIBED_MODES),
            "end": 2,
            "place": min(len(self.samples.words), WORDS_AT_EACH_END),
        }
        return {name: tuple(sizes[axis] for axis in axes) for name, axes in self.axes.items()}

    @cached_property
    def dim_groups(self) -> list[list[int]]:
        """Return the dimensions, in groups whose credits fit in memory."""
        count = math.ceil(len(self.dims) * len(self.scorer.questions.prompts) / CREDIT_CELLS)
        return [group.tolist() for group in np.array_split(self.dims, min(count, len(self.dims)))]


class TextSolution(NamedTuple):
    """Holds the eigenpairs of a corpus, its word vectors, and a mask of the words that it lacks."""

    spectrum: Spectrum
    vectors: np.ndarray
    lacking: np.ndarray


@dataclass(frozen=True, eq=False)
class TextTrial:
    """Runs the trial at one point, for a corpus of `tokens`, or for the whole one if that is None."""

    analysis: Analysis
    tokens: int | None
    counting: CountingOptions
    target: Target
    shape: TargetShape

    @property
    def x64(self) -> bool:
        return self.analysis.float64

    @property
    def static_floats(self) -> set[str]:
        return set()

    def user_calls(self) -> dict[str, UserCall]:
        return {}

    def record(self, key: Array, noise_seed: ArrayLike, run_length: RunLength) -> Mapping[str, ArrayLike]:
        analysis = self.analysis
        samples = analysis.samples
        _, realization = jax.random.key_data(key).tolist()
        arrays = {name: np.full(shape, np.nan) for name, shape in analysis.shapes.items()}
        part = samples.part(self.tokens, realization)
        if part is None:
            return arrays

        counts = samples.counts(part, self.counting)
        arrays |= self._measured(self._solved(counts))
        if analysis.has_sizes:
            arrays["lacking_words"] = np.sum(counts.marginals == 0)
        if analysis.prune.deletes_sentences and isinstance(samples, DocumentSamples):
            arrays |= self._without_sentences(samples.documents, part, [samples.seed, realization])
        elif analysis.prunings:
            arrays["correct_pruned"] = self._without_cells(counts)
        if analysis.compares_with_thinning:
            arrays["counted_tokens"] = np.array(counts.settings["tokens"])
        # Each thinned corpus costs an eigenproblem, so their curve gets only one of each size.
        if analysis.compares_with_thinning and realization == 0 and self.counting.weighting == "even":
            arrays["correct_thinned"] = (
                arrays["correct"]
                if part.is_whole
                else self._correct(self._solved(samples.thinned(part, self.counting)))
            )
        return arrays

    def _solved(self, counts: Counts, target: FullOperator | None = None) -> TextSolution:
        """Solve the target of the counts, or one that was made from them, among the words that they have."""
        analysis = self.analysis
        lacking = counts.marginals == 0
        operator = without_words(target or self.shape.build(counts, self.target), lacking)
        spectrum = eigenpairs(operator, analysis.dims[-1], order=analysis.order, solver=analysis.solver)
        vectors = np.asarray(spectrum.embedding().vectors)
        return TextSolution(spectrum, vectors, lacking)

    def _correct(self, solution: TextSolution) -> np.ndarray:
        _, vectors, lacking = solution
        groups = (self.analysis.scorer.credits(vectors, dims, lacking) for dims in self.analysis.dim_groups)
        return np.concatenate([credits.by_family(credits.earned) for credits in groups])

    def _measured(self, solution: TextSolution) -> Arrays:
        """Return all that is recorded of the corpus as it is."""
        spectrum = solution.spectrum
        groups = [self._scores(solution, dims) for dims in self.analysis.dim_groups]
        arrays = {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}
        arrays["eigenvalues"] = np.asarray(spectrum.values)
        arrays["residuals"] = np.asarray(spectrum.residuals)
        arrays["extreme_words"] = _extreme_words(spectrum)
        return arrays

    def _scores(self, solution: TextSolution, dims: list[int]) -> Arrays:
        _, vectors, lacking = solution
        scorer = self.analysis.scorer
        credits = scorer.credits(vectors, dims, lacking)
        families = list(scorer.worded.families)
        bounded = with_intervals("accuracy", credits.earned, credits, families, accuracy_bounds)
        arrays = {str(name): values.values for name, values in bounded.items()}
        arrays["correct"] = credits.by_family(credits.earned)
        if credits.echoed is not None:
            arrays["echoed"] = credits.by_family(credits.echoed)
        if self.analysis.per_question:
            arrays |= dict(zip(PER_QUESTION, scorer.ranks(vectors, dims, lacking), strict=True))
        return arrays

    def _without_cells(self, counts: Counts) -> np.ndarray:
        """Return the right answers of each family, once the cells of its pairs are pruned."""
        analysis = self.analysis
        correct = np.zeros(analysis.shapes["correct"])
        for pairs, families, _ in analysis.prunings:
            target = pruned_target(counts, self.shape, self.target, pairs, analysis.prune.prune_to)
            correct[:, families] = self._correct(self._solved(counts, target))[:, families]
        return correct

    def _without_sentences(self, documents: Documents, part: Part, seeds: list[int]) -> Arrays:
        """Return the right answers of each family without its sentences, and without as much other text."""
        analysis = self.analysis
        names = "correct_pruned", "correct_control", "deleted_tokens"
        arrays = {name: np.zeros(analysis.shapes[name]) for name in names}
        segments = documents.segments_in(part)
        for number, (_, families, sentences) in enumerate(analysis.prunings):
            assert sentences is not None
            holding = np.isin(segments, sentences)
            tokens = int(documents.segment_tokens[segments[holding]].sum())
            random = documents.random_deletion(segments, tokens, np.random.default_rng([*seeds, 1 + number]))
            arrays["deleted_tokens"][families] = tokens
            for name, deleted in (("correct_pruned", holding), ("correct_control", random)):
                solution = self._solved(documents.counts(segments, self.counting, deleted))
                arrays[name][:, families] = self._correct(solution)[:, families]
        return arrays


def estimate_text_cost(trial: TextTrial, traces: Traces) -> CostEstimate:
    return CostEstimate(
        bytes=0,  # The solver and the scorer check their own memory.
        work=1,
        x64=trial.x64,
        on_host=True,
        output_shapes=trial.analysis.shapes,
        reproducible=lambda trials: {"eigenvalues": trials["eigenvalues"]},
        slack={"eigenvalues": TOLERANCE},
    )


def _extreme_words(spectrum: Spectrum) -> np.ndarray:
    vectors = np.asarray(spectrum.vectors)[:, :DESCRIBED_MODES].T
    # An eigenvector's sign is arbitrary. Making its largest entry positive makes runs agree.
    vectors = vectors * np.where(vectors.max(1) >= -vectors.min(1), 1, -1)[:, None]
    return np.argsort(np.stack([-vectors, vectors], 1), kind="stable")[..., :WORDS_AT_EACH_END]
