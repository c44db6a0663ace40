import collections.abc
import os
import typing

import xarray

import jaxsem.scoring.word_questions
import jaxsem.simulation.trial
import jaxsem.studies.study
import jaxsem.vectors.word_vectors

from . import theory as theory
from .core.types import Embedding as Embedding
from .core.types import Questions as Questions
from .core.types import Ranks as Ranks
from .core.types import Scores as Scores
from .core.types import Spectrum as Spectrum
from .errors import JaxsemError as JaxsemError
from .io.results import load_result as load_result
from .linalg.eigen import eigenpairs as eigenpairs
from .linalg.targets import target_matrix as target_matrix
from .models.attribute import AttributeModel as AttributeModel
from .models.base import Model as Model
from .models.binary import BinaryModel as BinaryModel
from .models.correlated import CorrelatedModel as CorrelatedModel
from .models.factors import FactorModel as FactorModel
from .models.fitting import ModelFit as ModelFit
from .models.fitting import fit_model as fit_model
from .models.perturb import add_noise as add_noise
from .models.perturb import draw_pairs as draw_pairs
from .models.perturb import keep_words as keep_words
from .models.perturb import prune_pairs as prune_pairs
from .models.priors import FixedPrior as FixedPrior
from .models.priors import NormalPrior as NormalPrior
from .models.priors import UniformPrior as UniformPrior
from .models.sequences import draw_sequences as draw_sequences
from .models.ternary import TernaryModel as TernaryModel
from .models.vocabulary import MergedModel as MergedModel
from .models.vocabulary import ZipfModel as ZipfModel
from .reports.results import plot as plot
from .reports.results import report as report
from .reports.results import table as table
from .scoring.agreement import gram_error as gram_error
from .scoring.agreement import procrustes_error as procrustes_error
from .scoring.components import find_attributes as find_attributes
from .scoring.ranks import rank_answers as rank_answers
from .scoring.scorer import score as score
from .scoring.word_questions import read_questions as read_questions
from .simulation.trial import Trial as Trial
from .studies.rebuild import rebuild_trial as rebuild_trial
from .summaries.summary import summarize as summarize
from .text.counts import Counts as Counts
from .training.objective import Objective as Objective
from .training.objectives import L2 as L2
from .training.objectives import QWEM as QWEM
from .training.objectives import SGNS as SGNS
from .training.objectives import GloVe as GloVe
from .training.objectives import Softmax as Softmax
from .training.trainer import Training as Training
from .training.trainer import train as train
from .vectors.word_vectors import WordVectors as WordVectors

__version__: str

if not typing.TYPE_CHECKING:  # These take flat keywords, which the rest of this file spells out.
    from .simulation.trial import AnalogyTrial as AnalogyTrial
    from .studies.align import align as align
    from .studies.analyze import analyze as analyze
    from .studies.attributes import attributes as attributes
    from .studies.bench import bench as bench
    from .studies.compare import compare as compare
    from .studies.count import count as count
    from .studies.cspmi import cspmi as cspmi
    from .studies.embed import embed as embed
    from .studies.evaluate import evaluate as evaluate
    from .studies.geometry import geometry as geometry
    from .studies.merge import merge as merge
    from .studies.monte_carlo import monte_carlo as monte_carlo
    from .studies.query import query as query
    from .studies.sample import sample as sample
    from .studies.study import Study as Study
    from .studies.sweep import sweep as sweep

# The rest is written by `python -m experiments.manual.commands`.
_T = typing.TypeVar("_T")
_Several: typing.TypeAlias = _T | collections.abc.Iterable[_T] | str
_Path: typing.TypeAlias = str | os.PathLike[str]

class _VocabularyCut(typing.TypedDict, total=False):
    dims: _Several[int] | None
    order: typing.Literal["variance", "file"] | None
    protocol: typing.Literal["nearest", "cosadd", "cosmul", "cosavg"] | None

class _Reading(typing.TypedDict, total=False):
    tensor: str | None
    restrict: int | None
    fold_case: bool | None
    casing: typing.Literal["default", "turkish"] | None
    encoding: str | None

