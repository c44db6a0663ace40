"""Makes word vectors from text in one call."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import jax
import numpy as np

from ..core.choices import RATELESS, TEXT_EPSILON, Start, Target
from ..core.options import Record, Unrecorded, as_record
from ..core.parsing import Count, NotNegative, Seed, dimensions_up_to
from ..core.types import Embedding
from ..errors import refuse_unused, require
from ..linalg.eigen import eigenpairs
from ..system.machine import describe_devices
from ..system.progress import progress_bar
from ..text.counts import Counts
from ..text.rules import CountingOptions, Weighting, Window
from ..training.batches import require_batch_fits
from ..training.large import (
    SubmatrixObjective,
    fit_rare_words,
    is_symmetric,
    rebalanced,
    row_loss,
    supports_row_solver,
)
from ..training.objective import Objective, Source
from ..training.objectives import L2
from ..training.trainer import WHOLE_TABLE_WORDS, Training, train
from ..vectors.word_vectors import WordVectors, check_savable
from .call import Call
from .command import command
from .count import check_file
from .inputs import CorpusOption, TargetShape, seen_counts
from .methods import COUNTING, DENSE_WORDS, TRAINING_VERSION, TrainingOptions

MAX_CELLS = 2**31 - 1  # The solver of rows finds cells by 32-bit indices.
RANDOM_ONLY_IN_ZERO_COLUMNS = "is random only in columns that would be all zero"
UNUSED = {
    "spectral": ("seed",),
    "l2": (),
    "sgns": ("target", "epsilon", "shift"),
    "softmax": ("target", "epsilon", "shift", "smoothing"),
    "qwem": ("target", "epsilon", "shift", "smoothing"),
    "glove": ("target", "epsilon", "shift", "smoothing"),
}


@command
def embed(
    source: CorpusOption,
    *,
    method: Literal["spectral", "l2", "sgns", "softmax", "qwem", "glove"] = "spectral",
    dim: Count = 100,
    target: Target = "pmi",
    shape: TargetShape,
    epsilon: NotNegative | None = None,
    training_options: TrainingOptions,
    init: Start | None = None,
    tied: bool | None = None,
    seed: Seed = 0,
    counting: CountingOptions,
    window: Unrecorded[Window | None] = None,
    weighting: Unrecorded[Weighting | None] = None,
    out: Unrecorded[Path | None] = None,
    force: Unrecorded[bool] = False,
    progress: Unrecorded[bool] = True,
    call: Call,
) -> WordVectors:
    """Make word vectors from a corpus or from counts.

    By default, "l2" descends from random vectors, and the others run Adam from spectral ones. Beyond
    the 10,000 most frequent words, "sgns" and "glove" fit one word at a time, on its non-zero counts. After
    training, the vectors are centred and balanced against their context vectors, which changes none of their
    scores.

    Args:
        method: spectral takes eigenvectors. l2, sgns (skip-gram), qwem (its quadratic model), softmax (a
            language model of one word of context) and glove train them.
        dim: The dimension of the vectors.
        target: The matrix that spectral and l2 embed: ratio (M), pmi (log M), ppmi (positive PMI) or mstar
            (2(M − 1)/(M + 1)).
        epsilon: The ε in pmi, log(M + ε). It keeps unseen pairs finite. Default: 0.01, or what half a count
            adds to M for the two rarest words, if that is less.
        smoothing: The power to which ppmi raises the words' probabilities, and sgns those of its negative
            samples.
        init: Start training from random or spectral vectors. Default: random for l2, else spectral.
        tied: Whether word vectors double as context vectors. Default: tied for l2 and qwem.
        window: Words co-occur if at most this many places apart. Default: 5 for spectral and l2, else 10.
        weighting: What a pair at distance n counts: 1 (even), (window + 1 − n)/window (linear) or 1/n
            (harmonic). Default: even for spectral and l2, else harmonic.
        out: The file to write. Its name chooses the format: .txt, .bin or .npz.
        force: Replace a file of that name.
        progress: Show progress on stderr.

    Returns:
        The `WordVectors`, with the settings that made them.

    Examples:
        >>> import jaxsem
        >>> jaxsem.embed(["the king rules", "the queen rules"], dim=2)
        WordVectors(4 words, 2 dimensions)
    """
    if method == "spectral":
        training = "optimizer", "learning_rate", "steps", "batch", "init_scale", "init", "tied"
        call.refuse(training, "applies to training. Choose --method l2, sgns, softmax, qwem or glove.")
    elif init is None:
        init = "random" if method == "l2" else "spectral"
    if init == "spectral":
        call.mark_unused({"init_scale": f"on a spectral start, which {RANDOM_ONLY_IN_ZERO_COLUMNS}"})
    call.mark_unused(
        dict.fromkeys(UNUSED[method], f"on the method {method}") | training_options.unused_options(method)
    )
    call.mark_unused({} if "target" in UNUSED[method] else shape.unused_options((target,)))
    if out is not None:
        check_savable(out, ())
    check_file(out, force)
    if training_options.batch:
        drawn = L2() if method == "l2" else training_options.objective(method, shape.smoothing, True)
        require_batch_fits(drawn, training_options.batch, dim, np.float32)
    defaults = {name: value for name, value in COUNTING[method].items() if name not in call.given}
    counts = seen_counts(source, replace(counting, **defaults), call, progress, dim)  # type: ignore[arg-type]
    dimensions_up_to((dim,), counts.size, "--dim")
    if out is not None:
        check_savable(out, counts.words)
    if epsilon is None:
        shape = replace(shape, epsilon=_default_epsilon(counts))
    if init is None:
        with progress_bar("Solving", None, progress):
            embedding = eigenpairs(shape.build(counts, target), dim).embedding()
            training_record = Record()
    else:
        tied = method in ("l2", "qwem") if tied is None else tied
        objective = (
            L2(tied=tied)
            if method == "l2"
            else training_options.objective(method, shape.smoothing, True, tied)
        )
        data = shape.build(counts, target) if method == "l2" else counts
        embedding, training_record = _train_vectors(
            counts, data, objective, method, dim, training_options, init, seed, progress
        )
    settings = call.record({"epsilon": shape.epsilon})
    settings |= {name: None if name in call.unused else value for name, value in training_record.items()}
    settings |= {"counting": counts.settings, "device": describe_devices()}
    vectors = WordVectors(counts.words, embedding, settings | {"precision": str(embedding.vectors.dtype)})
    if out is not None:
        vectors.save(out)
    return vectors


def _default_epsilon(counts: Counts) -> float:
    """Return an ε that vanishes as the corpus grows, since a fixed one would hide every M below it."""
    fewest_expected = counts.matrix.sum() * counts.marginals.min() ** 2
    return min(TEXT_EPSILON, float(0.5 / fewest_expected))


def _train_vectors(
    counts: Counts,
    data: Source,
    objective: Objective,
    method: str,
    dim: int,
    training_options: TrainingOptions,
    init: Start,
    seed: int,
    progress: bool,
) -> tuple[Embedding, Record]:
    """Return the vectors, and the record of their training. Its steps and loss are the dense fit's."""
    key = jax.random.key(seed)
    wants_rows = dim <= DENSE_WORDS < counts.size and not training_options.batch
    row_objective = objective if wants_rows and supports_row_solver(objective, counts) else None
    by_rows = row_objective is not None
    schedule = training_options.schedule(objective, DENSE_WORDS if by_rows else counts.size, method)
    has_no_blocks = counts.size <= WHOLE_TABLE_WORDS or schedule["optimizer"] in RATELESS
    uses_seed = init != "spectral" or by_rows or training_options.batch or not has_no_blocks
    if seed and not uses_seed:
        refuse_unused("seed", f"here: a spectral start {RANDOM_ONLY_IN_ZERO_COLUMNS}")

    def fit(source: Source, objective: Objective) -> Training:
        return train(source, objective, dim, key=key, init=init, progress=progress, **schedule)

    if row_objective is not None:
        require(
            counts.matrix.nnz <= MAX_CELLS,
            f"Training takes up to {MAX_CELLS:,} non-zero counts. Lower --vocab.",
        )
        loss = row_loss(counts, row_objective)
        order = np.argsort(-counts.marginals, kind="stable")
        # In the vocabulary's own order, these words get the start and the blocks that they would get alone.
        dense = np.sort(order[:DENSE_WORDS])
        dense_counts = Counts(counts.matrix[dense][:, dense])
        result = fit(loss.submatrix(dense_counts, dense), SubmatrixObjective(row_objective))
        by_frequency = np.searchsorted(dense, order[:DENSE_WORDS])
        ranked = jax.tree.map(lambda leaf: leaf[by_frequency], result.embedding)
        embedding = fit_rare_words(loss, ranked, order, is_symmetric(row_objective), key, progress)
        embedding = rebalanced(embedding, counts.marginals, DENSE_WORDS)
    else:
        result = fit(data, objective)
        embedding = result.embedding
    # L2 is given its target ready made, so its own fields for one say nothing.
    fields = {name: value for name, value in vars(objective).items() if name not in ("target", "epsilon")}
    training_record = {name: as_record(value) for name, value in {**fields, **schedule, "init": init}.items()}
    if not uses_seed:
        training_record["seed"] = None
    return embedding, training_record | {
        "steps_taken": int(result.steps_taken),
        "loss": float(result.loss[-1]),
        "training_version": TRAINING_VERSION,
    }
