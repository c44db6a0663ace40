"""The commands for corpora and word vectors."""

import json as json_module
from functools import reduce
from operator import add
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxsem

from ..core.errors import require
from . import flags as f
from .session import announce_devices, conclude, given, join_job, say


def _counting_line(settings: dict[str, Any]) -> str:
    rules = [
        f"--{name} {settings[name]}"
        for name in ("window", "weighting", "tokenizer", "unknown")
        if name in settings
    ]
    return (
        f"{settings['tokens']:,} tokens, counted with {' '.join(rules)}"
        if rules
        else "The counts were made by another tool"
    )


def count(
    corpus: Annotated[
        list[Path],
        typer.Argument(help="Files, folders, patterns, - for stdin, or text8. Counts files are merged."),
    ],
    vocab: f.Vocab = None,
    window: f.Window = None,
    weighting: f.Weighting = None,
    tokenizer: f.Tokenizer = None,
    unknown: f.Unknown = None,
    document: f.Document = None,
    format: f.Format = None,
    text_field: f.TextField = None,
    encoding: f.Encoding = None,
    out: Annotated[Path, f.running("The counts file to write.", "counts.npz", metavar="FILE")] = Path(
        "counts.npz"
    ),
    force: f.Force = None,
    distributed: f.Distributed = None,
    coordinator: f.Coordinator = None,
    processes: f.Processes = None,
    process_id: f.ProcessId = None,
) -> None:
    """Count how often words occur together.

    Reads plain text, WikiExtractor, JSON Lines, Parquet and MediaWiki dumps, also in gz, bz2, xz or zip.

    Example: jaxsem count wikipedia/ --vocab 10000 --window 5 --out counts.npz
    """
    options = given(locals(), "corpus", "out", "force")
    from ..files.archives import array_names
    from ..files.output import require_replaceable
    from ..system import hosts

    join_job(options)
    hosts.on_leader(lambda: require_replaceable(out, bool(force)))
    if all(array_names(path) for path in corpus):
        require(not options, f"--{next(iter(options), '')} applies to text, and these are counts already.")
        counts = reduce(add, map(jaxsem.Counts.load, corpus))
    else:
        counts = jaxsem.count(corpus, progress=hosts.rank() == 0, **options)
    hosts.on_leader(lambda: counts.save(out))
    if hosts.rank() == 0:
        print(f"{counts.size:,} words and {counts.matrix.nnz:,} non-zero cells")
        print(_counting_line(counts.settings))
        say(f"Wrote {out}")


def analyze(
    source: f.Input,
    questions: f.Questions = "google",
    target: f.Targets = None,
    epsilon: f.Epsilon = None,
    shift: f.Shift = None,
    smoothing: f.Smoothing = None,
    dims: Annotated[f.Text, f.flag("Dimensions to score, such as 1..64 or all.", "10,30,100,300")] = None,
    protocol: f.Protocol = None,
    order: f.Order = None,
    solver: f.Solver = None,
    prune_family: Annotated[
        f.Text, f.flag("Score again without the pairs of each family, or of all.")
    ] = None,
    prune_to: Annotated[
        f.Text, f.flag("zero removes pruned pairs' counts; independent sets M = 1.", "zero")
    ] = None,
    float64: f.Float64 = None,
    vocab: f.Vocab = None,
    window: f.Window = None,
    weighting: f.Weighting = None,
    tokenizer: f.Tokenizer = None,
    unknown: f.Unknown = None,
    document: f.Document = None,
    format: f.Format = None,
    text_field: f.TextField = None,
    encoding: f.Encoding = None,
    out: f.Out = Path("results/analyze"),
    force: f.Force = None,
) -> None:
    """Measure analogy accuracy against dimension on real text.

    Example: jaxsem analyze counts.npz --questions google --dims 10,30,100,300
    """
    options = given(locals())
    announce_devices()
    conclude(jaxsem.analyze(**options), out)


