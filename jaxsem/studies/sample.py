"""Writes a corpus with a known answer: text drawn from a model, with its questions and exact vectors."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import logsumexp, softmax

from ..core.arrays import ceil_div
from ..core.choices import Target
from ..core.options import Unrecorded
from ..core.parsing import Count, Seed, dimensions_up_to, whole
from ..core.types import Embedding, Questions
from ..errors import require
from ..io.output import atomic, require_replaceable
from ..linalg.eigen import eigenpairs
from ..linalg.targets import from_log_ratio
from ..models.base import Model, attributes_of_families
from ..models.sequences import Process, draw_sequences, has_independent_attributes, topic_form
from ..montecarlo.programs import realization_key
from ..montecarlo.table import PARAMETER
from ..simulation.ensemble import Ensemble, refuse_two_models
from ..simulation.sample import CHECKS, SYMMETRIC, Perturbations, draw_sample, pair_count, parameters_of
from ..simulation.shapes import ShapeFinder
from ..simulation.solving import OneTarget
from ..system.machine import in_threads, require_memory
from ..system.progress import progress_bar
from ..system.runtime import fixed_generator
from ..vectors.word_vectors import WordVectors
from .call import Call
from .command import command

FILES = "corpus.txt", "questions.txt", "vectors.npz"
BLOCK_PAIRS = 2**18
MOST_QUESTIONS = 5_000_000  # More would take minutes to write.
COORDINATE_BYTES = 32  # The memory for one attribute or coordinate of a word, with its copies.
# Without e, h, n, s and t, few names are stop words, or have an ending that a stemmer would cut.
ALPHABETS = "kzbvdgpjmrfl", "aoui"
LEAST_WORD_TERM = 1e-4  # Float32's round-off stays below this.
OVERFLOW_REMEDY = "Lower --noise or --zipf, or check your own model or perturbation."
LONGEST_NAME = 15  # gensim's tokenizer drops longer words.
# Draws a block of lines as word indices, given the number of its first line and how many it has.
DrawLines = Callable[[int, int], np.ndarray]
line_length = partial(whole, minimum=2, maximum=BLOCK_PAIRS)


def names_of(attributes: np.ndarray) -> np.ndarray:
    """Return names in which each attribute has its own letters, or else the letters spell an index."""
    size = len(attributes)
    for columns in (-attributes.T, [np.arange(size)]):
        letters: list[np.ndarray] = []
        for column in columns:
            level = np.unique(column, return_inverse=True)[1]
            while level.any() or (len(columns) == 1 and len(letters) < 2):
                alphabet = np.roll(list(ALPHABETS[len(letters) % 2]), -2 * (len(letters) // 2))
                level, digit = np.divmod(level, len(alphabet))
                letters.append(alphabet[digit])
        names = np.array(list(map("".join, zip(*letters, strict=True))))
        if 2 <= len(letters) <= LONGEST_NAME and len(set(names)) == size:
            break
    return names


def _table_chains(joint: np.ndarray, length: int, seed: int) -> DrawLines:
    """Return a function that draws a pair from the table, and then each further word given the last."""
    size = len(joint)
    cumulative = np.cumsum(joint)
    row_edges = np.append(0, cumulative[size - 1 :: size])
    row_sums = np.diff(row_edges)

    def draw(start: int, count: int) -> np.ndarray:
        uniforms = np.random.default_rng([seed, start]).random((length - 1, count))
        first_cells = np.searchsorted(cumulative[:-1], uniforms[0] * cumulative[-1], "right")
        words = list(np.divmod(first_cells, size))
        for uniform in uniforms[1:]:
            last = words[-1]
            cells = np.searchsorted(cumulative, row_edges[last] + uniform * row_sums[last], "right")
            # Round-off can carry a draw just past the end of its row.
            words.append(np.minimum(cells - last * size, size - 1))
        return np.column_stack(words)

    return draw


def _model_sequences(model: Model, length: int, process: Process, key: jax.Array) -> DrawLines:
    """Return a function that draws from the model's attributes, with no table."""

    def draw(start: int, count: int) -> np.ndarray:
        high, low = np.array(divmod(start, 2**32), np.uint32)
        # JAX's settings belong to a thread, and this runs in a new one.
        with fixed_generator():
            block_key = jax.random.fold_in(jax.random.fold_in(key, high), low)
            return np.asarray(draw_sequences(block_key, model, count, length, process))

    return draw


