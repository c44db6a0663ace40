"""Train word vectors on any objective, with any Optax optimiser."""

from collections.abc import Callable, Sequence
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Bool, DTypeLike, Float, Int, PyTree

from ..core.arrays import Readable, concrete, is_traced, matmul, sequential_on_cpu
from ..core.choices import OPTIMIZERS, RATELESS, STARTS, OptimizerName, Order, Start, check_takes_rate
from ..core.derivatives import without_gradient
from ..core.parsing import number, one_of, positive, whole
from ..core.types import Embedding
from ..errors import refuse_unused, require, require_type
from ..linalg.eigen import eigenpairs
from ..linalg.operator import DenseOperator, FullOperator, as_operator
from .balancing import balanced_if_finite
from .batches import drawn_loss, require_batch_fits
from .conjugate import ConjugateGradient
from .convergence import Stepper
from .descent import advance_to, first_state, run_on_host, run_traced, take_step
from .differentiation import run_differentiable, why_no_gradient
from .objective import Objective, Source
from .objectives import L2, is_plain_l2
from .optimizers import require_optimizer
from .steppers import OnBatches, State, WithOptax

# Up to this many words, a step takes the whole table at once.
WHOLE_TABLE_WORDS = 2048
BLOCK_ROWS = 128
WHOLE_STEPS = 2000
BLOCKWISE_STEPS = 20
RECORDS = 60
MOST_PAIRS = 2**24  # in a batch
INIT_SCALE = 0.1
# These divide by the root of a mean square, which has no derivative at 0. So small an addition rounds away.
OPTIMIZERS_WITH_EPS_ROOT = ("adam", "adamw", "nadam", "radam", "amsgrad")
EPS_ROOT = 1e-36


class Training(Readable):
    """This holds a trained embedding and the history of its training. `train` returns it.

    Once the training has ended, the history repeats its last values.

    Attributes:
        embedding: The trained `Embedding`. A loss cannot see how word vectors are stretched against separate
            context vectors, or shifted against biases, but analogies can. So the vectors are *balanced*:
            they are those of least norm that give the same scores.
        step: The steps at which the history was recorded. A step is one pass over all pairs of words, or
            one batch.
        loss: The loss at each of these steps. If the optimiser makes an update for each block of rows, it is
            the mean during the pass. With a batch, it is the estimate from the last one.
        singular_values: Those of the balanced word vectors, at each of these steps.
        observed: What the function `observe` returned at each of these steps.
        steps_taken: How many steps were taken.
        converged: Whether the vectors came to rest at a local minimum: the gradient vanishes, and the loss
            curves down in no direction. A saddle or a plateau does not count. A fit on batches is not tested.
        valid: False if the loss stopped being finite. Under `jit` or `vmap`, that cannot raise an error.
        raw: The `Embedding` as the optimiser left it, before balancing.
        start: The `Embedding` before the first step.

    Examples:
        >>> import jaxsem
        >>> fit = jaxsem.train([[4.0, 0.0], [0.0, 1.0]], jaxsem.L2(), dim=1, optimizer="sgd", steps=4)
        >>> fit.step.tolist(), bool(fit.converged)
        ([0, 1, 2, 3, 4], False)
    """

    embedding: Embedding
    step: Int[Array, " record"]
    loss: Float[Array, " record"]
    singular_values: Float[Array, "record dim"]
    observed: PyTree
    steps_taken: Int[Array, ""]
    converged: Bool[Array, ""]
    valid: Bool[Array, ""]
    raw: Embedding
    start: Embedding


def default_block_rows(size: int) -> int:
    return size if size <= WHOLE_TABLE_WORDS else BLOCK_ROWS


def default_optimizer(objective: Objective, size: int, batch: int | None = None) -> OptimizerName:
    if batch:
        return "adam"
    if size <= WHOLE_TABLE_WORDS:
        return "lbfgs"
    # For L2, the PMI's large negative mode makes the gradients of single blocks too noisy for Adam.
    if is_plain_l2(objective):
        return "cg"
    return "lbfgs" if isinstance(objective, L2) else "adam"


def default_rate(optimizer: str) -> float:
    return 0.02 if optimizer in ("sgd", "adam") else 0.01


def default_steps(size: int, optimizer: object, batch: int | None = None) -> int:
    passes = 100 if optimizer in RATELESS else BLOCKWISE_STEPS
    return WHOLE_STEPS if size <= WHOLE_TABLE_WORDS or batch else passes


