"""Measures accuracy on real text, against the dimension and against the size of the corpus."""

from functools import partial
from typing import Annotated

import numpy as np
import xarray as xr

from ..core.choices import TARGETS, Order, Target
from ..core.options import Record, as_record, built, options_of
from ..core.parsing import Dims, Float64, Seed, dimensions_up_to, one_of
from ..errors import require
from ..linalg.eigen import SOLVERS, choose_solver
from ..montecarlo.grid import Coordinates, Grid
from ..montecarlo.points import make_points
from ..montecarlo.table import TrialTable, share_of
from ..reports.families import family_coordinates
from ..reports.per_question import question_coordinates
from ..scoring.credits import QuestionScorer
from ..scoring.word_questions import read_questions
from ..summaries.learning_curve import VARIANTS
from ..text.rules import CountingOptions
from .axes import Design, Vary, design_of, refuse_unused_options
from .call import Call
from .command import command
from .count import NEEDS_TEXT, is_counted, require_room_for_dims
from .inputs import CorpusOption, QuestionsOption, TargetShape, asked_of
from .output_options import OutputOptions
from .pruning import PruneOptions, prunings_of
from .run import RunOptions, Shard, run_study
from .samples import DocumentSamples, SampleOptions, Samples, samples_of
from .study_key import TEXT_AXES, describe
from .text_trial import Analysis, TextTrial, estimate_text_cost
from .vector_inputs import Protocol

COUNTING_AXES = "window", "weighting"
SCALARS = (*COUNTING_AXES, *options_of(TargetShape), *TEXT_AXES)
# These are stored in the precision of the study.
ROUNDED = ("correct", "echoed", "eigenvalues", "residuals", "margin", "answer_rank")


@command
def analyze(
    source: CorpusOption,
    questions: QuestionsOption = "google",
    *,
    target: tuple[Target, ...] = ("ratio", "pmi"),
    dims: Dims = (10, 30, 100, 300),
    protocol: Protocol = "cosadd",
    order: Order = "value",
    solver: Annotated[str, partial(one_of, choices=("auto", *SOLVERS))] = "auto",
    sampling: SampleOptions,
    seed: Seed = 0,
    vary: Vary = None,
    prune: PruneOptions,
    per_question: bool = False,
    float64: Float64 = False,
    shape: TargetShape,
    counting: CountingOptions,
    shard: Shard = None,
    output: OutputOptions,
    call: Call,
) -> xr.Dataset:
    """Embed a corpus by its eigenvectors, and score each family of analogies at each dimension.

    With `tokens`, it gives a learning curve, whose realizations are disjoint sets of documents. The text is
    tokenized once. All points share the whole corpus's vocabulary and questions, so a question counts as
    wrong where a smaller corpus lacks one of its words.

    With `out`, each finished trial is saved. The same call resumes, and one with more targets, sizes, values
    or realizations computes only those.

    Args:
        target: The matrices to embed: ratio (M), pmi (log M), ppmi (positive PMI) or mstar (2(M − 1)/(M +
            1)).
        dims: The dimensions K to score, such as 1..64 or all.
        order: Rank eigenvalues by value or, like an SVD, by magnitude.
        solver: The eigensolver. auto chooses eigh or lanczos by size.
        vary: Make an axis of window, weighting, epsilon, shift or smoothing, as NAME=V1,V2. Repeat it for a
            grid. In Python, it is a dict such as {"window": [2, 5]}.
        per_question: Also keep each question's rank, margin and winning word, and write questions.csv.

    Returns:
        A dataset with `correct`, `answered` and `total` by family, and the `accuracy` with its 95% interval
        over pairs, as `evaluate` gives them. It also has the `eigenvalues`, their `residuals`, and the
        `extreme_words` at both ends of the top eigenvectors. Under "nearest", `echoed` counts the questions
        whose nearest word is one of their own. Pruning adds `correct_pruned`, and for sentences
        `correct_control`. `tokens` or `vary` adds the axes `tokens`, those of `vary`, and `realization`.
        A realization that the corpus is too small for is NaN. `summarize` gives the errors over realizations.

    Examples:
        >>> import jaxsem
        >>> cells = [[9, 3, 6, 2], [3, 9, 2, 6], [6, 2, 9, 3], [2, 6, 3, 9]]
        >>> counts = jaxsem.Counts(cells, ["man", "woman", "king", "queen"])
        >>> questions = {"gender": [("man", "woman", "king", "queen")]}
        >>> result = jaxsem.analyze(counts, questions, target="pmi", dims=[1, 2], protocol="nearest")
        >>> result.correct.values.ravel().tolist()
        [0.5, 1.0]
    """
    design = design_of(call, SCALARS, TEXT_AXES)
    sampling = built(SampleOptions, design.fixed)
    varied = {axis: values for axis, values in design.grid.items() if axis not in TEXT_AXES}
    has_sizes = bool(sampling.tokens or varied)
    _check_options(call, design, sampling, prune, is_counted(source))
    share_of(sampling.sets, shard)
    require_room_for_dims(source, dims[-1], counting)
    output.check()
    worded = read_questions(questions)

    needs_documents = has_sizes or prune.deletes_sentences
    with samples_of(
        source, counting, call, output.progress, seed, needs_documents, prune.deletes_sentences
    ) as samples:
        axes: Grid = {**varied, "target": design.grid["target"]}
        if sampling.tokens or (varied and samples.total is not None):
            axes = {**axes, "tokens": samples.sizes(sampling)}
        scored = dimensions_up_to(dims, len(samples.words))
        choose_solver(solver, len(samples.words), scored[-1])
        worded, recorded = asked_of(samples, worded)
        scorer = QuestionScorer(worded.lookup(samples.words), worded, protocol, progress=False)
        asked_families = np.unique(scorer.questions.family)
        pairs = worded.pairs(samples.words) if prune.prune_family else None
        analysis = Analysis(
            samples=samples,
            scorer=scorer,
            dims=scored,
            order=order,
            solver=solver,
            float64=float64,
            prune=prune,
            prunings=prunings_of(prune, pairs, asked_families, samples) if pairs else [],
            per_question=per_question,
            has_sizes=has_sizes,
        )

        recorded |= _sampling_record(samples, counting, varied, has_sizes)
        recorded |= {axis: as_record(axes.get(axis)) for axis in TEXT_AXES}
        recorded |= {"dims": scored, "vary": as_record(varied) or None, "realizations": sampling.sets}
        key = describe(call, recorded)
        # Points that share their counts follow each other.
        grid = {axis: axes[axis] for axis in (*COUNTING_AXES, "tokens", *axes) if axis in axes}
        points = make_points(grid, seed, partial(_trial_at, analysis, design), estimate_text_cost)
        table = TrialTable(axes, sampling.sets, 1, np.float64, shard=shard)
        return run_study(key, points, table, partial(_as_dataset, analysis), RunOptions(output))