def _lines(draw: DrawLines, names: np.ndarray, count: int, length: int) -> Iterator[np.ndarray]:
    """Return blocks of lines, as rows of bytes. All names have one length."""
    spelled = np.char.add(names, " ").astype("S").view(np.uint8).reshape(len(names), -1)
    block_lines = BLOCK_PAIRS // (length - 1)

    def block(start: int) -> np.ndarray:
        words = draw(start, min(block_lines, count - start))
        lines = spelled.take(words, 0).reshape(len(words), -1)
        lines[:, -1] = ord("\n")
        return lines

    return in_threads(block, range(0, count, block_lines))


def _question_lines(asked: Questions, names: np.ndarray, sides: np.ndarray | None) -> Iterator[str]:
    family, prompts, answers = map(np.asarray, (asked.family, asked.prompts, asked.answers))
    rows = np.flatnonzero(np.asarray(asked.weight) > 0)
    for number, members in groupby(sorted(rows, key=family.item), family.item):
        if sides is None:
            yield f": {number + 1}\n"
        else:
            yield ": attributes-{}-{}\n".format(*sides[number] + 1)
        for row in members:
            prompt = " ".join(names[prompts[row]])
            accepted = answers[row][answers[row] >= 0]
            yield f"{prompt} {'/'.join(names[accepted])}\n"


def _exact_target(logits: np.ndarray, target: Target) -> jax.Array:
    """Return the target of P(i,j) ∝ exp(logits). In logarithms, no pair is too rare to have a finite PMI."""
    log_sums = logsumexp(logits, axis=1)
    log_ratio = logits + logsumexp(log_sums) - np.add.outer(log_sums, log_sums)
    matrix = from_log_ratio(target, jnp.asarray(log_ratio, jnp.float32))
    require(jnp.isfinite((matrix**2).sum()), f"The target {target} overflows. {OVERFLOW_REMEDY}")
    return matrix


def _from_table(
    ensemble: Ensemble, perturbations: Perturbations, key: jax.Array, target: Target, dim: int | None
) -> tuple[np.ndarray, Embedding]:
    """Return the perturbed model's P(i,j), and the exact vectors of its target."""

    @jax.jit
    def draw(key: jax.Array) -> tuple[jax.Array, ...]:
        drawn = draw_sample(ensemble, perturbations, np.float32, key)
        logits = drawn.log_ratio + drawn.log_weights[:, None] + drawn.log_weights[None]
        return logits, drawn.log_weights, drawn.is_symmetric

    logits, log_weights, is_symmetric = jax.device_get(draw(key))
    require(is_symmetric, f"No pairs can be drawn: {CHECKS[SYMMETRIC]}")
    require(np.isfinite(logits).all(), f"No pairs can be drawn: log M is not finite. {OVERFLOW_REMEDY}")
    logits = logits.astype(float)
    if dim is None:
        # Where words are not as frequent as their weights say, the corpus's PMI has a term for each word.
        # That adds a mode, which could take the place of the weakest attribute.
        has_word_terms = np.ptp(logsumexp(logits, axis=1) - log_weights) > LEAST_WORD_TERM
        dim = min(ensemble.usual_dim(target) + int(has_word_terms and target == "pmi"), len(logits))
    spectrum = eigenpairs(_exact_target(logits, target), dim)
    return softmax(logits), spectrum.embedding()


