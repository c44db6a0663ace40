"""The command line's flags, each declared once.

A flag that is not given is None and is left out of the call, so that the library's default, or a study
file's value, applies.
"""

from pathlib import Path
from typing import Annotated, Any

import typer


def flag(
    text: str, default: str | None = None, *names: str, panel: str | None = None, metavar: str | None = None
) -> Any:
    return typer.Option(
        *names, help=text, show_default=default or False, rich_help_panel=panel, metavar=metavar
    )


def _in(panel: str) -> Any:
    return lambda *arguments, **more: flag(*arguments, panel=panel, **more)


model, counting, training, running = map(_in, ("Model", "Counting", "Training", "Running"))
Text = str | None
Whole = int | None
Number = float | None
Switch = bool | None

Model = Annotated[Text, model("binary, ternary or correlated.", "binary")]
Attributes = Annotated[Text, model("The number of attributes, d.", "8, or 5 if ternary")]
Strengths = Annotated[
    Text, model("uniform:LOW,HIGH, normal:MEAN,SD, or a value for each attribute.", "uniform:0,1")
]
Asymmetry = Annotated[Text, model("q in (0, 1] of the binary model: one value, or one each.", "1")]
Neutral = Annotated[Text, model("f in [0, 1) of the ternary model: one value, or one each.", "0.1")]
Coupling = Annotated[Number, model("Standard deviation of the correlated model's couplings.", "0.02")]
Noise = Annotated[Text, model("σ of the symmetric noise on log M.", "0")]
Keep = Annotated[Text, model("The fraction of the words to keep.", "1")]
Pairs = Annotated[Text, model("Draw a corpus of this many word pairs, such as 1e6.")]
PruneAttribute = Annotated[Text, model("Set M = 1 for this attribute's pairs: N, strongest or weakest.")]
QuestionsSample = Annotated[Whole, model("Ask at most this many questions in a trial.")]
NoiseSeeds = Annotated[Whole, model("Draws of the perturbations for each realization.", "1")]

Vocab = Annotated[Text, counting("How many of the most frequent words to keep, or a file of words.", "10000")]
Window = Annotated[Whole, counting("The reach on each side of a word.", "5")]
Weighting = Annotated[Text, counting("even, linear or harmonic weights by distance.", "even")]
MethodWindow = Annotated[
    Whole, counting("The reach on each side of a word.", "10 for sgns and glove, else 5")
]
MethodWeighting = Annotated[
    Text, counting("even, linear or harmonic.", "harmonic for sgns and glove, else even")
]
Tokenizer = Annotated[Text, counting("letters (lower-cased runs of letters) or whitespace.", "letters")]
Unknown = Annotated[Text, counting("drop other words before windowing, or leave a gap.", "drop")]
Document = Annotated[Text, counting("auto (a <doc>, page, record or line) or file.", "auto")]
Format = Annotated[Text, counting("auto, text, wikiextractor, jsonl, parquet or mediawiki.", "auto")]
TextField = Annotated[Text, counting("The field that holds the text in JSON Lines and Parquet.", "text")]
Encoding = Annotated[Text, counting("The encoding of files without a byte-order mark.", "utf-8")]

Optimizer = Annotated[
    Text, training("lbfgs, adam, sgd, adamw, rmsprop, …", "lbfgs; on text, adam for sgns and glove")
]
LearningRate = Annotated[Number, training("With cosine decay, except for sgd.", "by optimizer")]
Steps = Annotated[Whole, training("The most passes over the data.", "by size")]
InitScale = Annotated[Number, training("Standard deviation of a random start.", "0.1")]
Bias = Annotated[Switch, training("Word and context biases, for sgns and glove.", "bias", "--bias/--no-bias")]

Force = Annotated[Switch, running("Replace a different earlier result.", None, "--force")]
Out = Annotated[
    Path, running("The folder for result.nc, summary.csv and plots.", "results/COMMAND", metavar="DIR")
]
Memory = Annotated[Number, running("A budget in GB for the trials in flight.", "70% of the device's")]
ChunkSize = Annotated[Whole, running("Trials for one call on one device. It changes no draw.")]
Distributed = Annotated[
    Switch, running("Join a multi-host job, as under Slurm or on a TPU pod.", None, "--distributed")
]
Coordinator = Annotated[Text, running("HOST:PORT of process 0. Unauthenticated: use a trusted network.")]
Processes = Annotated[Whole, running("How many processes the job has.")]
ProcessId = Annotated[Whole, running("This process's number, from 0.")]

Questions = Annotated[
    str, flag("A file or folder in Google's or BATS's format, or google to download.", "google")
]
Protocol = Annotated[Text, flag("cosadd, cosmul or nearest.", "cosadd")]
EitherProtocol = Annotated[Text, flag("nearest, cosadd or cosmul.", "nearest for a model, cosadd for text")]
Target = Annotated[Text, flag("ratio, pmi, ppmi or mstar.", "pmi")]
Targets = Annotated[Text, flag("Any of ratio, pmi, ppmi and mstar.", "ratio,pmi")]
Epsilon = Annotated[Number, flag("pmi is log(M + ε).", "0 for a model, 0.01 for text")]
Shift = Annotated[Number, flag("ppmi is max(log(M/shift), 0).", "1")]
Smoothing = Annotated[Number, flag("The power of the marginals in ppmi, and of the contexts in sgns.", "1")]
Order = Annotated[Text, flag("Rank eigenvalues by value or by magnitude.", "value")]
Solver = Annotated[Text, flag("auto, eigh (dense) or lanczos (top K).", "auto")]
Seed = Annotated[Whole, flag("Fixes every draw.", "0")]
Float64 = Annotated[Switch, flag("Double or single precision.", "float32", "--float64/--float32")]
Restrict = Annotated[Whole, flag("Use only the first so many words.")]
FoldCase = Annotated[Switch, flag("Match words in any letter case.", "fold-case", "--fold-case/--keep-case")]
WordEncoding = Annotated[Text, flag("The encoding of the words in the file.", "utf-8")]
Json = Annotated[bool, flag("Print JSON in place of the table.", None, "--json")]

Vectors = Annotated[Path, typer.Argument(help="word2vec text or binary, GloVe text, or jaxsem's .npz.")]
Input = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="A counts file, or a corpus as for count.")
]
InputOrModel = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[INPUT]...", help="A counts file or a corpus. Without it, a model."),
]
