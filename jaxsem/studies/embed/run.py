"""From text to word vectors in one call."""

from typing import Any

import jax

from ...core.errors import one_of, require, whole
from ...core.parsing import dimensions_up_to
from ...embedding.balancing import balanced
from ...engine.devices import describe_devices
from ...files.output import PathLike, require_replaceable
from ...linalg.eigen import eigenpairs
from ...linalg.targets import TEXT_EPSILON, check_target, target_matrix
from ...system.progress import progress_bar
from ...training.trainer import train
from ...vectors.word_vectors import WordVectors, check_savable
from ..inputs import as_counts
from ..methods import COUNTING, METHODS, objective_for, text_training, training_options


def embed(
    source: Any,
    *,
    method: str = "spectral",
    dim: int = 100,
    target: str = "pmi",
    epsilon: float = TEXT_EPSILON,
    shift: float = 1.0,
    smoothing: float = 1.0,
    optimizer: Any = None,
    learning_rate: float | None = None,
    steps: int | None = None,
    init: str | None = None,
    init_scale: float | None = None,
    bias: bool = True,
    tied: bool | None = None,
    negatives: float | None = None,
    subsample: float | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: bool = True,
    **counting: Any,
) -> WordVectors:
    """Make word vectors from a corpus or from counts.

    Separate word and context vectors are centred and balanced after training, which changes no score.

    Args:
        source: `Counts`, a counts file, or a corpus. For a corpus, `counting` takes the options of `count`,
            and the window and its weights default to what suits the method.
        method: "spectral", or one of the objectives "l2", "sgns" and "glove".
        target, epsilon, shift, smoothing: as for `target_matrix`, for "spectral" and "l2". For "sgns",
            `smoothing` is that of the contexts.
        optimizer, learning_rate, steps, init, init_scale: as for `train`. By default "sgns" and "glove"
            run Adam from spectral vectors, and "l2" runs L-BFGS from random ones.
        bias, tied, negatives, subsample: as for the objective. `subsample` is 1e-4 by default, or 0 for none.
        out: a file to write, as `WordVectors.save` does. `force` replaces one that exists.
    """
    method, dim = one_of("method", method, METHODS), whole("dim", dim)
    target, seed = check_target(target, epsilon, shift, smoothing), whole("seed", seed, 0, 2**31 - 1)
    training = training_options(optimizer, learning_rate, steps, init_scale)
    given = {"tied": tied, "negatives": negatives, "subsample": subsample}
    settings: dict[str, Any] = {"method": method, "dim": dim}
    if method == "spectral":
        unused = [*training, *(name for name, value in {**given, "init": init}.items() if value is not None)]
        require(not unused, f"{', '.join(unused)} applies to training. Choose --method l2, sgns or glove.")
    else:
        objective = objective_for(
            method, True, target, epsilon, bias, **given, smoothing=smoothing if method == "sgns" else None
        )
        training["init"] = one_of(
            "init", init or ("random" if method == "l2" else "spectral"), ("random", "spectral")
        )
    if out is not None:
        check_savable(out, ())
        require_replaceable(out, force)
    counts = as_counts(source, counting, progress, dim, **COUNTING[method])
    dimensions_up_to(dim, counts.size)
    if out is not None:
        check_savable(out, counts.words)

    data: Any = counts
    if method in ("spectral", "l2"):
        data = target_matrix(counts, target, epsilon=epsilon, shift=shift, smoothing=smoothing)
        settings |= {"target": target, "epsilon": epsilon, "shift": shift, "smoothing": smoothing}
    if method == "spectral":
        with progress_bar("Solving", None, progress):
            embedding = eigenpairs(data, dim).embedding()
    else:
        training = text_training(method, counts.size, training)
        result = train(data, objective, dim, key=jax.random.key(seed), progress=progress, **training)
        embedding = balanced(result.embedding)
        settings |= {
            **vars(objective),
            **training,
            "seed": seed,
            "steps_taken": int(result.steps_taken),
            "loss": float(result.loss[-1]),
        }
    settings |= {
        "counting": counts.settings,
        "device": describe_devices(),
        "precision": str(embedding.vectors.dtype),
    }
    vectors = WordVectors(counts.words, embedding, settings)
    if out is not None:
        vectors.save(out)
    return vectors
