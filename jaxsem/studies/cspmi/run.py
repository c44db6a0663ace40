"""The csPMI analysis of Ethayarajh et al. (2019), for counts and for models."""

import hashlib
from dataclasses import dataclass

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from ...core.choices import TEXT_EPSILON
from ...core.cooccurrence import Cooccurrence
from ...core.lookup import Lookup
from ...core.options import Record
from ...core.parsing import dimensions_up_to
from ...core.types import Questions, one_family_each
from ...errors import require
from ...linalg.eigen import eigenpairs
from ...linalg.targets import build_target
from ...models.base import attributes_of_families
from ...scoring.cspmi import Pairs, four_word_checks
from ...scoring.scorer import score
from ...scoring.word_questions import read_questions
from ...simulation.noiseless import cuts_band
from ...simulation.options import Study
from ...simulation.planning import plan_study
from ...simulation.sample import CHECKS, SYMMETRIC, Perturbed, draw_sample, is_symmetric
from ...system.machine import device_memory, host_memory, require_memory
from ...system.progress import progress_bar
from ...vectors.word_vectors import as_vectors, normalisation
from ..command import takes
from ..inputs import as_counts, cased_as
from ..results import check_writable, describe, destination, text_inputs
from .options import CspmiOptions
from .statistics import by_distance, by_family, by_frequency

# Stored results may record any option of a sweep.
RETIRED = Study.declared.keys() - CspmiOptions.declared.keys()


@dataclass(frozen=True)
class _Subject:
    """`shared` gives each vector's word as an index of `source`. Questions index the vectors.

    `vectors` are the user's, or the dimension of spectral ones. `found` is recorded beside the options.
    """

    found: Record
    source: Cooccurrence
    lookup: Lookup
    families: list[str]
    questions: Questions
    shared: np.ndarray
    vectors: np.ndarray | int
    epsilon: float


@takes(CspmiOptions)
def cspmi(options: CspmiOptions) -> xr.Dataset:
    r"""Relate csPMI to analogy accuracy and to distance, as Ethayarajh et al. (2019) do.

    $$\mathrm{csPMI}(x,y) = \mathrm{PMI}(x,y) + \log P(x,y)$$

    Without a source, it studies one realization of a model in float64, and each attribute is a family.

    Returns:
        A dataset with each family's `cspmi_mean`, `cspmi_variance` and `accuracy`, and the correlations
        `variance_accuracy_r` and `distance_r`. Along the axis `bound`, each has its estimate and the ends of
        its 95% interval, which allows for the pairs that questions share and the words that pairs share.

    Examples:
        >>> import jaxsem
        >>> cells = [[9, 3, 6, 2], [3, 9, 2, 6], [6, 2, 9, 3], [2, 6, 3, 9]]
        >>> counts = jaxsem.Counts(cells, ["man", "woman", "king", "queen"])
        >>> questions = {"gender": [("man", "woman", "king", "queen")]}
        >>> result = jaxsem.cspmi(counts, questions, dim=2)
        >>> round(result.cspmi_mean.sel(bound="estimate").item(), 2)  # log 0.6 + log(3/80)
        -3.79
    """
    check_writable(options)
    is_model = options.source is None
    subject = _model(options) if is_model else _text(options)
    four = [subject.lookup.first(word) for word in options.words or ()]
    study = describe("cspmi", options, subject.found, retired=RETIRED)

    with (
        destination(options, study) as place,
        progress_bar("Solving and scoring", None, options.progress),
        jax.enable_x64(is_model),
    ):
        table = subject.vectors
        if isinstance(table, int):
            table = _spectral(subject, table, is_model)
        pairs, asked = Pairs(subject.source), subject.questions
        credit = np.asarray(score(table, one_family_each(asked), None, options.protocol).correct[0], float)
        corners = subject.shared[np.column_stack([asked.prompts, asked.answers[:, 0]])]
        result = xr.merge(
            [
                by_family(subject.families, asked, pairs, corners, credit, is_model),
                by_frequency(pairs, corners, credit, is_model),
                by_distance(pairs, subject.shared, np.asarray(table, float), options.sample, options.seed),
            ]
        ).assign_coords(bound=["estimate", "low", "high"])
        if four:
            checks = four_word_checks(pairs, four[0], four[1], four[2], four[3], subject.epsilon)
            result["four_words"] = xr.DataArray(list(checks.values()), {"check": list(checks)})
        return place.save(result)


