"""The options of a Monte Carlo study."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

from ..core import parsing
from ..core.choices import MAX_PAIRS, ProtocolName, Target
from ..core.options import Option, Options, Record, as_record
from ..core.parsing import Dims, Several, choice, dimensions, not_negative, several, switch, whole_from
from ..errors import fraction, number, one_of, positive, require, whole
from ..linalg.eigen import SOLVERS
from ..models import MODELS
from ..studies.options import (
    TARGET_NAMES,
    Idle,
    Precision,
    Scoring,
    Seeded,
    Solving,
    idle_on,
    several_targets,
)
from .vary import AXES, Varying

if TYPE_CHECKING:
    from jax import Array
    from jax.typing import ArrayLike

    from ..models.base import Model
    from ..models.priors import Prior

ModelFunction: TypeAlias = Callable[["Array", "Array"], "Model"]
Perturbation: TypeAlias = Callable[["Array", "Array", "Array"], "Array"]
Measurement: TypeAlias = Callable[..., Mapping[str, "ArrayLike"]]
Pruned: TypeAlias = int | Literal["strongest", "weakest"]
BANDED, FACTORS = "banded", "factors"


def _model(name: str, value: object) -> object:
    if hasattr(value, "log_ratio"):
        is_class = isinstance(value, type)
        kind = getattr(value, "__name__", type(value).__name__)
        require(
            callable(value) and not (is_class and value.__module__.startswith("jaxsem.")),
            f"{name} is a name, or a function that makes the model of each realization. Pass "
            f"model=lambda key, strengths: {f'{kind}(strengths)' if is_class else 'your_model'}.",
        )
    return value if callable(value) else one_of(name, value, (*MODELS, FACTORS))


def _factors(name: str, value: object) -> tuple[str, ...]:
    from ..models.factors import shapes_of

    return tuple(shape.name for shape in shapes_of(name, value))


def _share(name: str, value: object) -> float:
    require(0 <= (share := number(name, value)) <= 1, f"{name} must be from 0 to 1; got {value}.")
    return share


def _prior(name: str, value: object) -> object:
    from ..models.priors import as_prior

    return as_prior(name, value)


def _pruned(name: str, value: object) -> int | str:
    is_word = isinstance(value, str) and value.isalpha()
    return one_of(name, value, ("strongest", "weakest")) if is_word else whole(name, value)


class ModelOptions(Options, panel="Model"):
    """Which model is drawn, and how it is damaged."""

    model: Option[str | ModelFunction, str | ModelFunction] = Option(
        _model,
        f"The model: one of {', '.join(MODELS)}. If you give factors, it is {FACTORS}.",
        "binary",
        in_python="Or a function (key, strengths) → `Model`.",
    )
    attributes: Option[Several[int], tuple[int, ...]] = Option(
        several(lambda name, value: whole(name, value, 2)),
        "The number of attributes, d. A binary model has 2^d words.",
        shown="as many as the fixed strengths, else 8, or 5 for ternary",
    )
    strengths: Option["Several[float] | Prior", "Prior"] = Option(
        _prior,
        "How strongly each attribute draws like words together. Give uniform:LOW,HIGH or normal:MEAN,SD "
        "to draw the strengths at random, or fixed values.",
        "uniform:0,1",
        in_python="Or a function (key, d) → strengths.",
    )
    asymmetry: Option[Several[float], tuple[float, ...] | None] = Option(
        several(number, distinct=False),
        "In the binary model, the odds q in (0, 1] of +1 against −1. Give one value, or one for each "
        "attribute.",
        shown="1",
    )
    neutral: Option[Several[float], tuple[float, ...] | None] = Option(
        several(number, distinct=False),
        "In the ternary model, how strongly neutral words keep to each other, in [0, 1). Give one "
        "value, or one for each attribute.",
        shown="0.1",
    )
    coupling: Option[float, float | None] = Option(
        not_negative,
        "In the correlated model, the standard deviation of the random couplings between attributes.",
        shown="0.02",
    )
    factors: Option[Several[str], tuple[str, ...] | None] = Option(
        _factors,
        "Build the model from a list of attributes with these shapes: binary, category:L, cycle:L, "
        "line:L or tree:BxD. L is the number of levels, and a tree has B^D.",
    )
    reach: Option[float, float | None] = Option(
        positive, "The share of a cycle or line over which likeness falls by the factor e.", shown="0.25"
    )
    zipf: Option[float, float] = Option(
        not_negative, "Give the words random ranks, and frequencies that fall as rank^(−A).", 0.0, metavar="A"
    )
    merge: Option[float, float] = Option(
        _share, "Join this fraction of the words in random pairs, into words with two senses.", 0.0
    )
    noise: Option[Several[float], tuple[float, ...]] = Option(
        several(not_negative), "The standard deviation σ of the symmetric noise that is added to log M.", 0.0
    )
    keep: Option[Several[float], tuple[float, ...]] = Option(
        several(fraction), "Keep only this fraction of the words, chosen at random.", 1.0
    )
    pairs: Option[Several[float], tuple[int, ...] | None] = Option(
        several(whole_from(1, MAX_PAIRS)),
        "Draw a corpus of this many word pairs, such as 1e6, and estimate M from its counts.",
    )
    prune_attribute: Option[Several[Pruned], tuple[Pruned, ...] | None] = Option(
        several(_pruned),
        "Set M = 1 for the pairs of words that differ only in this attribute. Give its number, counted "
        "from 1, or strongest or weakest.",
    )
    questions_sample: Option[int, int | None] = Option(
        whole, "Ask at most this many questions in each trial, chosen at random."
    )
    noise_seeds: Option[int, int] = Option(
        whole, "How many times to draw the noise, the kept words and the pairs for each realization.", 1
    )
    perturb: Option[Perturbation, Perturbation | None] = Option(
        parsing.function,
        "A function (key, log M, attributes) → log M, applied after the other perturbations.",
        flag=False,
    )

    def validate(self) -> None:
        import numpy as np

        from ..models.attribute import check_size
        from ..models.priors import FixedPrior

        super().validate()
        self._settle_factors()
        kind = MODELS.get(self.model) if isinstance(self.model, str) else None
        for name, other in MODELS.items():
            if other is not kind:
                self.refuse((other.parameter,), f"belongs to --model {name}.")
        listed = {"strengths": self.strengths.values if type(self.strengths) is FixedPrior else ()}
        count = len(listed["strengths"])
        usual = count if count > 1 else kind.default_attributes if kind else 8
        self.settle(attributes=len(self.factors) if self.factors else usual)
        require(
            not self.factors or self.attributes == (len(self.factors),),
            "Each factor is one attribute, so factors set their number. Drop --attributes.",
        )
        if kind:
            self.settle(**{kind.parameter: kind.default})
            value = getattr(self, kind.parameter)
            kind.check(np.asarray(value, np.float32))
            listed[kind.parameter] = value if isinstance(value, tuple) else ()
            check_size(len(kind.model.levels), max(self.attributes))
        for d in self.attributes:
            for name, values in listed.items():
                require(
                    len(values) in (0, 1, d),
                    f"Got {len(values)} values of {name} for {d} attributes. Give one, or one each.",
                )

    @property
    def usual_dim(self) -> int:
        """A dimension for each attribute, or L − 1 for a factor of L levels."""
        from ..models.factors import shapes_of

        if not self.factors:
            return self.attributes[0]
        return sum(shape.levels - 1 for shape in shapes_of("factors", self.factors))

    def _settle_factors(self) -> None:
        if self.factors is None:
            self.refuse(("reach",), "belongs to --factors.")
            require(self.model != FACTORS, "Say which factors, such as --factors binary,cycle:12.")
        else:
            self.settle(model=FACTORS, reach=0.25)
            require(self.model == FACTORS, "factors make a model of their own. Drop --model.")

    def idle(self) -> Idle:
        yield from super().idle()
        if self.factors and not any(name.startswith(("cycle", "line")) for name in self.factors):
            yield "reach", "without a cycle or a line among the factors"

    def idle_frequencies(self) -> Idle:
        """For what depends on M alone."""
        if not self.pairs and not self.merge:
            yield "zipf", "without pairs or merge, since M does not depend on how frequent words are"


class TrialOptions(Precision, Seeded, Scoring, ModelOptions):
    """What all commands that draw models share."""

    target: Option[Several[Target], tuple[Target, ...]] = Option(
        several_targets, f"The matrix to embed: {TARGET_NAMES}.", "pmi"
    )
    epsilon: Option[float, float] = Option(not_negative, "The ε in the target pmi, which is log(M + ε).", 0.0)
    dims: Option[Several[int], Dims] = Option(
        dimensions, "The dimensions K at which to score the vectors, such as 1..64, 8,16,32 or all.", "all"
    )
    protocol: Option[ProtocolName, ProtocolName] = Scoring.varied("protocol", default="nearest")
    realizations: Option[int, int] = Option(
        whole, "How many times to draw the model's parameters.", 50, panel="Model"
    )

    def validate(self) -> None:
        super().validate()
        require(
            (self.realizations or 1) * self.noise_seeds < 2**31,
            "realizations × noise_seeds must be below 2^31.",
        )

    def idle(self) -> Idle:
        yield from super().idle()
        yield from idle_on(self.target, "epsilon")


class Study(Varying, Solving, TrialOptions):
    """The options of a sweep, checked and frozen. `sweep` and `rebuild_trial` take it.

    Where several values are allowed, give a list, or text such as "0,0.1,1" or "1..64". Several values of
    `target`, `noise`, `attributes`, `keep`, `pairs` or `prune_attribute` make an axis of the result, and
    `vary` makes an axis of another option of the model or of the scoring.

    Examples:
        >>> import jaxsem
        >>> study = jaxsem.Study(attributes=4, noise="0,0.5", dims="2..4")
        >>> study.noise, study.dims
        ((0.0, 0.5), (2, 3, 4))
    """

    target: Option[Several[Target], tuple[Target, ...]] = TrialOptions.varied(
        "target", default=("ratio", "pmi"), help=f"The matrices to embed, each one of {TARGET_NAMES}."
    )
    noise: Option[Several[float], tuple[float, ...]] = TrialOptions.varied("noise", default=(0.0, 0.1, 1.0))
    solver: Option[str, str] = Solving.varied(
        "solver",
        parse=choice(("auto", *SOLVERS, BANDED)),
        help=Solving.declared["solver"].help + " Where the model has a closed form, auto uses that. "
        f"{BANDED} draws the spectrum of a noisy pmi without its matrix, for up to millions of words.",
    )
    summary_only: Option[bool, bool] = Option(
        switch,
        "Whether to keep only means, standard errors and counts, in place of every trial.",
        False,
        flag="--summary-only/--all-trials",
        panel="Running",
    )
    measure: Option[Measurement, Measurement | None] = Option(
        parsing.function,
        "A function `Trial` → dict of arrays, which become variables of the result. If it also has a "
        "parameter named key, that gets a random key of its own.",
        flag=False,
    )

    emergence_level: Option[float, float] = Option(
        fraction,
        "Analogies emerge at the first K that reaches this share of the peak accuracy.",
        0.9,
        panel="Results",
    )
    breakdown_level: Option[float, float] = Option(
        fraction,
        "Analogies break down at the first K past the peak that falls below this share of it.",
        0.5,
        panel="Results",
    )

    def variant(self, options: Record) -> "Study":
        return study_from({name: value for name, value in options.items() if name in Study.declared})

    def idle_alone(self) -> Idle:
        yield from super().idle_alone()
        yield from () if self.measure else self.idle_frequencies()

    def validate_alone(self) -> None:
        super().validate_alone()
        if self.solver != BANDED:
            return
        for needs_matrix, what in (
            (self.target != ("pmi",), "any target but pmi. Give --target pmi"),
            (self.epsilon, "an epsilon above 0. Drop --epsilon"),
            (self.pairs, "drawn pairs. Drop --pairs"),
            (self.prune_attribute, "pruning. Drop --prune-attribute"),
            (self.merge, "merged words. Drop --merge"),
            (self.perturb, "your own perturbation. Drop perturb"),
        ):
            require(
                not needs_matrix,
                f"The solver {BANDED} never forms the matrix, so it cannot take {what}, "
                "or use another solver.",
            )
        require(
            self.dims != "all",
            f"The solver {BANDED} draws only the top of the spectrum. Give --dims, such as 1..32.",
        )

    @property
    def own_code(self) -> tuple[str, ...]:
        """The options that hold a user's function or module."""
        from ..models.priors import BUILT_IN

        values = {name: getattr(self, name) for name in Study.declared}
        return tuple(
            name for name, value in values.items() if callable(value) and type(value) not in BUILT_IN
        )

    def to_dict(self) -> Record:
        """The options as JSON can hold them. A user's function appears as its name in angle brackets."""
        return {name: as_record(getattr(self, name)) for name in Study.declared}


Study.__doc__ = Study.documented(Study.__doc__)


def study_from(options: Record) -> Study:
    return Study(**options)  # type: ignore[arg-type]


def axes_of(options: TrialOptions) -> dict[str, tuple[object, ...]]:
    """Those that vary adds, and then those that every study has."""
    added = {
        name: values for name, values in (getattr(options, "vary", None) or {}).items() if name not in AXES
    }
    return added | {axis: getattr(options, axis) or (None,) for axis in AXES}