def recorded_steps(steps: int, count: int = RECORDS) -> np.ndarray:
    """Return step 0, then steps evenly spaced on a log scale."""
    return np.unique(np.concatenate([[0], np.geomspace(1, steps, count).round()])).astype(np.int32)


def _positive(name: str, value: ArrayLike) -> ArrayLike:
    return value if isinstance(value, jax.core.Tracer) else positive(name, value)


def _named_optimizer(
    name: str, learning_rate: ArrayLike | None, steps: int, blocks: int, dtype: DTypeLike
) -> optax.GradientTransformation:
    rate = default_rate(name) if learning_rate is None else _positive("learning rate", learning_rate)
    if name == "lbfgs":
        optimizer = optax.lbfgs()
    else:
        # Adaptive methods hover around a minimum until their rate decays.
        schedule = rate if name == "sgd" else optax.cosine_decay_schedule(rate, steps * blocks)
        # In blocks, a word's vector gets a gradient once a pass, and Adam does better with a short memory.
        decays = {"b1": 0.7, "b2": 0.99} if name == "adam" and blocks > 1 else {}
        floor = {"eps_root": EPS_ROOT} if name in OPTIMIZERS_WITH_EPS_ROOT else {}
        optimizer = getattr(optax, name)(schedule, **decays, **floor)

    # Optax mixes its int32 counters with other types, which JAX's strict promotion refuses. L-BFGS takes its
    # counter for an index, and the others take theirs for an exponent or a time.
    def convert(leaf: Array) -> Array:
        return leaf.astype(int if name == "lbfgs" else dtype) if jnp.result_type(leaf) == jnp.int32 else leaf

    return optimizer._replace(init=lambda start: jax.tree.map(convert, optimizer.init(start)))


