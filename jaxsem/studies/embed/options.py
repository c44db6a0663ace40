"""The options of `embed`."""

from pathlib import Path
from typing import Literal, get_args

from ...core.choices import STARTS, TARGETS, Start, Target
from ...core.options import Option
from ...core.parsing import PathLike, choice, switch
from ...errors import whole
from ...text.rules import Rules, Weighting
from ..options import (
    LOSS_OPTIONS,
    TARGET_NAMES,
    Descent,
    Idle,
    Losses,
    Saving,
    Seeded,
    TargetShape,
    TextInput,
    idle_on,
)

Method = Literal["spectral", "l2", "sgns", "glove"]


class EmbedOptions(Saving, TextInput, Losses, Descent, Seeded, TargetShape):
    method: Option[Method, Method] = Option(
        choice(get_args(Method)),
        "How to make the vectors. spectral takes eigenvectors. l2, sgns (skip-gram) and glove train them.",
        "spectral",
    )
    dim: Option[int, int] = Option(whole, "The dimension of the vectors.", 100)
    target: Option[Target, Target] = Option(
        choice(TARGETS), f"The matrix that spectral and l2 embed: {TARGET_NAMES}.", "pmi"
    )
    smoothing: Option[float, float] = TargetShape.varied(
        "smoothing",
        help="The power to which ppmi raises the words' probabilities, and sgns those of its negative "
        "samples.",
    )
    init: Option[Start, Start | None] = Option(
        choice(STARTS),
        "Whether training starts from random or from spectral vectors.",
        shown="random for l2, else spectral",
        panel="Training",
    )
    tied: Option[bool, bool | None] = Option(
        switch,
        "Whether the word vectors also serve as context vectors.",
        flag="--tied/--separate",
        shown="tied for l2 only",
        panel="Training",
    )
    window: Option[int, int] = Rules.varied("window", default=None, shown="10 for sgns and glove, else 5")
    weighting: Option[Weighting, Weighting] = Rules.varied(
        "weighting", default=None, shown="harmonic for sgns and glove, else even"
    )
    out: Option[PathLike, Path | None] = Saving.varied(
        "out",
        help="The file to write. Its name chooses the format: .txt, .bin or .npz.",
        flag_default="vectors.txt",
        metavar="FILE",
    )

    def validate(self) -> None:
        if self.method == "spectral":
            training = "optimizer", "learning_rate", "steps", "init_scale", "init", "tied"
            self.refuse(training, "applies to training. Choose --method l2, sgns or glove.")
        else:
            is_l2 = self.method == "l2"
            self.settle(init="random" if is_l2 else "spectral", tied=is_l2)
        for owner, names in LOSS_OPTIONS.items():
            if self.method != owner:
                self.refuse(names, f"applies to {owner}, not to {self.method}.")
        super().validate()

    def idle(self) -> Idle:
        yield from super().idle()
        unused = {
            "spectral": ("bias", "seed"),
            "l2": ("bias",),
            "sgns": ("target", "epsilon", "shift"),
            "glove": ("target", "epsilon", "shift", "smoothing"),
        }[self.method]
        yield from ((name, f"on the method {self.method}") for name in unused)
        if "target" not in unused:
            yield from idle_on((self.target,), "epsilon", "shift", "smoothing")
        if self.init == "spectral":
            yield "init_scale", "on a spectral start, which is random only in columns that would be all zero"
