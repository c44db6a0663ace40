"""The commands that study models, and text beside them."""

import json as json_module
from pathlib import Path
from typing import Annotated

import typer

import jaxsem

from . import flags as f
from .session import announce_devices, conclude, given, join_job


def sweep(
    study: Annotated[
        Path | None, typer.Argument(metavar="[STUDY.toml]", help="Holds the flags' keys. Flags win.")
    ] = None,
    model: f.Model = None,
    attributes: f.Attributes = None,
    strengths: f.Strengths = None,
    asymmetry: f.Asymmetry = None,
    neutral: f.Neutral = None,
    coupling: f.Coupling = None,
    target: f.Targets = None,
    epsilon: f.Epsilon = None,
    noise: Annotated[f.Text, f.model("σ of the symmetric noise on log M.", "0,0.1,1")] = None,
    keep: f.Keep = None,
    pairs: f.Pairs = None,
    prune_attribute: f.PruneAttribute = None,
    dims: Annotated[f.Text, f.flag("Dimensions to score, such as 1..64 or 8,16,32.", "all")] = None,
    protocol: Annotated[f.Text, f.flag("nearest, cosadd or cosmul.", "nearest")] = None,
    order: f.Order = None,
    realizations: Annotated[f.Whole, f.model("Draws of the model's parameters.", "50")] = None,
    noise_seeds: f.NoiseSeeds = None,
    seed: f.Seed = None,
    solver: Annotated[
        f.Text, f.flag("auto uses closed forms where it can; eigh and lanczos never do.", "auto")
    ] = None,
    questions_sample: f.QuestionsSample = None,
    float64: f.Float64 = None,
    summary_only: Annotated[
        f.Switch,
        f.running("Keep just means, standard errors and counts.", None, "--summary-only/--all-trials"),
    ] = None,
    dry_run: Annotated[f.Switch, f.running("Just estimate time, memory and disk.", None, "--dry-run")] = None,
    out: Annotated[
        Path | None,
        f.running(
            "The folder for the result. The same command resumes there.", "results/sweep", metavar="DIR"
        ),
    ] = None,
    force: f.Force = None,
    memory: f.Memory = None,
    chunk_size: f.ChunkSize = None,
    distributed: f.Distributed = None,
    coordinator: f.Coordinator = None,
    processes: f.Processes = None,
    process_id: f.ProcessId = None,
) -> None:
    """Measure analogy accuracy against dimension in an attribute model, by Monte Carlo.

    --target, --noise, --attributes, --keep, --pairs and --prune-attribute take comma-separated lists.

    Example: jaxsem sweep --attributes 8 --target pmi --noise 0,0.1 --dims 1..64 --out results/first
    """
    options = given(locals(), "study")
    from ..studies.simulation.study import read_study_file

    options = {"out": "results/sweep"} | (read_study_file(study) if study else {}) | options
    join_job(options)
    announce_devices(shard=True)
    conclude(jaxsem.sweep(**options), None if options.get("dry_run") else options["out"])


