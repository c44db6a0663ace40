"""From text to word vectors in one call."""

import jax

from ...core.choices import RATELESS
from ...core.errors import warn_idle
from ...core.options import Record, as_record
from ...core.parsing import dimensions_up_to
from ...core.spectrum import Embedding
from ...corpus.counts import Counts
from ...embedding.balancing import balanced
from ...engine.devices import describe_devices
from ...files.output import require_replaceable
from ...linalg.eigen import eigenpairs
from ...linalg.operator import FullOperator
from ...linalg.targets import build_target
from ...system.progress import progress_bar
from ...training.objectives import L2, Objective
from ...training.trainer import WHOLE_TABLE_WORDS, train
from ...vectors.word_vectors import WordVectors, check_savable
from ..command import takes
from ..inputs import as_counts
from ..methods import COUNTING, schedule, weighted_objective
from .options import EmbedOptions


@takes(EmbedOptions)
def embed(options: EmbedOptions) -> WordVectors:
    """Make word vectors from a corpus or from counts.

    By default "sgns" and "glove" run Adam from spectral vectors, and "l2" runs L-BFGS from random ones.
    Separate word and context vectors are centred and balanced after training, which changes no score.
    """
    if (out := options.out) is not None:
        check_savable(out, ())
        require_replaceable(out, options.force)
    counts = as_counts(options.source, options, options.progress, options.dim, **COUNTING[options.method])
    dimensions_up_to((options.dim,), counts.size, "--dim")
    if out is not None:
        check_savable(out, counts.words)

    found: Record = {}
    if options.method == "spectral":
        with progress_bar("Solving", None, options.progress):
            embedding = eigenpairs(_target(counts, options), options.dim).embedding()
    else:
        embedding, found = _trained(counts, options)
    settings = found | {name: None for name, _ in options.idle() if name in found}
    settings |= {
        "counting": counts.settings,
        "device": describe_devices(),
        "precision": str(embedding.vectors.dtype),
    }
    vectors = WordVectors(counts.words, embedding, options.record() | settings)
    if out is not None:
        vectors.save(out)
    return vectors


def _target(counts: Counts, options: EmbedOptions) -> FullOperator:
    return build_target(counts, options.target, options.epsilon, options.shift, options.smoothing)


def _objective(options: EmbedOptions) -> Objective:
    tied = bool(options.tied)
    if options.method == "l2":
        return L2(tied=tied)
    return weighted_objective(options.method, options, options.smoothing, options.bias, tied)


def _trained(counts: Counts, options: EmbedOptions) -> tuple[Embedding, Record]:
    objective = _objective(options)
    chosen = schedule(options, objective, counts.size, tuned_for=options.method)
    result = train(
        _target(counts, options) if options.method == "l2" else counts,
        objective,
        options.dim,
        key=jax.random.key(options.seed),
        init=options.init or "random",
        progress=options.progress,
        **chosen,
    )
    # L2 is given its target ready made, so its own fields for one say nothing.
    fields = {name: value for name, value in vars(objective).items() if name not in ("target", "epsilon")}
    found = {name: as_record(value) for name, value in {**fields, **chosen}.items()}
    if options.init == "spectral" and (counts.size <= WHOLE_TABLE_WORDS or chosen["optimizer"] in RATELESS):
        found["seed"] = None
        if "seed" in options.given:
            warn_idle("seed", "on a spectral start with no blocks to shuffle, except on columns of zeros")
    return balanced(result.embedding), found | {
        "steps_taken": int(result.steps_taken),
        "loss": float(result.loss[-1]),
    }