def _stepper(
    objective: Objective,
    operator: FullOperator,
    extras: PyTree,
    optimizer: OptimizerName | optax.GradientTransformation,
    learning_rate: ArrayLike | None,
    steps: int,
    block_rows: int | None,
    batch: int | None,
) -> Stepper:
    if learning_rate is not None:
        check_takes_rate(optimizer)
    rows = default_block_rows(operator.size) if block_rows is None else whole("block_rows", block_rows)
    if optimizer == "cg":
        require(
            is_plain_l2(objective), "cg is for the method l2, with tied vectors and no weights. Use lbfgs."
        )
        if block_rows or batch:
            refuse_unused("batch" if batch else "block_rows", "on cg, which only multiplies by the target")
        return ConjugateGradient.of(operator)
    if is_plain_l2(objective) and rows >= operator.size and not batch:
        # Its gradient relies on symmetry, which a target has only to round-off.
        matrix = operator.dense()
        operator = DenseOperator((matrix + matrix.T) / 2)
    table = None if batch else operator.table(min(rows, 2**30 // operator.size))
    blocks = table.blocks if table else 1
    is_named = isinstance(optimizer, str)
    if isinstance(optimizer, str):
        optimizer = _named_optimizer(optimizer, learning_rate, steps, blocks, operator.dtype)
    optimizer = optax.with_extra_args_support(optimizer)
    if table is None:
        return OnBatches(drawn_loss(objective, operator, extras, batch or 0), optimizer)
    return WithOptax(objective, table, extras, optimizer, schedules_count_steps=not is_named)


def _start(
    source: Source,
    objective: Objective,
    shape: jax.ShapeDtypeStruct,
    init: Start | Embedding,
    scale: ArrayLike,
    key: Array,
) -> Embedding:
    size, dim = shape.shape
    dtype = shape.dtype
    if isinstance(init, Embedding):
        require(
            init.vectors.shape == (size, dim),
            f"init must have shape {(size, dim)}; got {init.vectors.shape}.",
        )
        given = init
    else:
        words, contexts = jnp.asarray(scale, dtype) * jax.random.normal(key, (2, size, dim), dtype)
        bias = jnp.broadcast_to(objective.initial_bias(source), (size,))
        if one_of("init", init, STARTS) == "spectral":
            # Training refines the start, so loose eigenvectors do. Zero columns would have no gradient.
            # Separate context vectors can hold negative modes too.
            order: Order = "value" if objective.tied else "magnitude"
            spectrum = eigenpairs(objective.spectral_target(source), dim, order=order, tolerance=0.3)
            vectors = spectrum.embedding().vectors
            words = jnp.where((vectors == 0).all(0, keepdims=True), words, vectors)
            contexts = jnp.where(spectrum.values[None] < 0, -words, words)
        given = Embedding(words, contexts, bias, bias)

    def part(wanted: bool, value: Array | None, default: Array | np.ndarray) -> Array | None:
        return jnp.asarray(default if value is None else value, dtype) if wanted else None

    return Embedding(
        given.vectors.astype(dtype),
        part(not objective.tied, given.context, given.vectors),
        part(objective.biases, given.bias, np.zeros(size)),
        part(objective.biases and not objective.tied, given.context_bias, np.zeros(size)),
    )


def _measure(
    stepper: Stepper,
    observe: Callable[[Embedding], PyTree] | None,
    stop_when: Callable[[Array, Embedding], ArrayLike] | None,
    state: State,
) -> tuple[State, PyTree]:
    """Return the state with its loss up to date, and that loss, the singular values and what is observed."""
    embedding = balanced_if_finite(state.embedding)
    squares = sequential_on_cpu(jnp.linalg.eigvalsh)(matmul(embedding.vectors.T, embedding.vectors))[::-1]
    # The inner choice keeps the derivative finite at 0.
    singular_values = jnp.where(squares <= 0, 0, jnp.sqrt(jnp.where(squares <= 0, 1, squares)))
    state = state._replace(loss=jnp.where(jnp.isfinite(state.loss), stepper.loss_after(state), jnp.nan))
    observed = observe(embedding) if observe else None
    if stop_when:
        should_stop = jnp.asarray(stop_when(state.step, embedding), bool)
        state = state._replace(is_stopped=state.is_stopped | should_stop)
    return state, (state.loss, singular_values, observed)


def train(
    source: Source,
    objective: Objective,
    dim: int,
    *,
    key: Array | None = None,
    optimizer: OptimizerName | optax.GradientTransformation | None = None,
    learning_rate: ArrayLike | None = None,
    steps: int | None = None,
    init: Start | Embedding = "random",
    init_scale: ArrayLike = INIT_SCALE,
    tolerance: float | None = None,
    block_rows: int | None = None,
    batch: int | None = None,
    record: Sequence[int] | None = None,
    observe: Callable[[Embedding], PyTree] | None = None,
    stop_when: Callable[[Array, Embedding], ArrayLike] | None = None,
    progress: bool = False,
    may_diverge: bool = False,
) -> Training:
    """Fit word vectors by gradient descent.

    Without a `key`, all fits start from the same random vectors, under `vmap` as in a loop. For independent
    fits, give each its own key.

    For a model, it works under `jit` and `vmap`. The learning rate and the initial scale may be traced, so
    that `vmap` runs a grid of them.

    With a first-order optimiser, and neither `tolerance` nor `stop_when`, it also works under `grad`: with
    respect to the model, the start and the learning rate. The fit then takes all its steps, in memory that
    grows as their square root.

    Args:
        source: A model or `Counts`. For `L2`, it may also be a symmetric matrix.
        objective: `L2`, `SGNS`, `Softmax`, `QWEM`, `GloVe`, or an `Objective` of your own.
        dim: The dimension of the vectors.
        key: The random key for the start, and for the batches or the order of the blocks of rows. The
            default is `jax.random.key(0)`.
        optimizer: Any Optax optimiser, or the name of one. Up to 2,048 words, the default is "lbfgs". Beyond
            that, it is "cg" (conjugate gradients) for a plain `L2`, "lbfgs" for any other `L2`, and "adam"
            for other objectives. With a batch, it is "adam". An Optax schedule counts what `steps` counts,
            however many blocks a pass has.
        learning_rate: The rate of an optimiser that is given by name. Except for "sgd", it decays along a
            cosine. "lbfgs" and "cg" take none.
        steps: The most passes over all pairs of words, or the number of batches.
        init: "random", "spectral", or an `Embedding` to go on from.
        init_scale: The standard deviation of random coordinates, by default 0.1. A spectral start is random
            only in columns that would otherwise be all zero.
        tolerance: After five steps in a row that each move the parameters by less than this fraction of
            their size, the fit is tested. It stops if it is at a local minimum, and otherwise goes on. With
            0, it takes all its steps.
        block_rows: How many rows of the table of pairs are held at once. An optimiser without a line search
            makes one update for each block. The default is all rows up to 2,048 words, and 128 beyond.
        batch: Estimate each step's gradient from so many drawn pairs, in place of all. The objective says how
            they are drawn.
        record: The steps at which to record the history. By default about 50, on a log scale.
        observe: A function of the balanced embedding, whose results are recorded too.
        stop_when: A function of the step and the balanced embedding. Training ends at the first recorded
            step at which it is true.
        progress: Whether to show progress on stderr.
        may_diverge: If true, a loss that stops being finite raises no error and only sets `valid` to False,
            as it does under `jit`.

    Returns:
        A `Training` with the embedding and its history.

    Examples:
        >>> import jaxsem, optax
        >>> model = jaxsem.BinaryModel([0.9, 0.6, 0.3])
        >>> fit = jaxsem.train(model, jaxsem.L2(), dim=3, optimizer=optax.sgd(0.02), steps=500)
        >>> jaxsem.score(fit.embedding, model.questions()).accuracy.tolist()
        [1.0]
    """
    require_type(objective, Objective, "an objective, such as jaxsem.L2().")
    if isinstance(init, Embedding) and (concrete(init_scale) is None or init_scale != INIT_SCALE):
        refuse_unused("init_scale", "on a start that is given")
    data, extras = objective.prepare(source)
    operator = as_operator(data)
    size = operator.size
    dim = whole("dim", dim, 1, size)
    if batch is not None:
        batch = whole("batch", batch, 1, MOST_PAIRS)
        require_batch_fits(objective, batch, dim, operator.dtype)
        if tolerance or block_rows is not None:
            refuse_unused("tolerance" if tolerance else "block_rows", "with a batch")
        tolerance = 0
    optimizer = default_optimizer(objective, size, batch) if optimizer is None else optimizer
    if isinstance(optimizer, str):
        optimizer = one_of("optimizer", optimizer, OPTIMIZERS)
    else:
        require_optimizer(optimizer)
    steps = whole("steps", default_steps(size, optimizer, batch) if steps is None else steps)
    requested = (
        recorded_steps(steps) if record is None else [whole("A recorded step", step, 0) for step in record]
    )
    record_steps = np.unique([*requested, steps]).astype(np.int32)
    require(record_steps[-1] == steps, f"Recorded steps must be from 0 to {steps}.")
    has_stopping_rule = bool(stop_when or tolerance)
    if tolerance is None:
        tolerance = 1e-10 if operator.dtype == np.float64 else 1e-6
    tolerance = number("tolerance", tolerance, 0)
    shape = jax.ShapeDtypeStruct((size, dim), operator.dtype)
    stepper = _stepper(objective, operator, extras, optimizer, learning_rate, steps, block_rows, batch)
    del data, operator

    start_key, order_key = jax.random.split(jax.random.key(0) if key is None else key)
    start = _start(source, objective, shape, init, _positive("init_scale", init_scale), start_key)

    state = eqx.filter_jit(first_state)(stepper, start)
    step = partial(take_step, stepper, tolerance, order_key)
    measure = partial(_measure, stepper, observe, stop_when)

    def advance(stepper: Stepper, key: Array, state: State, until: Array) -> tuple[State, PyTree]:
        step = partial(take_step, stepper, tolerance, key)
        return advance_to(step, partial(_measure, stepper, observe, stop_when), state, until)

    inputs: list[object] = [state.loss, learning_rate, order_key]
    if not isinstance(optimizer, str) and not is_traced(inputs):
        inputs.append(eqx.filter_closure_convert(step, state))  # This finds a traced rate within it.
    if not is_traced(inputs):
        compiled = partial(eqx.filter_jit(advance), stepper, order_key)
        state, history = run_on_host(stepper, compiled, state, record_steps, progress, may_diverge)
    elif refusal := why_no_gradient(stepper, state, has_stopping_rule):
        state, history = without_gradient(refusal, run_traced(stepper, step, measure, state, record_steps))
    else:
        state, history = run_differentiable(stepper, step, measure, state, record_steps)
    losses, singular_values, observed = history
    return Training(
        embedding=balanced_if_finite(state.embedding),
        step=jnp.asarray(record_steps),
        loss=losses,
        singular_values=singular_values,
        observed=observed,
        steps_taken=state.step,
        converged=state.converged,
        valid=jnp.isfinite(state.loss),
        raw=state.embedding,
        start=start,
    )