def embed(
    source: f.Input,
    method: Annotated[f.Text, f.flag("spectral, l2, sgns or glove.", "spectral")] = None,
    dim: Annotated[f.Whole, f.flag("The vectors' dimension.", "100")] = None,
    target: f.Target = None,
    epsilon: f.Epsilon = None,
    shift: f.Shift = None,
    smoothing: f.Smoothing = None,
    seed: f.Seed = None,
    optimizer: f.Optimizer = None,
    learning_rate: f.LearningRate = None,
    steps: f.Steps = None,
    init: Annotated[
        f.Text, f.training("A random or a spectral start.", "random for l2, else spectral")
    ] = None,
    init_scale: f.InitScale = None,
    bias: f.Bias = None,
    tied: Annotated[
        f.Switch,
        f.training("Whether context vectors are the word vectors.", "tied for l2 only", "--tied/--separate"),
    ] = None,
    negatives: Annotated[f.Number, f.training("Negative samples for each pair, for sgns.", "5")] = None,
    subsample: Annotated[
        f.Number, f.training("word2vec's threshold for frequent words; 0 for none.", "1e-4")
    ] = None,
    vocab: f.Vocab = None,
    window: f.MethodWindow = None,
    weighting: f.MethodWeighting = None,
    tokenizer: f.Tokenizer = None,
    unknown: f.Unknown = None,
    document: f.Document = None,
    format: f.Format = None,
    text_field: f.TextField = None,
    encoding: f.Encoding = None,
    out: Annotated[
        Path, f.running("The file to write: .txt, .bin or .npz.", "vectors.txt", metavar="FILE")
    ] = Path("vectors.txt"),
    force: f.Force = None,
) -> None:
    """Make word vectors from a corpus or from counts.

    Example: jaxsem embed wikipedia/ --method sgns --dim 100 --out vectors.bin
    """
    options = given(locals())
    announce_devices()
    vectors = jaxsem.embed(**options)
    settings = vectors.settings
    print(f"{len(vectors.words):,} {settings['method']} vectors of {settings['dim']} dimensions")
    print(_counting_line(settings["counting"]))
    say(f"Wrote {out}")


def _totals(scores: Any) -> dict[str, Any]:
    counts = {
        "correct": float(scores["correct"]),
        "answered": int(scores["answered"]),
        "total": int(scores["total"]),
    }
    echoed = {"echoed": float(scores["echoed"])} if "echoed" in scores else {}
    return (
        counts | {"accuracy": counts["correct"] / counts["answered"] if counts["answered"] else None} | echoed
    )


def evaluate(
    vectors: f.Vectors,
    questions: f.Questions = "google",
    protocol: f.Protocol = None,
    restrict: f.Restrict = None,
    fold_case: f.FoldCase = None,
    encoding: f.WordEncoding = None,
    json: f.Json = False,
) -> None:
    """Score word vectors, from jaxsem or another tool, on analogy questions.

    Example: jaxsem evaluate vectors.bin --questions google --restrict 30000
    """
    result = jaxsem.evaluate(**given(locals(), "json"))
    if json:
        families = {str(name): _totals(result.sel(family=name)) for name in result["family"].values}
        print(
            json_module.dumps(
                _totals(result.sum("family")) | {"protocol": result.protocol, "families": families}, indent=2
            )
        )
    else:
        conclude(result, None)


def query(
    vectors: f.Vectors,
    a: str,
    b: str,
    c: str,
    top: Annotated[f.Whole, f.flag("How many answers to show.", "10")] = None,
    protocol: f.Protocol = None,
    restrict: f.Restrict = None,
    fold_case: f.FoldCase = None,
    encoding: f.WordEncoding = None,
) -> None:
    """A is to B as C is to what?

    Example: jaxsem query vectors.bin man king woman
    """
    answers = jaxsem.query(**given(locals()))
    from ..studies.reports import show, table

    measure = {"nearest": "distance", "cosmul": "3CosMul"}.get((protocol or "").lower(), "cosine")
    show([table(["word", measure], [[word, f"{value:.4f}"] for word, value in answers])])