class _OutputOptions(typing.TypedDict, total=False):
    out: _Path | None
    force: bool | None
    progress: bool | None

class _TargetShape(typing.TypedDict, total=False):
    epsilon: float | None
    shift: float | None
    smoothing: float | None

class _CountingOptions(typing.TypedDict, total=False):
    vocab: object
    window: int | None
    weighting: typing.Literal["even", "linear", "harmonic"] | None
    tokenizer: typing.Literal["letters", "words", "whitespace"] | None
    casing: typing.Literal["default", "turkish"] | None
    unknown: typing.Literal["drop", "gap"] | None
    document: typing.Literal["auto", "line", "paragraph", "file"] | None
    format: typing.Literal["auto", "text", "wikiextractor", "jsonl", "csv", "parquet", "mediawiki"] | None
    text_field: str | None
    encoding: str | None

class _TrainingOptions(typing.TypedDict, total=False):
    optimizer: object
    learning_rate: float | None
    steps: int | None
    batch: int | None
    init_scale: float | None
    bias: bool | None
    negatives: float | None
    subsample: float | None
    x_max: float | None
    power: float | None

class _Ensemble(typing.TypedDict, total=False):
    model: object
    attributes: _Several[int] | None
    strengths: object
    factors: _Several[str] | None
    reach: float | None
    zipf: float | None
    merge: float | None

class _ModelParameters(typing.TypedDict, total=False):
    asymmetry: _Several[float] | None
    neutral: _Several[float] | None
    coupling: float | None

class _Perturbations(typing.TypedDict, total=False):
    noise: _Several[float] | None
    keep: _Several[float] | None
    pairs: _Several[float] | None
    pseudocount: float | None
    prune_attribute: object
    questions_sample: int | None
    perturb: collections.abc.Callable[..., object] | None

class _RunOptions(typing.TypedDict, total=False):
    memory: float | None
    chunk_size: int | None
    row: str | None
    col: str | None
    hue: str | None

class _ShardOptions(typing.TypedDict, total=False):
    shard: _Several[int] | None
    dry_run: bool | None

class _Scoring(typing.TypedDict, total=False):
    target: _Several[typing.Literal["ratio", "pmi", "ppmi", "mstar"]] | None
    epsilon: float | None
    order: typing.Literal["value", "magnitude"] | None
    solver: str | None
    dims: _Several[int] | None
    protocol: typing.Literal["nearest", "cosadd", "cosmul"] | None

class _Study(typing.TypedDict, total=False):
    vary: object
    realizations: int | None
    until_error: float | None
    sampler: typing.Literal["plain", "sobol"] | None
    noise_seeds: int | None
    seed: int | None
    float64: bool | None
    summary_only: bool | None
    emergence_level: float | None
    breakdown_level: float | None

class _align_options(_VocabularyCut, _Reading, _OutputOptions, total=False):
    neighbours: int | None
    other_tensor: str | None
    layer: _Several[int] | None
    prompt: str | None
    raw_states: bool | None

def align(
    vectors: jaxsem.vectors.word_vectors.VectorSource | None,
    other: jaxsem.vectors.word_vectors.VectorSource | None,
    questions: jaxsem.scoring.word_questions.QuestionSource | None = ...,
    **options: typing.Unpack[_align_options],
) -> xarray.Dataset:
    """Compare two sets of word vectors on the words that they share."""

class _analyze_options(_TargetShape, _CountingOptions, _OutputOptions, total=False):
    target: _Several[typing.Literal["ratio", "pmi", "ppmi", "mstar"]] | None
    dims: _Several[int] | None
    protocol: typing.Literal["nearest", "cosadd", "cosmul"] | None
    order: typing.Literal["value", "magnitude"] | None
    solver: str | None
    tokens: object
    realizations: int | None
    seed: int | None
    vary: object
    prune_family: typing.Literal["each", "all"] | None
    prune_by: typing.Literal["cells", "sentences"] | None
    prune_to: typing.Literal["zero", "independent"] | None
    per_question: bool | None
    float64: bool | None
    shard: _Several[int] | None

