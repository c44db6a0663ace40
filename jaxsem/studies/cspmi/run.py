"""The csPMI analysis of Ethayarajh et al. (2019), for counts and for models."""

import hashlib
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import xarray as xr

from ...analogy.cspmi import Pairs, correlation, distance_fit, four_word_checks, with_interval
from ...analogy.protocols import PROTOCOLS
from ...analogy.question_files import Lookup, read_questions
from ...analogy.scorer import score
from ...core.errors import one_of, require, whole
from ...core.parsing import dimensions_up_to
from ...core.questions import Questions
from ...files.output import PathLike
from ...linalg.eigen import eigenpairs
from ...linalg.targets import TEXT_EPSILON, target_matrix
from ...system.machine import require_memory
from ..inputs import as_counts, as_vectors, describe_text, split_counting
from ..results import check_writable, study_folder
from ..simulation.trial import Perturbed, draw_sample
from ..sweep.run import plan_single

FREQUENCY_BINS = 5
# The poster's figures: each family's mean csPMI and mean PMI, and its two correlations.
REPORTED = {
    "capital-world": (-9.294, 6.103),
    "capital-common-countries": (-9.818, 4.339),
    "city-in-state": (-10.127, 4.003),
    "gram6-nationality-adjective": (-10.691, 3.733),
    "family": (-11.163, 4.111),
    "gram8-plural": (-11.787, 4.208),
    "gram5-present-participle": (-14.530, 2.416),
    "gram9-plural-verbs": (-14.688, 2.409),
    "gram7-past-tense": (-14.840, 1.006),
    "gram3-comparative": (-15.111, 1.894),
    "gram2-opposite": (-15.630, 2.897),
    "gram4-superlative": (-15.632, 2.015),
    "currency": (-15.900, 3.025),
    "gram1-adjective-to-adverb": (-17.497, 1.113),
}
REPORTED_VARIANCE_R, REPORTED_DISTANCE_R = -0.70, 0.502


@dataclass(frozen=True)
class _Subject:
    """`shared` gives each vector's word as an index of `source`, or −1. Questions index the vectors."""

    options: dict[str, Any]
    source: Any
    words: Any
    families: list[str]
    questions: Questions
    shared: np.ndarray
    vectors: Any
    epsilon: float


def cspmi(
    source: Any = None,
    questions: Any = "google",
    *,
    vectors: Any = None,
    words: Any = None,
    dim: int | None = None,
    protocol: str | None = None,
    sample: int = 10_000,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: bool = True,
    **options: Any,
) -> xr.Dataset:
    """Relate csPMI to analogy accuracy and to distance, with 95% bootstrap intervals along `bound`.

    Args:
        source: `Counts`, a counts file or a corpus. Without it, one realization of a model is studied, in
            float64, and each attribute is a family.
        questions: for text, as for `read_questions`.
        vectors: for text, `WordVectors` or a file. By default, the spectral embedding of the PMI.
        words: four words a, b, x, y on which to check the theorem. A model's words are its indices.
        dim: of the spectral embedding. By default 100 for text, and d for a model.
        protocol: by default "cosadd" for text, and "nearest" for a model.
        sample: how many pairs to draw, uniformly among those that occur, for the fit to distance.
        out: a folder for the result. `force` replaces a different study there.
        options: those of `count` for a corpus, or those of `Study` for a model.
    """
    protocol = one_of("protocol", protocol or ("nearest" if source is None else "cosadd"), PROTOCOLS)
    sample, seed = whole("sample", sample, 3, 10**6), whole("seed", seed, 0, 2**31 - 1)
    require(words is None or (len(words) == 4 and not isinstance(words, str)), "Give four words: A B X Y.")
    require(
        vectors is None or source is not None, "vectors needs the counts or the corpus that they came from."
    )
    require(
        vectors is None or dim is None, "dim sets the size of spectral vectors, so it cannot go with vectors."
    )
    check_writable(out)
    subject = (
        _model(dim, seed, options)
        if source is None
        else _text(source, questions, vectors, dim, options, progress)
    )
    four = None if words is None else list(map(Lookup(subject.words).first, map(str, words)))
    described: dict[str, Any] = subject.options | {
        "protocol": protocol,
        "sample": sample,
        "seed": seed,
        "words": words and list(map(str, words)),
    }

    with study_folder(out, force, "cspmi", described) as folder, jax.enable_x64(source is None):
        table = subject.vectors
        if table is None:
            table = eigenpairs(target_matrix(subject.source, "pmi"), described["dim"]).embedding().vectors
        pairs, rng = Pairs(subject.source), np.random.default_rng(seed)
        asked = subject.questions
        # With each question as its own family, the scorer gives each question's credit.
        singly = Questions(
            asked.prompts, asked.answers, np.arange(len(asked.prompts)), excluded=asked.excluded
        )
        credit = np.asarray(score(table, singly, None, protocol).correct[0], float)
        corners = subject.shared[np.column_stack([asked.prompts, asked.answers[:, 0]])]
        result = xr.merge(
            [
                _by_family(subject, pairs, corners, credit, rng),
                _by_frequency(pairs, corners, credit, rng),
                _by_distance(pairs, subject.shared, np.asarray(table, float), sample, rng),
            ]
        ).assign_coords(bound=["estimate", "low", "high"])
        if four is not None:
            checks = four_word_checks(pairs, four[0], four[1], four[2], four[3], subject.epsilon)
            result["four_words"] = xr.DataArray(list(checks.values()), {"check": list(checks)})
        return folder.save(result)


