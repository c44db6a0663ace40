"""Runs the csPMI analysis of Ethayarajh et al. (2019), on counts and on models."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, cast

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from ..core.choices import TEXT_EPSILON, ProtocolName
from ..core.cooccurrence import Cooccurrence
from ..core.lookup import Lookup
from ..core.options import Record, Unrecorded, built
from ..core.parsing import Count, Seed, dimensions_up_to, whole_from
from ..core.types import Questions, one_family_each
from ..errors import require
from ..linalg.eigen import eigenpairs
from ..linalg.targets import build_target
from ..models.base import attributes_of_families
from ..montecarlo.identity import Fingerprints, fingerprints_without_grid
from ..montecarlo.programs import realization_key
from ..montecarlo.user_code import traces_of
from ..scoring.cspmi import WordPairs, by_distance, by_family, by_frequency, four_word_checks
from ..scoring.scorer import score
from ..scoring.word_questions import WordQuestions, read_questions
from ..simulation.ensemble import Ensemble
from ..simulation.noiseless import cuts_band
from ..simulation.sample import CHECKS, SYMMETRIC, Perturbations, Perturbed, draw_sample
from ..simulation.shapes import ShapeFinder
from ..simulation.user_calls import refuse_unused_strengths, user_calls_of
from ..system.machine import device_memory, host_memory, require_memory
from ..system.progress import progress_bar
from ..text.counts import Counts
from ..text.rules import CountingOptions
from ..vectors.word_vectors import WordVectors, as_vectors, normalisation
from .axes import check_models, design_of, settled_options
from .call import Call
from .command import command
from .inputs import (
    CorpusOrModel,
    OpenProtocol,
    QuestionsOption,
    asked_of,
    check_subject,
    seen_counts,
    spectral_dim,
)
from .output_options import OutputOptions
from .study_key import describe
from .vector_inputs import Tensor, VectorsOption, unused_if_loaded


@dataclass(frozen=True)
class _Subject:
    """Holds the co-occurrences, the questions and the vectors of a model or of a text.

    Attributes:
        settled: what is recorded beside the options.
        shared: each vector's word, as an index of `source`. Questions index the vectors.
        vectors: the user's vectors, or the dimension of spectral ones.
    """

    settled: Record
    source: Cooccurrence
    lookup: Lookup
    families: list[str]
    questions: Questions
    shared: np.ndarray
    vectors: np.ndarray | int
    epsilon: float
    fingerprints: Fingerprints | None = None


def _four_words(_name: str, value: object) -> tuple[str, ...]:
    words = tuple(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else ()
    require(len(words) == 4, "Give four words: A B X Y.")
    return words


@command
def cspmi(
    source: CorpusOrModel = None,
    questions: QuestionsOption = "google",
    *,
    vectors: Unrecorded[VectorsOption] = None,
    tensor: Tensor = None,
    words: Annotated[tuple[str | int, ...] | None, _four_words] = None,
    dim: Count | None = None,
    sample: Annotated[int, whole_from(3, 10**6)] = 10_000,
    protocol: OpenProtocol = None,
    seed: Seed = 0,
    ensemble: Ensemble,
    perturbations: Perturbations,
    counting: CountingOptions,
    output: OutputOptions,
    call: Call,
) -> xr.Dataset:
    r"""Relate csPMI to analogy accuracy and to distance, as Ethayarajh et al. (2019) do.

    $$\mathrm{csPMI}(x,y) = \mathrm{PMI}(x,y) + \log P(x,y)$$

    Without a source, it studies one realization of a model in float64, and each attribute is a family.

    Args:
        vectors: Word vectors made from the same text. Default: spectral vectors of the PMI.
        words: Check the theorem's conditions for A : B :: X : Y. For a model, give word indices.
        dim: The dimension of the spectral vectors. Default: L − 1 per attribute of L levels, or 100 for text.
        sample: How many occurring word pairs to draw, to relate csPMI to distance.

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
    is_model = source is None
    if is_model:
        call.refuse(["vectors"], "needs the counts or the corpus that they came from.")
    if vectors is not None:
        call.refuse(["dim"], "sets the size of spectral vectors, so it cannot go with vectors.")
    check_subject(source, call)
    call.mark_unused(unused_if_loaded(vectors, "tensor"))
    output.check()
    if is_model:
        subject = _model_subject(call, dim, seed)
    else:
        worded = read_questions(questions)
        loaded = None if vectors is None else as_vectors(vectors, tensor=tensor)
        subject = _text_subject(
            seen_counts(source, counting, call, output.progress, dim), worded, loaded, dim
        )
    word_indices = [subject.lookup.first(str(word)) for word in words or ()]
    protocol = cast(ProtocolName, call.values["protocol"])
    study = describe(call, subject.settled, fingerprints=subject.fingerprints)
    with (
        output.claim(study) as place,
        progress_bar("Solving and scoring", None, output.progress),
        jax.enable_x64(is_model),
    ):
        table = subject.vectors
        if isinstance(table, int):
            table = _spectral_vectors(subject, table, is_model)
        pairs = WordPairs(subject.source)
        asked = subject.questions
        credit = np.asarray(score(table, one_family_each(asked), None, protocol).correct[0], float)
        corners = subject.shared[np.column_stack([asked.prompts, asked.answers[:, 0]])]
        result = xr.merge(
            [
                by_family(subject.families, asked, pairs, corners, credit, is_model),
                by_frequency(pairs, corners, credit, is_model),
                by_distance(pairs, subject.shared, np.asarray(table, float), sample, seed),
            ]
        ).assign_coords(bound=["estimate", "low", "high"])
        if word_indices:
            checks = four_word_checks(
                pairs, word_indices[0], word_indices[1], word_indices[2], word_indices[3], subject.epsilon
            )
            result["four_words"] = xr.DataArray(list(checks.values()), {"check": list(checks)})
        return place.save(result)


