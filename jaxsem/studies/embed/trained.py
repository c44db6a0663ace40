"""The methods of `embed` that train."""

from typing import cast

import jax
import numpy as np

from ...core.choices import RATELESS
from ...core.options import Record, as_record
from ...core.types import Embedding
from ...errors import refuse_idle, require
from ...linalg.operator import FullOperator
from ...linalg.targets import build_target
from ...text.counts import Counts
from ...training.large import OnCorner, extend, is_symmetric, rebalanced, row_loss, suits_rows
from ...training.objectives import L2, SGNS, GloVe, Objective, Source
from ...training.trainer import WHOLE_TABLE_WORDS, Training, train
from ..methods import DENSE_WORDS, TRAINING_VERSION, schedule, weighted_objective
from .options import EmbedOptions

MAX_CELLS = 2**31 - 1  # The solver of rows finds cells by 32-bit indices.


def target_of(counts: Counts, options: EmbedOptions) -> FullOperator:
    return build_target(counts, options.target, options.epsilon, options.shift, options.smoothing)


def _objective(options: EmbedOptions) -> Objective:
    tied = bool(options.tied)
    if options.method == "l2":
        return L2(tied=tied)
    return weighted_objective(options.method, options, options.smoothing, options.bias, tied)


def trained(counts: Counts, options: EmbedOptions) -> tuple[Embedding, Record]:
    """The vectors, and what is recorded of their training. The steps and the loss are the dense fit's."""
    objective, key = _objective(options), jax.random.key(options.seed)
    by_rows = options.dim <= DENSE_WORDS < counts.size and suits_rows(counts, objective)
    chosen = schedule(options, objective, DENSE_WORDS if by_rows else counts.size, options.method)
    has_no_blocks = counts.size <= WHOLE_TABLE_WORDS or chosen["optimizer"] in RATELESS
    uses_seed = options.init != "spectral" or by_rows or not has_no_blocks
    if options.seed and not uses_seed:
        refuse_idle("seed", "here: a spectral start is random only in columns that would be all zero")

    def fit(source: Source, objective: Objective) -> Training:
        start = options.init or "random"
        return train(source, objective, options.dim, key=key, init=start, progress=options.progress, **chosen)

    if by_rows:
        require(
            counts.matrix.nnz <= MAX_CELLS,
            f"Training takes up to {MAX_CELLS:,} non-zero counts. Lower --vocab.",
        )
        weighted = cast(SGNS | GloVe, objective)
        loss, order = row_loss(counts, weighted), np.argsort(-counts.marginals, kind="stable")
        # In the vocabulary's own order, these words get the start and the blocks that they would get alone.
        dense = np.sort(order[:DENSE_WORDS])
        result = fit(loss.corner(Counts(counts.matrix[dense][:, dense]), dense), OnCorner(weighted))
        ranked = jax.tree.map(
            lambda leaf: leaf[np.searchsorted(dense, order[:DENSE_WORDS])], result.embedding
        )
        embedding = extend(loss, ranked, order, is_symmetric(weighted), key, options.progress)
        embedding = rebalanced(embedding, counts.marginals, DENSE_WORDS)
    else:
        result = fit(target_of(counts, options) if options.method == "l2" else counts, objective)
        embedding = result.embedding
    # L2 is given its target ready made, so its own fields for one say nothing.
    fields = {name: value for name, value in vars(objective).items() if name not in ("target", "epsilon")}
    found = {name: as_record(value) for name, value in {**fields, **chosen}.items()}
    if not uses_seed:
        found["seed"] = None
    return embedding, found | {
        "steps_taken": int(result.steps_taken),
        "loss": float(result.loss[-1]),
        "training_version": TRAINING_VERSION,
    }