def _spectral(subject: _Subject, dim: int, is_model: bool) -> np.ndarray:
    # Only a model has equal eigenvalues, and the next one shows whether `dim` parts them.
    count = min(dim + is_model, subject.source.size)
    spectrum = eigenpairs(build_target(subject.source, "pmi", subject.epsilon), count)
    require(
        not cuts_band(spectrum.values)[dim - 1],
        f"Eigenvalues {dim} and {dim + 1} are equal, so the vectors would be arbitrary. Give another --dim.",
    )
    return np.asarray(spectrum.embedding(dim).vectors)


def _model(options: CspmiOptions) -> _Subject:
    planned = plan_study(options.as_study())
    _, plan, traced = planned.points[0]
    require_memory(
        80 * plan.kept**2,
        f"csPMI of {plan.kept:,} words",
        "Lower --attributes or --keep.",
        min(host_memory(), device_memory()),
    )
    d = planned.outlines[0].attributes
    usual = min(options.usual_dim, plan.kept) if options.factors else d or options.usual_dim
    dim = dimensions_up_to((options.dim or usual,), plan.kept, "--dim")[0]
    with jax.enable_x64(True):
        drawn = eqx.filter_jit(lambda: draw_sample(plan, traced, 0, 0))()
        require(is_symmetric(plan, drawn.log_ratio), f"In this trial, {CHECKS[SYMMETRIC]}")
    asked = jax.device_get(drawn.questions)
    kept = asked.weight > 0
    require(kept.any(), "No question has all its four words among those kept. Raise --keep.")
    prompts, answers, families = asked.prompts[kept], asked.answers[kept], asked.family[kept]
    names = [f"family {number}" for number in range(1, len(asked.total) + 1)]
    if (involved := attributes_of_families(drawn.model)) is not None:
        # A question involves two attributes. It serves the second with b and c swapped.
        prompts, answers = np.vstack([prompts, prompts[:, [0, 2, 1]]]), np.vstack([answers, answers])
        families = np.asarray(involved)[families].T.ravel()
        names = [f"attribute {number}" for number in range(1, d + 1)]
    questions = Questions(prompts, answers, families, total=np.bincount(families, minlength=len(names)))
    lookup = Lookup(
        [str(word) for word in (range(plan.size) if drawn.words is None else drawn.words.tolist())]
    )
    source = Perturbed(drawn.log_ratio, drawn.log_weights)
    return _Subject(
        planned.findings() | {"dim": dim}, source, lookup, names, questions, np.arange(plan.kept), dim, 0.0
    )


def _text(options: CspmiOptions) -> _Subject:
    worded = read_questions(options.questions)
    loaded = None if options.vectors is None else as_vectors(options.vectors, tensor=options.tensor)
    counts = as_counts(options.source, options, options.progress, options.dim)
    worded = cased_as(counts, worded)
    found, shared = text_inputs(counts, worded), np.arange(counts.size)
    table: np.ndarray | int
    if loaded is None:
        table = found["dim"] = dimensions_up_to(
            (options.dim or min(100, counts.size),), counts.size, "--dim"
        )[0]
    else:
        # Only words with both counts and vectors take part.
        lookup = worded.lookup(loaded.words, normalisation=normalisation(loaded))
        shared = np.array([index for index, word in enumerate(counts.words) if lookup.variants(word)], int)
        require(len(shared), "The vectors and the counts have no word in common.")
        table = np.asarray(loaded.embedding.vectors)[[lookup.first(counts.words[index]) for index in shared]]
        found["vectors_checksum"] = hashlib.sha256(table.tobytes()).hexdigest()[:16]
    questions = worded.encode([counts.words[index] for index in shared])
    return _Subject(
        found,
        counts,
        worded.lookup(counts.words),
        list(worded.families),
        questions,
        shared,
        table,
        TEXT_EPSILON,
    )