def _spectral_vectors(subject: _Subject, dim: int, is_model: bool) -> np.ndarray:
    # Only a model has equal eigenvalues, and the next one shows whether `dim` parts them.
    count = min(dim + is_model, subject.source.size)
    spectrum = eigenpairs(build_target(subject.source, "pmi", subject.epsilon), count)
    require(
        not cuts_band(spectrum.values)[dim - 1],
        f"Eigenvalues {dim} and {dim + 1} are equal, so the vectors would be arbitrary. Give another --dim.",
    )
    return np.asarray(spectrum.embedding(dim).vectors)


def _model_subject(call: Call, dim: int | None, seed: int) -> _Subject:
    """Return the first realization of a sweep."""
    design = design_of(call)
    options = design.options_at({})
    ensemble = built(Ensemble, options)
    perturbations = built(Perturbations, options)
    call.mark_unused(ensemble.unused_options() | perturbations.unused_options())
    check_models(call, design, [ensemble])
    with jax.enable_x64(True):
        shapes = ShapeFinder(seed).find(ensemble, perturbations, np.float64, wants_forms=False)
    require(
        perturbations.pseudocount or not perturbations.pairs,
        "With a pseudocount of 0, the PMI of a pair that was never drawn is infinite. Give one above 0.",
    )
    available = min(host_memory(), device_memory())
    require_memory(
        80 * shapes.kept**2, f"csPMI of {shapes.kept:,} words", "Lower --attributes or --keep.", available
    )
    d = shapes.attributes
    dim = dim or min(ensemble.usual_dim(), shapes.kept)
    (dim,) = dimensions_up_to((dim,), shapes.kept, "--dim")
    settled = call.record(settled_options(call, design, [ensemble])) | {"dim": dim, "float64": True}
    with jax.enable_x64(True):
        traces = traces_of(user_calls_of(ensemble, perturbations, shapes, np.float64))
        refuse_unused_strengths([ensemble], [traces])
        drawn = eqx.filter_jit(draw_sample)(ensemble, perturbations, np.float64, realization_key(seed, 0))
    require(drawn.is_symmetric, f"In this trial, {CHECKS[SYMMETRIC]}")
    asked = jax.device_get(drawn.questions)
    kept = asked.weight > 0
    require(kept.any(), "No question has all its four words among those kept. Raise --keep.")
    prompts = asked.prompts[kept]
    answers = asked.answers[kept]
    families = asked.family[kept]
    names = [f"family {number}" for number in range(1, len(asked.total) + 1)]
    if (involved := attributes_of_families(drawn.model)) is not None:
        # A question involves two attributes. It serves the second with b and c swapped.
        prompts = np.vstack([prompts, prompts[:, [0, 2, 1]]])
        answers = np.vstack([answers, answers])
        families = np.asarray(involved)[families].T.ravel()
        names = [f"attribute {number}" for number in range(1, d + 1)]
    questions = Questions(prompts, answers, families, total=np.bincount(families, minlength=len(names)))
    kept_words = np.arange(shapes.size) if drawn.words is None else drawn.words
    lookup = Lookup(list(map(str, kept_words.tolist())))
    source = Perturbed(drawn.log_ratio, drawn.log_weights)
    fingerprints = fingerprints_without_grid(traces)
    return _Subject(settled, source, lookup, names, questions, np.arange(shapes.kept), dim, 0.0, fingerprints)


def _text_subject(
    counts: Counts, worded: WordQuestions, loaded: WordVectors | None, dim: int | None
) -> _Subject:
    worded, settled = asked_of(counts, worded)
    shared = np.arange(counts.size)
    table: np.ndarray | int
    if loaded is None:
        table = spectral_dim(dim, counts)
        settled["dim"] = table
    else:
        # Only words with both counts and vectors take part.
        lookup = worded.lookup(loaded.words, normalisation=normalisation(loaded))
        shared = np.array([index for index, word in enumerate(counts.words) if lookup.variants(word)], int)
        require(len(shared), "The vectors and the counts have no word in common.")
        rows = [lookup.first(counts.words[index]) for index in shared]
        table = np.asarray(loaded.embedding.vectors)[rows]
        settled["vectors_checksum"] = hashlib.sha256(table.tobytes()).hexdigest()[:16]
    questions = worded.encode([counts.words[index] for index in shared])
    lookup = worded.lookup(counts.words)
    return _Subject(settled, counts, lookup, list(worded.families), questions, shared, table, TEXT_EPSILON)