def _check_options(
    call: Call, design: Design, sampling: SampleOptions, prune: PruneOptions, has_no_text: bool
) -> None:
    """Refuse the options that have no effect, and those that counts cannot serve."""
    unused = sampling.unused_options() | prune.unused_options()
    if not sampling.tokens:
        unused["shard"] = "without tokens"
    if not (sampling.tokens or prune.deletes_sentences):
        unused["seed"] = "without tokens or prune_by sentences"
    targets = tuple(one_of("target", target, TARGETS) for target in design.grid["target"])
    refuse_unused_options(call, design, [unused | TargetShape().unused_options(targets)])
    if has_no_text:
        require(not prune.deletes_sentences, f"prune_by sentences {NEEDS_TEXT}")
        for axis in COUNTING_AXES:
            require(axis not in design.varied, f"Varying {axis} {NEEDS_TEXT}")


def _sampling_record(samples: Samples, counting: CountingOptions, varied: Grid, has_sizes: bool) -> Record:
    """Return how parts are taken. The checksum of a text, unlike that of counts, leaves two rules open."""
    if not isinstance(samples, DocumentSamples):
        return {"sampling": samples.kind} if has_sizes else {}
    counting_record = {name: None if name in varied else getattr(counting, name) for name in COUNTING_AXES}
    return {"sampling": samples.kind, **counting_record, "counting": samples.settings | counting_record}


def _trial_at(analysis: Analysis, design: Design, at: Coordinates) -> TextTrial:
    options = design.options_at(at)
    tokens = at.get("tokens")
    return TextTrial(
        analysis,
        tokens if isinstance(tokens, int) else None,
        built(CountingOptions, options),
        one_of("target", at["target"], TARGETS),
        built(TargetShape, options),
    )


def _as_dataset(analysis: Analysis, table: TrialTable) -> xr.Dataset:
    result = table.dataset(analysis.axes).squeeze("noise_seed", drop=True)
    if not analysis.has_sizes:
        result = result.squeeze("realization", drop=True)
    questions = analysis.scorer.questions
    answered = xr.DataArray(np.bincount(questions.family, minlength=len(questions.total)), dims="family")
    result = result.assign(answered=answered, total=("family", np.asarray(questions.total)))
    for variant in VARIANTS:
        if (correct := result.get(f"correct_{variant}")) is not None:
            result[f"accuracy_{variant}"] = correct / answered.where(answered > 0)
            result[f"overall_accuracy_{variant}"] = correct.sum("family", skipna=False) / answered.sum()

    # A place without a word, or a realization without a trial, gets the last entry.
    words = np.array([*analysis.samples.words, ""], object)
    for name, values in result.data_vars.items():
        if name in ("extreme_words", "best_word"):
            result[name] = values.dims, words[values.fillna(-1).values.astype(int)]
        elif str(name).startswith(ROUNDED) and not analysis.float64:
            result[name] = values.astype(np.float32)
    numbered = {axis: 1 + np.arange(result.sizes[axis]) for axis in ("rank", "mode", "place")}
    labels = {"dim": list(analysis.dims), "end": ["positive", "negative"]}
    families = family_coordinates(analysis.scorer.worded.families)
    if analysis.per_question:
        scorer = analysis.scorer
        result = result.assign_coords(question_coordinates(scorer.worded, scorer.question_numbers))
    return result.assign_coords({**numbered, **families, **labels})
