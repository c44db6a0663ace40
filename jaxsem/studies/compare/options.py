"""The options of `compare`."""

from typing import Literal, get_args

from ...core.choices import RATELESS, TEXT_EPSILON
from ...core.options import Option, Record
from ...core.parsing import Dims, Several, choice, several
from ...errors import fraction, positive, require
from ...simulation.model_or_text import ModelOrText
from ...simulation.options import TrialOptions
from ...simulation.vary import TRAINING_SCALARS, TRIAL_SCALARS, Varying
from ..options import LOSS_OPTIONS, Arranging, Descent, Idle, Losses, Running

Method = Literal["l2", "sgns", "glove"]


class CompareOptions(Running, Arranging, Varying, Losses, Descent, ModelOrText):
    # The default dimension follows the number of attributes, and all points share the axis of dimensions.
    scalars = (*TRAINING_SCALARS, *(name for name in TRIAL_SCALARS if name != "attributes"))
    list_options = ("method",)

    method: Option[Several[Method], tuple[Method, ...]] = Option(
        several(choice(get_args(Method))), "The objectives to train: any of l2, sgns and glove.", "l2"
    )
    tolerance: Option[float, float] = Option(
        positive,
        "A fit matches its optimum if its relative error is below this.",
        shown="1e-4, or 1e-2 in float32",
    )
    smoothing: Option[float, float] = Option(
        fraction,
        "sgns draws negative samples in proportion to a word's frequency to this power.",
        1.0,
        panel="Training",
    )
    dims: Option[Several[int], Dims] = TrialOptions.varied(
        "dims",
        default=None,
        help="The dimensions K of the vectors to train.",
        shown="one for each attribute, L − 1 for a factor of L levels, or 100 for text",
    )
    epsilon: Option[float, float] = TrialOptions.varied(
        "epsilon", default=None, shown="0 for a model, 0.01 for text"
    )
    realizations: Option[int, int] = TrialOptions.varied(
        "realizations",
        default=None,
        help="How many times to draw the model. For text, how many random starts to try.",
        shown="50, or 1 for text",
        panel=None,
    )
    float64: Option[bool, bool] = TrialOptions.varied(
        "float64", default=None, shown="float64 for a model, float32 for text"
    )

    @property
    def shown_axes(self) -> dict[str, tuple[object, ...]]:
        added = {name: values for name, values in (self.vary or {}).items() if name != "method"}
        return added | {"method": self.method, "dim": tuple(self.dims)}

    def variant(self, options: Record) -> "CompareOptions":
        # Beside other optimisers on the axis, these leave the learning rate to those.
        has_no_rate = "optimizer" in (self.vary or ()) and options["optimizer"] in RATELESS
        dropped = {"row", "col", "hue", *["learning_rate"] * has_no_rate}
        return CompareOptions(**{name: options[name] for name in options.keys() - dropped})  # type: ignore[arg-type]

    def validate_alone(self) -> None:
        if self.source is None:
            self.settle(epsilon=0, realizations=50, float64=True)
        else:
            self.settle(epsilon=TEXT_EPSILON, realizations=1, float64=False)
        super().validate_alone()
        # In float32, a loss resolves no smaller error.
        self.settle(
            dims=self.usual_dim if self.source is None else 100, tolerance=1e-4 if self.float64 else 1e-2
        )
        require(
            self.out is None or isinstance(self.optimizer, str | None),
            "An Optax optimiser cannot be recorded, so its study cannot be saved. Name one, or drop out=.",
        )
        require(
            self.optimizer != "cg" or self.method == ("l2",),
            "cg is for the method l2. Use lbfgs for the others.",
        )

    def idle_alone(self) -> Idle:
        yield from super().idle_alone()
        for owner, names in (*LOSS_OPTIONS.items(), ("sgns", ("smoothing",))):
            if owner not in self.method:
                yield from ((name, f"without the method {owner}") for name in names)
        if self.optimizer in RATELESS:
            yield "learning_rate", f"on {self.optimizer}, which finds its own step size"
        if self.method == ("l2",):
            yield "bias", "on the method l2"
            yield from self.idle_frequencies() if self.source is None else ()
        if self.source is not None:
            yield from ((name, "on text, whose fits run one at a time") for name in ("memory", "chunk_size"))

    def record(self) -> Record:
        return super().record() | {"target": self.target and self.target[0]}
