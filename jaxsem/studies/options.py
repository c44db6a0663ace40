"""Options that several commands share."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from ..core import parsing
from ..core.choices import (
    OPTIMIZERS,
    ORDERS,
    PROTOCOLS,
    TARGETS,
    TEXT_EPSILON,
    Casing,
    OptimizerName,
    Order,
    ProtocolName,
    Target,
    WordProtocol,
    check_takes_rate,
)
from ..core.options import Option, Options, Record, argument
from ..core.parsing import (
    Dims,
    PathLike,
    Several,
    as_given,
    choice,
    dimensions,
    not_negative,
    switch,
    text,
    whole_from,
)
from ..errors import fraction, one_of, positive, require, whole
from ..linalg.eigen import SOLVERS
from ..text.rules import Rules

if TYPE_CHECKING:
    from optax import GradientTransformation

    from ..scoring.word_questions import QuestionSource
    from ..vectors.word_vectors import VectorSource

Idle = Iterator[tuple[str, str]]
QUESTIONS = "The analogy questions: a file or folder in Google's or BATS's format. google downloads Google's."
VECTORS = "A word2vec, GloVe or .npz file, or a language model: hf:NAME or its folder."
LOADED = "on vectors that are loaded already"
COUNTS_OR_CORPUS = "A counts file, or a corpus, which is counted first."


class Saving(Options, panel="Running"):
    out: Option[PathLike, Path | None] = Option(
        parsing.path,
        "The folder to write result.nc, summary.csv and the plots to.",
        flag_default="results/{command}",
        metavar="DIR",
        recorded=False,
    )
    force: Option[bool, bool] = Option(
        switch,
        "Replace an earlier result that differs, or other files of the same names.",
        False,
        flag="--force",
        recorded=False,
    )
    progress: Option[bool, bool] = Option(
        switch, "Show progress on stderr.", True, flag=False, recorded=False
    )

    def idle(self) -> Idle:
        yield from super().idle()
        if self.out is None:
            yield "force", "without out"


class Running(Saving, panel="Running"):
    memory: Option[float, float | None] = Option(
        positive,
        "The memory, in GB, for the trials that run at the same time.",
        shown="70% of the device's",
        recorded=False,
    )
    chunk_size: Option[int, int | None] = Option(
        whole_from(1, 1 << 16),
        "How many trials go into one call on one device. It does not change the random draws.",
        recorded=False,
    )


def _shard(name: str, value: object) -> tuple[int, int] | None:
    parts = value if isinstance(value, tuple | list) else str(value).split("/")
    require(len(parts) == 2, f"Write {name} as I/N, such as 0/10; got {value!r}.")
    count = whole(f"N in {name}", parts[1])
    index = whole(f"I in {name}, counted from 0,", parts[0], 0, count - 1)
    return (index, count) if count > 1 else None


class Repeating(Running, panel="Running"):
    """For studies of many trials."""

    shard: Option[str | tuple[int, int], tuple[int, int] | None] = Option(
        _shard,
        "Run only the I-th of N parts of the realizations, counted from 0. Give each part its own folder, "
        "and join those with merge.",
        metavar="I/N",
    )
    dry_run: Option[bool, bool] = Option(
        switch,
        "Estimate the time, memory and disk space, and do not run the study.",
        False,
        flag="--dry-run",
        recorded=False,
    )

    def record(self) -> Record:
        """Only a shard says that it is one, so that the options of a whole sweep are those of a `Study`."""
        return {name: value for name, value in super().record().items() if name != "shard" or value}


class Seeded(Options):
    seed: Option[int, int] = Option(whole_from(0, 2**31 - 1), "The seed that fixes every random draw.", 0)


class Scoring(Options):
    protocol: Option[ProtocolName, ProtocolName] = Option(
        choice(PROTOCOLS),
        "How an answer is chosen. nearest takes the word nearest to b − a + c. cosadd and cosmul use "
        "cosines, and rule out a, b and c.",
        "cosadd",
    )


class Precision(Options):
    float64: Option[bool, bool] = Option(
        switch, "Whether to compute in double precision.", False, flag="--float64/--float32", shown="float32"
    )


class Solving(Options):
    order: Option[Order, Order] = Option(
        choice(ORDERS), "Whether to rank eigenvalues by value or, as an SVD does, by magnitude.", "value"
    )
    solver: Option[str, str] = Option(
        choice(("auto", *SOLVERS)),
        f"The eigensolver: {' or '.join(SOLVERS)}, or auto, which chooses by size.",
        "auto",
    )


class TargetShape(Options):
    """What shapes the targets of counts."""

    epsilon: Option[float, float] = Option(
        not_negative,
        "The ε in the target pmi, which is log(M + ε). It keeps pairs that never occur finite.",
        TEXT_EPSILON,
    )
    shift: Option[float, float] = Option(
        positive, "The shift in the target ppmi, which is max(log(M/shift), 0).", 1.0
    )
    smoothing: Option[float, float] = Option(
        fraction, "The power to which the target ppmi raises the words' probabilities.", 1.0
    )


def idle_on(targets: tuple[Target, ...], *names: str) -> Idle:
    for name in names:
        if (owner := "pmi" if name == "epsilon" else "ppmi") not in targets:
            yield name, f"on the target {' or '.join(targets)}: it applies to {owner}"


TARGET_NAMES = "ratio (M), pmi (log M), ppmi (positive PMI) or mstar (2(M − 1)/(M + 1))"
several_targets = parsing.several(choice(TARGETS))


class TextInput(Rules):
    """Counts, or a corpus with the rules to count it by. A result records those rules from its counts."""

    source: Option[object, object] = argument(
        as_given, COUNTS_OR_CORPUS, kw_only=False, in_python="Or `Counts`.", words=-1, metavar="INPUT"
    )

    def record(self) -> Record:
        return {name: value for name, value in super().record().items() if name not in Rules.declared}


class ModelTensor(Options):
    """For commands with the option `vectors`."""

    tensor: Option[str, str | None] = Option(
        text,
        "The tensor that holds a language model's token embeddings.",
        shown="found by its name",
        metavar="NAME",
        recorded=False,
    )

    def idle(self) -> Idle:
        yield from super().idle()
        if (vectors := vars(self)["vectors"]) is None:
            yield "tensor", "without vectors"
        elif not isinstance(vectors, str | os.PathLike):
            yield "tensor", LOADED


class VectorInput(ModelTensor, Scoring):
    vectors: Option["VectorSource", object] = argument(
        as_given, VECTORS, kw_only=False, in_python="Or `WordVectors`, or gensim's `KeyedVectors`."
    )
    restrict: Option[int, int | None] = Option(
        whole, "Use only this many words, from the start of the vectors."
    )
    fold_case: Option[bool, bool] = Option(
        switch,
        "Whether words match in any letter case.",
        True,
        in_python="The spelling that was asked for wins, and any spelling of an answer is right.",
        flag="--fold-case/--keep-case",
        shown="fold-case",
    )
    casing: Option[Casing, Casing] = Rules.varied("casing", panel=None)
    encoding: Option[str, str | None] = Option(
        parsing.encoding, "The encoding of the words in the file.", shown="utf-8", recorded=False
    )

    def idle(self) -> Idle:
        yield from super().idle()
        if not isinstance(self.vectors, str | os.PathLike):
            yield "encoding", LOADED
        if not self.fold_case:
            yield "casing", "where the letter case is kept"


class Asking(Options):
    questions: Option["QuestionSource", "QuestionSource"] = argument(
        as_given,
        QUESTIONS,
        kw_only=False,
        default="google",
        in_python="Or what `read_questions` takes.",
        flag="--questions",
    )


Columns = Literal["variance", "file"]


class ByDimension(VectorInput):
    """Vectors that are cut to their first K dimensions."""

    dims: Option[Several[int], Dims | None] = Option(
        dimensions, "Cut the vectors to each of these dimensions, such as 10,30,100 or all, and score each."
    )
    order: Option[Columns, Columns] = Option(
        choice(get_args(Columns)),
        "How the vectors are cut. variance keeps the first principal components of the centred vectors. "
        "file keeps the first columns as they are, which suits spectral vectors.",
        "variance",
    )
    protocol: Option[WordProtocol, WordProtocol] = Option(  # type: ignore[assignment]
        choice(get_args(WordProtocol)),
        "How an answer is chosen. nearest takes the word nearest to b − a + c. cosadd and cosmul use "
        "cosines, and rule out a, b and c. cosavg adds the family's mean offset to c.",
        "cosadd",
    )


def _optimizer(name: str, value: object) -> object:
    return value if hasattr(value, "update") and hasattr(value, "init") else one_of(name, value, OPTIMIZERS)


class Descent(Options, panel="Training"):
    optimizer: Option[
        "OptimizerName | GradientTransformation", "OptimizerName | GradientTransformation | None"
    ] = Option(
        _optimizer,
        f"The optimiser: one of {', '.join(OPTIMIZERS)}.",
        in_python="Or any Optax optimiser.",
        shown="adam if you give a learning rate, else one that suits the method and size",
    )
    learning_rate: Option[float, float | None] = Option(
        positive,
        "The learning rate. It decays along a cosine, except for sgd.",
        shown="one that suits the optimiser",
    )
    steps: Option[int, int | None] = Option(
        whole, "The most passes over all pairs of words.", shown="a number that suits the size"
    )
    init_scale: Option[float, float | None] = Option(
        positive, "The standard deviation of the coordinates of a random start.", shown="0.1"
    )
    bias: Option[bool, bool] = Option(
        switch,
        "Whether sgns and glove give each word and context a bias.",
        True,
        flag="--bias/--no-bias",
        shown="bias",
    )

    def validate(self) -> None:
        super().validate()
        if self.learning_rate is not None:
            self.settle(optimizer="adam")
            check_takes_rate(self.optimizer)


class Arranging(Options):
    """Where the axes of a grid go in its tables and plots."""

    row: Option[str, str | None] = Option(
        text,
        "The axis for the rows of panels and of tables.",
        panel="Results",
        metavar="AXIS",
        recorded=False,
    )
    col: Option[str, str | None] = Option(
        text,
        "The axis for the columns of panels and of tables.",
        panel="Results",
        metavar="AXIS",
        recorded=False,
    )
    hue: Option[str, str | None] = Option(
        text, "The axis for the colours of curves.", panel="Results", metavar="AXIS", recorded=False
    )

    @property
    def shown_axes(self) -> dict[str, tuple[object, ...]]:
        """The values on each axis of the result, other than those of trials."""
        raise NotImplementedError

    @property
    def layout(self) -> dict[str, str]:
        """The axis for each of row, col and hue that was given."""
        spellings = {axis.lower(): axis for axis in self.shown_axes}
        named = {
            role: axis.replace("-", "_") for role in ("row", "col", "hue") if (axis := getattr(self, role))
        }
        return {role: spellings[one_of(role, axis, spellings)] for role, axis in named.items()}

    @property
    def recorded_layout(self) -> dict[str, str]:
        """As attributes of the result."""
        return {"layout": json.dumps(self.layout)} if self.layout else {}

    def validate(self) -> None:
        super().validate()
        require(
            len(set(self.layout.values())) == len(self.layout), "row, col and hue must be different axes."
        )


class Losses(Options, panel="Training"):
    """The objectives' own options."""

    negatives: Option[float, float | None] = Option(
        positive, "How many negative samples sgns takes for each pair.", shown="5"
    )
    subsample: Option[float, float | None] = Option(
        not_negative,
        "sgns thins out words whose probability is above this threshold, as word2vec does. 0 turns that off.",
        shown="1e-4 on text",
    )
    x_max: Option[float, float | None] = Option(
        positive, "The count from which glove gives a pair its full weight.", shown="100"
    )
    power: Option[float, float | None] = Option(
        positive, "The power to which glove raises a pair's count, to get its weight.", shown="0.75"
    )


LOSS_OPTIONS = {"sgns": ("negatives", "subsample"), "glove": ("x_max", "power")}
