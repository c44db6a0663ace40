"""One trainer for every objective and every Optax optimiser."""

from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PyTree

from ..core.arrays import matmul
from ..core.choices import OPTIMIZERS, STARTS, OptimizerName, Order, Start
from ..core.errors import JaxsemError, number, one_of, positive, require, require_type, warn_idle, whole
from ..core.spectrum import Embedding
from ..linalg.eigen import eigenpairs
from ..linalg.operator import as_operator
from ..system.progress import progress_bar
from .descent import PATIENCE, Problem, State, descend, needs_exact_loss
from .objectives import L2, Objective, Source

# Up to this many words, a step takes the whole table at once.
WHOLE_TABLE_WORDS = 2048
BLOCK_ROWS = 128
WHOLE_STEPS, BLOCKWISE_STEPS = 2000, 20
RECORDS = 60
INIT_SCALE = 0.1


class Training(eqx.Module):
    """A trained embedding and its history. After convergence, the history repeats its last values.

    Attributes:
        step: the steps at which the history was recorded. A step is one pass over the table.
        loss: at each of them. With an update for each block, it is the mean during the pass.
        singular_values: of the word vectors.
        observed: what `observe` returned.
        steps_taken: fewer than were allowed if it converged.
        valid: False if the loss stopped being finite, which under `jit` or `vmap` cannot raise.
    """

    embedding: Embedding
    step: Int[Array, " record"]
    loss: Float[Array, " record"]
    singular_values: Float[Array, "record dim"]
    observed: PyTree
    steps_taken: Int[Array, ""]
    converged: Bool[Array, ""]
    valid: Bool[Array, ""]


def default_block_rows(size: int) -> int:
    return size if size <= WHOLE_TABLE_WORDS else BLOCK_ROWS


def default_optimizer(objective: Objective, size: int) -> OptimizerName:
    # For L2, the PMI's large negative mode makes the gradients of single blocks too noisy for Adam.
    return "lbfgs" if size <= WHOLE_TABLE_WORDS or isinstance(objective, L2) else "adam"


def default_rate(optimizer: str) -> float:
    return 0.02 if optimizer in ("sgd", "adam") else 0.01


def default_steps(size: int, optimizer: object) -> int:
    return WHOLE_STEPS if size <= WHOLE_TABLE_WORDS else 100 if optimizer == "lbfgs" else BLOCKWISE_STEPS


def recorded_steps(steps: int) -> np.ndarray:
    """Step 0, then steps evenly spaced on a log scale."""
    return np.unique(np.concatenate([[0], np.geomspace(1, steps, RECORDS).round()])).astype(np.int32)


def _named_optimizer(
    name: str, learning_rate: float | None, steps: int, blocks: int
) -> optax.GradientTransformation:
    rate = default_rate(name) if learning_rate is None else positive("learning rate", learning_rate)
    if name == "lbfgs":
        require(learning_rate is None, "lbfgs finds its own step size. Drop the learning rate, or use adam.")
        return optax.lbfgs()
    # Adaptive methods hover around a minimum until their rate decays.
    schedule = rate if name == "sgd" else optax.cosine_decay_schedule(rate, steps * blocks)
    # In blocks, a word's vector gets a gradient once a pass, and Adam does better with a short memory.
    return getattr(optax, name)(
        schedule, **({"b1": 0.7, "b2": 0.99} if name == "adam" and blocks > 1 else {})
    )


def _start(
    source: Source, problem: Problem, dim: int, init: Start | Embedding, scale: float, key: Array
) -> Embedding:
    objective, size, dtype = problem.objective, problem.table.size, problem.table.values.dtype
    if isinstance(init, Embedding):
        require(
            init.vectors.shape == (size, dim),
            f"init must have shape {(size, dim)}; got {init.vectors.shape}.",
        )
        given = init
    else:
        words, contexts = scale * jax.random.normal(key, (2, size, dim), dtype)
        bias = jnp.broadcast_to(objective.initial_bias(source), (size,))
        if one_of("init", init, STARTS) == "spectral":
            # Training refines the start, so loose eigenvectors do. Zero columns would have no gradient.
            # Separate context vectors can hold negative modes too.
            order: Order = "value" if objective.tied else "magnitude"
            spectrum = eigenpairs(objective.spectral_target(source), dim, order=order, tolerance=0.3)
            vectors = spectrum.embedding().vectors
            words = jnp.where((vectors == 0).all(0), words, vectors)
            contexts = jnp.where(spectrum.values < 0, -words, words)
        given = Embedding(words, contexts, bias, bias)

    def part(wanted: bool, value: Array | None, default: Array | np.ndarray) -> Array | None:
        return jnp.asarray(default if value is None else value, dtype) if wanted else None

    return Embedding(
        given.vectors.astype(dtype),
        part(not objective.tied, given.context, given.vectors),
        part(objective.biases, given.bias, np.zeros(size)),
        part(objective.biases and not objective.tied, given.context_bias, np.zeros(size)),
    )