def _require_space(folder: Path, pairs: int, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    require(
        needed <= free,
        f"A corpus of {pairs:,} pairs takes {needed / 1e9:,.1f} GB, and the disk of {folder} has "
        f"{free / 1e9:,.1f} GB free. Lower --pairs, or choose another --out.",
    )


@command
def sample(
    *,
    ensemble: Ensemble,
    perturbations: Perturbations,
    pairs: Annotated[int, pair_count] = 10**6,
    length: Annotated[int | None, line_length] = None,
    process: Process = "topic",
    target: OneTarget = "pmi",
    dim: Count | None = None,
    seed: Seed = 0,
    out: Unrecorded[Path] = Path("results", "sample"),
    force: Unrecorded[bool] = False,
    progress: Unrecorded[bool] = True,
    call: Call,
) -> WordVectors:
    """Write a corpus that is drawn from a model, with its questions and its exact vectors.

    Each line is a pair of words from the model's P(i,j), so any window counts the same, or with `length` a
    sequence. The model is the first realization of a sweep with this seed. In a word's name, each attribute
    has letters of its own.

    Args:
        pairs: How many word pairs to write, such as 1e7. In sequences these are pairs of neighbours, rounded
            up to whole lines.
        length: Write sequences of this many words, one per line.
        process: Under topic, any two places of a sequence have the model's P(i,j). Under chain, only
            neighbours do, but any model and perturbation will serve.
        target: The matrix whose eigenvectors are the exact vectors. `embed` approaches it as the corpus
            grows.
        dim: The dimension of the exact vectors. Default: L − 1 per attribute of L levels, and one more where
            the target has another mode: for ratio and ppmi, or with an option such as zipf or keep.
        out: The folder for corpus.txt, questions.txt and vectors.npz.
        force: Replace files of those names.
        progress: Show progress on stderr.

    Returns:
        The exact `WordVectors`. Their `settings` hold the model's parameters.

    Examples:
        >>> import jaxsem
        >>> jaxsem.sample(strengths=[0.9, 0.5, 0.2], pairs=1000, out="drawn").words[:4]
        ('kab', 'kav', 'kob', 'kov')
    """
    refuse_two_models(ensemble, "model" in call.given)
    call.mark_unused(
        ensemble.unused_options() | {"pseudocount": "on sample, which writes its pairs and adds none"}
    )
    if length is None:
        call.refuse(["process"], "has no effect without --length, since each line is then one pair.")
        call.mark_unused({"process": "without length"})
    ensemble.check()
    perturbations = replace(perturbations, pairs=None)
    key = realization_key(seed, 0)
    shapes = ShapeFinder(seed).find(ensemble, perturbations, np.float32, wants_forms=length is not None)
    size = shapes.kept
    is_perturbed = bool(perturbations.noise) or perturbations.changes_cells or size < shapes.size
    if length and process == "topic":
        require(not is_perturbed, "A perturbed model has no topic process. Give --process chain.")
        eqx.filter_eval_shape(topic_form, shapes.abstract_model)
    is_product = eqx.filter_eval_shape(has_independent_attributes, shapes.abstract_model)
    draws_attributes = length is not None and is_product and not is_perturbed
    needs_table = not draws_attributes or target not in shapes.closed_forms
    if needs_table:
        require_memory(40 * size**2, f"Drawing pairs of {size:,} words", "Lower --attributes or --keep.")
    else:
        dim = dim or min(ensemble.usual_dim(target), size)
        word_bytes = COORDINATE_BYTES * (dim + shapes.attributes)
        require_memory(word_bytes * size, f"Embedding {size:,} words", "Lower --attributes or --dim.")
        asked_count = shapes.abstract_questions(perturbations, by_symmetry=False).prompts.shape[0]
        require(
            asked_count <= MOST_QUESTIONS,
            f"This model has {asked_count:,} questions, and sample writes at most {MOST_QUESTIONS:,}. "
            "Ask fewer with --questions-sample.",
        )
    if dim:
        dimensions_up_to((dim,), size, "--dim")
    for name in FILES:
        require_replaceable(out / name, force)

    @eqx.filter_jit
    def draw(key: jax.Array) -> tuple[Model, jax.Array, tuple[object, ...]]:
        # The matrix is no output, so it is never computed.
        drawn = draw_sample(ensemble, perturbations, np.float32, key)
        parts = drawn.model.attributes(drawn.words), attributes_of_families(drawn.model), drawn.questions
        return drawn.model, drawn.next_key, (parameters_of(drawn.model), *parts)

    model, sequence_key, parts = draw(key)
    parameters, attributes, involved, asked = jax.device_get(parts)
    names = names_of(attributes)
    length = length or 2
    line_count = ceil_div(pairs, length - 1)
    _require_space(out, pairs, needed=line_count * length * (len(names[0]) + 1))
    if needs_table:
        joint, embedding = _from_table(ensemble, perturbations, key, target, dim)
    else:
        embedding = model.spectrum(target, k=dim).embedding()
    if draws_attributes:
        draw_lines = _model_sequences(model, length, process, sequence_key)
    else:
        draw_lines = _table_chains(joint, length, seed)
    dim = embedding.vectors.shape[1]
    parameters = {name.removeprefix(PARAMETER): values.tolist() for name, values in parameters.items()}
    settings = call.record({**ensemble.settled(), "dim": dim}) | {"parameters": parameters}
    vectors = WordVectors(names, embedding, settings)
    # No file takes its name before all three are whole, so that they always belong together.
    with ExitStack() as stack, progress_bar("Writing lines", line_count, progress) as advance:
        corpus, questions, exact = (stack.enter_context(atomic(out / name)) for name in FILES)
        vectors.save(exact)
        questions.write_text("".join(_question_lines(asked, names, involved)), "utf-8")
        with open(corpus, "wb") as file:
            for lines in _lines(draw_lines, names, line_count, length):
                file.write(lines.data)
                advance(len(lines))
    return vectors