def analyze(
    source: object,
    questions: jaxsem.scoring.word_questions.QuestionSource | None = ...,
    **options: typing.Unpack[_analyze_options],
) -> xarray.Dataset:
    """Embed a corpus by its eigenvectors, and score each family of analogies at each dimension."""

class _attributes_options(_CountingOptions, _OutputOptions, total=False):
    vectors: jaxsem.vectors.word_vectors.VectorSource | None
    dim: int | None
    restrict: int | None
    tensor: str | None
    layer: _Several[int] | None
    prompt: str | None
    raw_states: bool | None
    seed: int | None

def attributes(
    source: object = ...,
    questions: jaxsem.scoring.word_questions.QuestionSource | None = ...,
    **options: typing.Unpack[_attributes_options],
) -> xarray.Dataset:
    """Find the attributes in word vectors, as `find_attributes` does, and relate them to the families."""

class _bench_options(_OutputOptions, total=False):
    attributes: _Several[int] | None
    batch: _Several[int] | None
    precision: _Several[typing.Literal["float32", "float64"]] | None
    stages: _Several[typing.Literal["matrix", "eigh", "score", "trial", "train"]] | None
    check: bool | None

def bench(**options: typing.Unpack[_bench_options]) -> xarray.Dataset:
    """Time the stages of a trial on the first device. Each answer is checked before it is timed."""

class _compare_options(
    _TrainingOptions,
    _Ensemble,
    _ModelParameters,
    _Perturbations,
    _CountingOptions,
    _OutputOptions,
    _RunOptions,
    total=False,
):
    method: _Several[typing.Literal["l2", "sgns", "softmax", "qwem", "glove"]] | None
    dims: _Several[int] | None
    target: typing.Literal["ratio", "pmi", "ppmi", "mstar"] | None
    epsilon: float | None
    protocol: typing.Literal["nearest", "cosadd", "cosmul"] | None
    smoothing: float | None
    tolerance: float | None
    vary: object
    realizations: int | None
    noise_seeds: int | None
    seed: int | None
    float64: bool | None

def compare(
    source: object = ...,
    questions: jaxsem.scoring.word_questions.QuestionSource | None = ...,
    **options: typing.Unpack[_compare_options],
) -> xarray.Dataset:
    """Train embeddings from random starts, and measure how near they come to the known optimum."""

class _count_options(_CountingOptions, total=False):
    part: _Several[int] | None
    seed: int | None
    out: _Path | None
    force: bool | None
    progress: bool | None

def count(corpus: object, **options: typing.Unpack[_count_options]) -> Counts:
    """Count how often words occur within `window` places of each other, in the same document."""

class _cspmi_options(
    _Ensemble, _ModelParameters, _Perturbations, _CountingOptions, _OutputOptions, total=False
):
    vectors: jaxsem.vectors.word_vectors.VectorSource | None
    tensor: str | None
    words: object
    dim: int | None
    sample: int | None
    protocol: typing.Literal["nearest", "cosadd", "cosmul"] | None
    seed: int | None

def cspmi(
    source: object = ...,
    questions: jaxsem.scoring.word_questions.QuestionSource | None = ...,
    **options: typing.Unpack[_cspmi_options],
) -> xarray.Dataset:
    """Relate csPMI to analogy accuracy and to distance, as Ethayarajh et al. (2019) do."""

class _embed_options(_TargetShape, _TrainingOptions, _CountingOptions, total=False):
    method: typing.Literal["spectral", "l2", "sgns", "softmax", "qwem", "glove"] | None
    dim: int | None
    target: typing.Literal["ratio", "pmi", "ppmi", "mstar"] | None
    init: typing.Literal["random", "spectral"] | None
    tied: bool | None
    seed: int | None
    out: _Path | None
    force: bool | None
    progress: bool | None

def embed(source: object, **options: typing.Unpack[_embed_options]) -> WordVectors:
    """Make word vectors from a corpus or from counts."""