def compare(
    source: f.InputOrModel = None,
    method: Annotated[f.Text, f.flag("Any of l2, sgns and glove.", "l2")] = None,
    target: f.Target = None,
    epsilon: f.Epsilon = None,
    dims: Annotated[f.Text, f.flag("Dimensions to train.", "d, or 100 for text")] = None,
    questions: f.Questions = "google",
    protocol: f.EitherProtocol = None,
    tolerance: Annotated[
        f.Number, f.flag("The error up to which a fit matches.", "1e-4, or 1e-2 in float32")
    ] = None,
    realizations: Annotated[
        f.Whole, f.flag("Draws of the model, or random starts.", "50, or 1 for text")
    ] = None,
    seed: f.Seed = None,
    float64: Annotated[
        f.Switch, f.flag("Precision.", "float64 for a model, float32 for text", "--float64/--float32")
    ] = None,
    optimizer: f.Optimizer = None,
    learning_rate: f.LearningRate = None,
    steps: f.Steps = None,
    init_scale: f.InitScale = None,
    bias: f.Bias = None,
    model: f.Model = None,
    attributes: f.Attributes = None,
    strengths: f.Strengths = None,
    asymmetry: f.Asymmetry = None,
    neutral: f.Neutral = None,
    coupling: f.Coupling = None,
    noise: f.Noise = None,
    keep: f.Keep = None,
    pairs: f.Pairs = None,
    prune_attribute: f.PruneAttribute = None,
    questions_sample: f.QuestionsSample = None,
    noise_seeds: f.NoiseSeeds = None,
    vocab: f.Vocab = None,
    window: f.MethodWindow = None,
    weighting: f.MethodWeighting = None,
    tokenizer: f.Tokenizer = None,
    unknown: f.Unknown = None,
    document: f.Document = None,
    format: f.Format = None,
    text_field: f.TextField = None,
    encoding: f.Encoding = None,
    out: f.Out = Path("results/compare"),
    force: f.Force = None,
    memory: f.Memory = None,
    chunk_size: f.ChunkSize = None,
    distributed: f.Distributed = None,
    coordinator: f.Coordinator = None,
    processes: f.Processes = None,
    process_id: f.ProcessId = None,
) -> None:
    """Check that embeddings learned by gradient descent match the closed form.

    Example: jaxsem compare --attributes 8 --dims 8 --method l2
    """
    options = given(locals())
    join_job(options)
    announce_devices(shard=not source)
    conclude(jaxsem.compare(**options), out)


def cspmi(
    source: f.InputOrModel = None,
    questions: f.Questions = "google",
    vectors: Annotated[
        Path | None, f.flag("Vectors made from the same text.", "spectral vectors of the PMI")
    ] = None,
    words: Annotated[
        tuple[str, str, str, str] | None, f.flag("Check the theorem on four words.", metavar="A B X Y")
    ] = None,
    dim: Annotated[f.Whole, f.flag("The dimension of the spectral vectors.", "d, or 100 for text")] = None,
    protocol: f.EitherProtocol = None,
    sample: Annotated[f.Whole, f.flag("Pairs to draw for the fit to distance.", "10000")] = None,
    seed: f.Seed = None,
    model: f.Model = None,
    attributes: f.Attributes = None,
    strengths: f.Strengths = None,
    asymmetry: f.Asymmetry = None,
    neutral: f.Neutral = None,
    coupling: f.Coupling = None,
    noise: f.Noise = None,
    keep: f.Keep = None,
    pairs: f.Pairs = None,
    prune_attribute: f.PruneAttribute = None,
    questions_sample: f.QuestionsSample = None,
    vocab: f.Vocab = None,
    window: f.Window = None,
    weighting: f.Weighting = None,
    tokenizer: f.Tokenizer = None,
    unknown: f.Unknown = None,
    document: f.Document = None,
    format: f.Format = None,
    text_field: f.TextField = None,
    encoding: f.Encoding = None,
    out: f.Out = Path("results/cspmi"),
    force: f.Force = None,
) -> None:
    """Relate csPMI to analogy accuracy and to distance, beside the figures of Ethayarajh et al.

    Example: jaxsem cspmi counts.npz --words man woman king queen
    """
    options = given(locals())
    announce_devices()
    conclude(jaxsem.cspmi(**options), out)


def bench(
    attributes: Annotated[
        f.Text, f.flag("Values of d. The first of each list makes the base case.", "7,6,8")
    ] = None,
    batch: Annotated[f.Text, f.flag("Batch sizes for vmap.", "4,16")] = None,
    precision: Annotated[f.Text, f.flag("Precisions.", "float32,float64")] = None,
    stages: Annotated[f.Text, f.flag("What to time.", "matrix,eigh,score,trial,train")] = None,
    json: f.Json = False,
    out: f.Out = Path("results/bench"),
    force: f.Force = None,
) -> None:
    """Time NumPy, eager JAX, jit and vmap on this machine's CPU, GPU or TPU.

    Example: jaxsem bench --attributes 8 --batch 1,64 --precision float32
    """
    options = given(locals(), "json")
    announce_devices()
    result = jaxsem.bench(**options)
    if json:
        cases = json_module.loads(result.to_dataframe().to_json(orient="records", double_precision=15))
        print(
            json_module.dumps(
                {"device": result.device, "versions": json_module.loads(result.versions), "cases": cases},
                indent=2,
            )
        )
    else:
        conclude(result, out)
