"""A corpus with a known answer: text drawn from a model, with its questions and its exact vectors."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import logsumexp, softmax

from ..core.options import Unrecorded
from ..core.parsing import Count, Seed, Target, dimensions_up_to
from ..core.types import Questions
from ..errors import require
from ..io.output import atomic, require_replaceable
from ..linalg.eigen import eigenpairs
from ..linalg.targets import from_log_ratio
from ..models.base import attributes_of_families
from ..montecarlo.programs import realization_key
from ..montecarlo.table import PARAMETER
from ..simulation.ensemble import Ensemble, refuse_two_models
from ..simulation.sample import CHECKS, SYMMETRIC, Perturbations, draw_sample, pair_count, parameters_of
from ..simulation.shapes import ShapeFinder
from ..simulation.solving import OneTarget
from ..system.machine import in_threads, require_memory
from ..system.progress import progress_bar
from ..vectors.word_vectors import WordVectors
from .call import Call
from .command import command

FILES = "corpus.txt", "questions.txt", "vectors.npz"
BLOCK_PAIRS = 2**18
# Without e, h, n, s and t, few names are stop words, or have an ending that a stemmer would cut.
ALPHABETS = "kzbvdgpjmrfl", "aoui"
LEAST_WORD_TERM = 1e-4  # Float32's round-off stays below this.
OVERFLOW_REMEDY = "Lower --noise or --zipf, or check your own model or perturbation."
LONGEST_NAME = 15  # gensim's tokenizer drops longer words.


def names_of(attributes: np.ndarray) -> np.ndarray:
    """Each attribute has its own letters in a name. Where that cannot work, the letters spell an index."""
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


def _lines(joint: np.ndarray, names: np.ndarray, pairs: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks of lines, as rows of bytes. All names have one length."""
    ends, size = np.cumsum(joint), len(names)
    first, second = (np.char.add(names, end).astype("S").view(np.uint8).reshape(size, -1) for end in " \n")

    def block(start: int) -> np.ndarray:
        shares = np.random.default_rng([seed, start]).random(min(BLOCK_PAIRS, pairs - start))
        rows, columns = np.divmod(np.searchsorted(ends[:-1], shares * ends[-1], "right"), size)
        return np.hstack([first.take(rows, 0), second.take(columns, 0)])

    return in_threads(block, range(0, pairs, BLOCK_PAIRS))


def _questions(asked: Questions, names: np.ndarray, sides: np.ndarray | None) -> Iterator[str]:
    family, prompts, answers = map(np.asarray, (asked.family, asked.prompts, asked.answers))
    rows = np.flatnonzero(np.asarray(asked.weight) > 0)
    for number, members in groupby(sorted(rows, key=family.item), family.item):
        yield f": {number + 1}\n" if sides is None else ": attributes-{}-{}\n".format(*sides[number] + 1)
        for row in members:
            yield f"{' '.join(names[prompts[row]])} {'/'.join(names[answers[row][answers[row] >= 0]])}\n"


def _exact_target(logits: np.ndarray, target: Target) -> jax.Array:
    """Return the target of P(i,j) ∝ exp(logits). In logarithms, no pair is too rare to have a finite PMI."""
    log_sums = logsumexp(logits, axis=1)
    log_ratio = logits + logsumexp(log_sums) - np.add.outer(log_sums, log_sums)
    matrix = from_log_ratio(target, jnp.asarray(log_ratio, jnp.float32))
    require(jnp.isfinite((matrix**2).sum()), f"The target {target} overflows. {OVERFLOW_REMEDY}")
    return matrix


def _require_space(folder: Path, pairs: int, line_bytes: int) -> None:
    needed = pairs * line_bytes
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
    target: OneTarget = "pmi",
    dim: Count | None = None,
    seed: Seed = 0,
    out: Unrecorded[Path] = Path("results", "sample"),
    force: Unrecorded[bool] = False,
    progress: Unrecorded[bool] = True,
    call: Call,
) -> WordVectors:
    """Write a corpus that is drawn from a model, with its questions and its exact vectors.

    Each line is a pair of words from the model's P(i,j), so any window counts the same. The model is the
    first realization of a sweep with this seed. In a word's name, each attribute has letters of its own.

    Args:
        pairs: How many pairs of words to write, such as 1e7.
        target: The matrix whose eigenvectors are the exact vectors: ratio, pmi, ppmi or mstar. It is the one
            that `embed` approaches as the corpus grows.
        dim: The dimension of the exact vectors. Default: L − 1 for each attribute of L levels, and one more
            where the target has another mode: for ratio and ppmi, or with an option such as zipf or keep.
        out: The folder to write corpus.txt, questions.txt and vectors.npz to.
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
    ensemble.check()
    perturbations = replace(perturbations, pairs=None)
    key = realization_key(seed, 0)
    size = ShapeFinder(seed).find(ensemble, perturbations, np.float32, wants_forms=False).kept
    require_memory(40 * size**2, f"Drawing pairs of {size:,} words", "Lower --attributes or --keep.")
    if dim:
        dimensions_up_to((dim,), size, "--dim")
    for name in FILES:
        require_replaceable(out / name, force)

    @jax.jit
    def draw(key: jax.Array) -> tuple[object, ...]:
        drawn = draw_sample(ensemble, perturbations, np.float32, key)
        logits = drawn.log_ratio + drawn.log_weights[:, None] + drawn.log_weights[None]
        parts = drawn.model.attributes(drawn.words), attributes_of_families(drawn.model), drawn.questions
        return logits, drawn.log_weights, drawn.is_symmetric, parameters_of(drawn.model), *parts

    logits, log_weights, is_symmetric, parameters, attributes, involved, asked = jax.device_get(draw(key))
    require(is_symmetric, f"No pairs can be drawn: {CHECKS[SYMMETRIC]}")
    require(np.isfinite(logits).all(), f"No pairs can be drawn: log M is not finite. {OVERFLOW_REMEDY}")
    names = names_of(attributes)
    _require_space(out, pairs, line_bytes=2 * len(names[0]) + 2)
    logits = logits.astype(float)
    joint = softmax(logits)
    if dim is None:
        # Where words are not as frequent as their weights say, the corpus's PMI has a term for each word.
        # That adds a mode, which could take the place of the weakest attribute.
        has_word_terms = np.ptp(logsumexp(logits, axis=1) - log_weights) > LEAST_WORD_TERM
        dim = min(ensemble.usual_dim(target) + int(has_word_terms and target == "pmi"), size)
    embedding = eigenpairs(_exact_target(logits, target), dim).embedding()
    parameters = {name.removeprefix(PARAMETER): values.tolist() for name, values in parameters.items()}
    settings = call.record({**ensemble.settled(), "dim": dim}) | {"parameters": parameters}
    vectors = WordVectors(names, embedding, settings)
    # No file takes its name before all three are whole, so that they always belong together.
    with ExitStack() as stack, progress_bar("Writing pairs", pairs, progress) as advance:
        corpus, questions, exact = (stack.enter_context(atomic(out / name)) for name in FILES)
        vectors.save(exact)
        questions.write_text("".join(_questions(asked, names, involved)), "utf-8")
        with open(corpus, "wb") as file:
            for lines in _lines(joint, names, pairs, seed):
                file.write(lines.data)
                advance(len(lines))
    return vectors