class _evaluate_options(_VocabularyCut, _Reading, _OutputOptions, total=False):
    baselines: bool | None
    per_question: bool | None
    similarity: _Several[_Path] | None
    similarity_columns: _Several[str] | None
    layer: _Several[int] | None
    prompt: str | None
    raw_states: bool | None

def evaluate(
    vectors: jaxsem.vectors.word_vectors.VectorSource | None,
    questions: jaxsem.scoring.word_questions.QuestionSource | None = ...,
    **options: typing.Unpack[_evaluate_options],
) -> xarray.Dataset:
    """Score any word vectors on analogies, with 95% intervals, and on word similarity."""

class _geometry_options(_TargetShape, _CountingOptions, _OutputOptions, total=False):
    concept: _Several[str] | None
    modes: int | None
    shuffles: int | None
    seed: int | None
    layer: _Several[int] | None
    prompt: str | None
    raw_states: bool | None
    tensor: str | None
    target: typing.Literal["ratio", "pmi", "ppmi", "mstar"] | None
    tokens: object
    realizations: int | None
    prune_within: bool | None
    dim: int | None

def geometry(source: object, **options: typing.Unpack[_geometry_options]) -> xarray.Dataset:
    """Test whether the words of a concept lie on a cycle, a line, a map or a tree, as the model predicts."""

class _merge_options(_OutputOptions, total=False):
    trial: object

def merge(folders: _Several[_Path] | None, **options: typing.Unpack[_merge_options]) -> xarray.Dataset:
    """Join shards, or studies of `sweep`, `monte_carlo` or `analyze` that differ in grids or realizations."""

class _monte_carlo_options(_OutputOptions, _RunOptions, _ShardOptions, total=False):
    traced: bool | None
    realizations: int | None
    until_error: object
    axes: object
    seed: int | None
    float64: bool | None
    summary_only: bool | None

def monte_carlo(
    trial: collections.abc.Callable[..., object] | None,
    grid: object = ...,
    **options: typing.Unpack[_monte_carlo_options],
) -> xarray.Dataset:
    """Run any function of a key many times at each point of a grid, on all devices."""

class _query_options(_Reading, total=False):
    top: int | None
    protocol: typing.Literal["nearest", "cosadd", "cosmul"] | None

def query(
    vectors: jaxsem.vectors.word_vectors.VectorSource | None,
    a: str | None,
    b: str | None,
    c: str | None,
    **options: typing.Unpack[_query_options],
) -> list[tuple[str, float]]:
    """Find the best answers to "a is to b as c is to ?"."""

class _sample_options(_Ensemble, _ModelParameters, _Perturbations, total=False):
    length: int | None
    process: typing.Literal["topic", "chain"] | None
    target: typing.Literal["ratio", "pmi", "ppmi", "mstar"] | None
    dim: int | None
    seed: int | None
    out: _Path | None
    force: bool | None
    progress: bool | None

def sample(**options: typing.Unpack[_sample_options]) -> WordVectors:
    """Write a corpus that is drawn from a model, with its questions and its exact vectors."""

class _sweep_options(
    _Ensemble,
    _ModelParameters,
    _Perturbations,
    _Scoring,
    _Study,
    _OutputOptions,
    _RunOptions,
    _ShardOptions,
    total=False,
):
    measure: collections.abc.Callable[..., object] | None

def sweep(study: object = ..., **options: typing.Unpack[_sweep_options]) -> xarray.Dataset:
    """Measure analogy accuracy against dimension in a model, by Monte Carlo, on all devices."""

class _Study_options(_Ensemble, _ModelParameters, _Perturbations, _Scoring, _Study, total=False):
    measure: collections.abc.Callable[..., object] | None

class Study(jaxsem.studies.study.Study):
    def __init__(self, **options: typing.Unpack[_Study_options]) -> None: ...

class _AnalogyTrial_options(_Ensemble, _ModelParameters, _Perturbations, _Scoring, total=False):
    measure: collections.abc.Callable[..., object] | None
    temperature: object

class AnalogyTrial(jaxsem.simulation.trial.AnalogyTrial):
    def __init__(self, **options: typing.Unpack[_AnalogyTrial_options]) -> None: ...