def _model(dim: int | None, seed: int, options: dict[str, Any]) -> _Subject:
    study, design, setting = plan_single(options, "cspmi", seed=seed, float64=True, realizations=1)
    require_memory(80 * design.kept**2, f"csPMI of {design.kept:,} words", "Lower --attributes or --keep.")
    d = study.attributes[0]
    with jax.enable_x64(True):
        drawn = jax.device_get(jax.jit(lambda: draw_sample(design, setting, 0, 0)._replace(key=None))())
    asked, kept = drawn.questions, drawn.questions.weight > 0
    require(kept.any(), "No question has all its four words among those kept. Raise --keep.")
    prompts, answers = asked.prompts[kept], asked.answers[kept]
    # A question involves two attributes. It serves the second with b and c swapped.
    families = np.concatenate([members[asked.family[kept]] for members in np.triu_indices(d, 1)])
    questions = Questions(
        np.vstack([prompts, prompts[:, [0, 2, 1]]]),
        np.vstack([answers, answers]),
        families,
        total=np.bincount(families, minlength=d),
    )
    words = [str(word) for word in (range(design.size) if drawn.words is None else drawn.words)]
    described = study.to_dict() | {"dim": dimensions_up_to(whole("dim", dim or d), design.kept)[0]}
    names = [f"attribute {number}" for number in range(1, d + 1)]
    return _Subject(described, Perturbed(drawn), words, names, questions, np.arange(design.kept), None, 0.0)


def _text(
    source: Any, questions: Any, vectors: Any, dim: int | None, options: dict[str, Any], progress: bool
) -> _Subject:
    counting, rest = split_counting(options)
    require(not rest, f"{', '.join(rest)} applies to a model, not to text.")
    worded = read_questions(questions)
    loaded = None if vectors is None else as_vectors(vectors)
    counts = as_counts(source, counting, progress, dim)
    described = describe_text(counts, worded)
    if loaded is None:
        words, table, shared = counts.words, None, np.arange(counts.size)
        described["dim"] = dimensions_up_to(
            min(100, counts.size) if dim is None else whole("dim", dim), counts.size
        )[0]
    else:
        # Only words with both counts and vectors take part, each through its first variant.
        lookup = Lookup(loaded.words)
        shared = np.array([index for index, word in enumerate(counts.words) if lookup.variants(word)], int)
        require(len(shared), "The vectors and the counts have no word in common.")
        words = tuple(counts.words[index] for index in shared)
        table = np.asarray(loaded.embedding.vectors)[[lookup.first(word) for word in words]]
        described["vectors_checksum"] = hashlib.sha256(table.tobytes()).hexdigest()[:16]
    return _Subject(
        described,
        counts,
        counts.words,
        list(worded.families),
        worded.encode(words),
        shared,
        table,
        TEXT_EPSILON,
    )