def train(
    source: Source,
    objective: Objective,
    dim: int,
    *,
    key: Array | None = None,
    optimizer: OptimizerName | optax.GradientTransformation | None = None,
    learning_rate: float | None = None,
    steps: int | None = None,
    init: Start | Embedding = "random",
    init_scale: float = INIT_SCALE,
    tolerance: float | None = None,
    block_rows: int | None = None,
    record: Sequence[int] | None = None,
    observe: Callable[[Embedding], PyTree] | None = None,
    progress: bool = False,
) -> Training:
    """Fit `dim`-dimensional vectors by gradient descent. For a model, it works under `jit` and `vmap`.

    Args:
        source: a model or `Counts`; for `L2`, also a symmetric matrix.
        objective: `L2`, `SGNS`, `GloVe`, or an `Objective` of your own.
        key: for the random start and the order of blocks.
        optimizer: any Optax optimiser, or the name of one. By default "lbfgs" for `L2` and up to
            2,048 words, and else "adam". A named one gets `learning_rate`, with cosine decay but for "sgd".
        steps: the most passes over the table.
        init: "random", "spectral", or an embedding to go on from.
        init_scale: the standard deviation of random coordinates. A spectral start has them only in place of
            columns of zeros.
        tolerance: stop after five steps that each move the parameters by less than this fraction.
        block_rows: how many rows of the table are held at once. Optimisers without a line search make
            one update for each block. By default all rows up to 2,048 words, and 128 beyond.
        record: the steps at which to record. By default about 50, on a log scale.
        observe: a function of the embedding, whose results are recorded too.
    """
    require_type(objective, Objective, "an objective, such as jaxsem.L2().")
    if isinstance(init, Embedding) and init_scale != INIT_SCALE:
        warn_idle("init_scale", "on a start that is given")
    data, extras = objective.prepare(source)
    operator = as_operator(data)
    size = operator.size
    dim = whole("dim", dim, 1, size)
    rows = default_block_rows(size) if block_rows is None else block_rows
    rows = min(whole("block_rows", rows), 2**30 // size)
    optimizer = default_optimizer(objective, size) if optimizer is None else optimizer
    optimizer = one_of("optimizer", optimizer, OPTIMIZERS) if isinstance(optimizer, str) else optimizer
    steps = whole("steps", default_steps(size, optimizer) if steps is None else steps)
    marks = (
        recorded_steps(steps)
        if record is None
        else np.unique([*(whole("A recorded step", step, 0) for step in record), steps]).astype(np.int32)
    )
    require(marks[0] >= 0 and marks[-1] == steps, f"Recorded steps must be from 0 to {steps}.")
    if tolerance is None:
        tolerance = 1e-10 if operator.dtype == np.float64 else 1e-6
    tolerance = number("tolerance", tolerance, 0)
    problem = Problem(objective, operator.table(rows), extras)
    del data, operator
    if isinstance(optimizer, str):
        optimizer = _named_optimizer(optimizer, learning_rate, steps, problem.table.blocks)
    else:
        require(learning_rate is None, "An Optax optimiser carries its own learning rate.")
    transform = optax.with_extra_args_support(optimizer)

    start_key, order_key = jax.random.split(jax.random.key(0) if key is None else key)
    start = _start(source, problem, dim, init, positive("init_scale", init_scale), start_key)

    def begin(problem: Problem, start: Embedding) -> State:
        state = State(start, transform.init(start), problem.loss(start), jnp.int32(0), jnp.int32(0))
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)

    def advance(problem: Problem, state: State, until: Array, key: Array) -> tuple[State, PyTree]:
        blockwise = problem.table.blocks > 1 and not needs_exact_loss(state.optimizer)
        state = descend(problem, transform, state, until, blockwise, tolerance, key)
        vectors = state.embedding.vectors
        squares = jnp.linalg.eigvalsh(matmul(vectors.T, vectors))[::-1]
        loss = state.loss if blockwise else problem.loss(state.embedding)
        state = state._replace(loss=jnp.where(jnp.isfinite(state.loss), loss, jnp.nan))
        return state, (
            state.loss,
            jnp.sqrt(jnp.maximum(squares, 0)),
            observe(state.embedding) if observe else None,
        )

    state = eqx.filter_jit(begin)(problem, start)
    if isinstance(state.loss, jax.core.Tracer):
        state, history = jax.lax.scan(
            lambda state, until: advance(problem, state, until, order_key), state, jnp.asarray(marks)
        )
    else:
        state, history = _run_on_host(eqx.filter_jit(advance), problem, state, marks, order_key, progress)
    converged, valid = state.calm >= PATIENCE, jnp.isfinite(state.loss)
    losses, singular_values, observed = history
    return Training(
        state.embedding, jnp.asarray(marks), losses, singular_values, observed, state.step, converged, valid
    )


def _run_on_host(
    advance: Callable[[Problem, State, Array, Array], tuple[State, PyTree]],
    problem: Problem,
    state: State,
    marks: np.ndarray,
    key: Array,
    show: bool,
) -> tuple[State, PyTree]:
    require(
        np.isfinite(state.loss), "The loss is not finite at the start. Check the data, and lower init_scale."
    )
    records = []
    with progress_bar("Training", int(marks[-1]), show) as report:
        for until, stride in zip(marks, np.diff(marks, prepend=0), strict=True):
            state, record = advance(problem, state, jnp.asarray(until), key)
            if not np.isfinite(state.loss):
                raise JaxsemError(
                    f"The loss became NaN or infinite at step {state.step}: the steps are too large. "
                    "Lower the learning rate."
                )
            records.append(jax.device_get(record))
            report(stride)
    return state, jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves)), *records)