def _variance(values: np.ndarray) -> float:
    return values.var(ddof=1) if len(values) > 1 else np.nan


def _by_family(
    subject: _Subject, pairs: Pairs, corners: np.ndarray, credit: np.ndarray, rng: Any
) -> xr.Dataset:
    rows = []
    for number, name in enumerate(subject.families):
        chosen = np.asarray(subject.questions.family) == number
        pmi, shifted = pairs.pmi_and_cspmi(np.unique(corners[chosen].reshape(-1, 2), axis=0))
        occurs = np.isfinite(shifted)
        reported = REPORTED.get(name.lower(), (np.nan, np.nan))
        rows.append(
            {
                "cspmi_mean": with_interval(np.mean, rng, shifted[occurs]),
                "cspmi_variance": with_interval(_variance, rng, shifted[occurs]),
                "pmi_mean": with_interval(np.mean, rng, pmi[occurs]),
                "accuracy": with_interval(np.mean, rng, credit[chosen]),
                "pairs": occurs.sum(),
                "missing_pairs": (~occurs).sum(),
                "answered": chosen.sum(),
                "total": int(subject.questions.total[number]),
                "reported_cspmi_mean": reported[0],
                "reported_pmi_mean": reported[1],
            }
        )
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    variance, accuracy = columns["cspmi_variance"][:, 0], columns["accuracy"][:, 0]
    known = np.isfinite(variance)
    r = np.broadcast_to(with_interval(correlation, rng, variance[known], accuracy[known]), 3)
    variables = {name: (("family", "bound")[: values.ndim], values) for name, values in columns.items()}
    return xr.Dataset(
        variables
        | {"variance_accuracy_r": ("bound", r), "reported_variance_accuracy_r": REPORTED_VARIANCE_R},
        {"family": subject.families},
    )


def _by_frequency(pairs: Pairs, corners: np.ndarray, credit: np.ndarray, rng: Any) -> xr.Dataset:
    """Questions in groups of about equal size, by the probability of the rarer of their two pairs."""
    rarer = np.minimum(pairs.joint(corners[:, :2]), pairs.joint(corners[:, 2:]))
    # Rounding keeps a model's equal probabilities in one group.
    levels = np.log(np.maximum(rarer, 1e-300)).round(9)
    edges = np.quantile(levels, np.arange(1, FREQUENCY_BINS) / FREQUENCY_BINS, method="lower")
    bins = np.searchsorted(edges, levels)
    groups = [bins == number for number in np.unique(bins)]
    return xr.Dataset(
        {
            "frequency_accuracy": (
                ("frequency_bin", "bound"),
                [with_interval(np.mean, rng, credit[group]) for group in groups],
            ),
            "frequency_least": ("frequency_bin", [rarer[group].min() for group in groups]),
            "frequency_most": ("frequency_bin", [rarer[group].max() for group in groups]),
            "frequency_questions": ("frequency_bin", [group.sum() for group in groups]),
        },
        {"frequency_bin": 1 + np.arange(len(groups))},
    )


def _by_distance(pairs: Pairs, shared: np.ndarray, table: np.ndarray, count: int, rng: Any) -> xr.Dataset:
    drawn = pairs.sample(count, shared, rng)
    left, right = np.searchsorted(shared, drawn).T
    distances, shifted = ((table[left] - table[right]) ** 2).sum(1), pairs.pmi_and_cspmi(drawn)[1]
    fit = np.broadcast_to(with_interval(distance_fit, rng, distances, shifted), (3, 3))
    return xr.Dataset(
        {
            "pair_squared_distance": ("pair", distances),
            "pair_cspmi": ("pair", shifted),
            **{
                f"distance_{name}": ("bound", row)
                for name, row in zip(("lambda", "alpha", "r"), fit, strict=True)
            },
            "reported_distance_r": REPORTED_DISTANCE_R,
        }
    )
