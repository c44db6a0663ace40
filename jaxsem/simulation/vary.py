"""The option `vary`, which makes an axis of another option or of a parameter of a user's function."""

import dataclasses
import difflib
import inspect
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, cast

from ..core.options import Option, Options, Record
from ..core.parsing import as_keyword, listed
from ..errors import JaxsemError, number, one_of, refuse_idle, require, require_type
from ..models import MODELS
from ..studies.options import Idle

MAX_POINTS = 100_000
# These make an axis of the result only when they have several values. `target` and `noise` always do.
OPTIONAL_AXES = ("attributes", "keep", "pairs", "prune_attribute")
AXES = (*OPTIONAL_AXES, "target", "noise")
# The prior to which each belongs, as it is when `strengths` is not given.
PRIOR_PARTS = {
    **dict.fromkeys(["strengths_mean", "strengths_sd"], "normal:0.5,0.1"),
    **dict.fromkeys(["strengths_low", "strengths_high"], "uniform:0,1"),
}
MODEL_PARAMETERS = ("asymmetry", "neutral", "coupling", "reach")
TRIAL_SCALARS = (
    *("model", "strengths", *PRIOR_PARTS, *MODEL_PARAMETERS, "zipf", "merge", "questions_sample"),
    *("epsilon", "protocol", *AXES),
)
TRAINING_SCALARS = (
    *("method", "optimizer", "learning_rate", "init_scale", "bias"),
    *("negatives", "subsample", "smoothing", "x_max", "power"),
)
SCALARS = (*TRIAL_SCALARS, "order", "solver")
# The options that take a user's function, and how many arguments a study gives it.
OWN_FUNCTIONS = {"strengths": 2, "model": 2, "perturb": 3, "measure": 1}
RESERVED = (
    *("dim", "rank", "realization", "noise_seed", "attribute", "other_attribute", "statistic", "vocabulary"),
    *("accuracy", "attribute_accuracy", "eigenvalues", "answered", "emergence", "breakdown"),
)


class Varied(Mapping[str, tuple[Hashable, ...]]):
    """The values of each varied name. Unlike a dict, it can be hashed."""

    def __init__(self, axes: Mapping[str, tuple[Hashable, ...]]) -> None:
        self._axes = dict(axes)

    def __getitem__(self, name: str) -> tuple[Hashable, ...]:
        return self._axes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._axes)

    def __len__(self) -> int:
        return len(self._axes)

    def __hash__(self) -> int:
        return hash(frozenset(self._axes.items()))

    def __repr__(self) -> str:
        return repr(self._axes)

    def _as_record(self) -> Record:
        return {name: list(values) for name, values in self._axes.items()}


def _scalar(name: str, value: object) -> Hashable:
    """A number, a truth value or a word. Text that spells a number is that number."""
    value = value.item() if getattr(value, "shape", None) == () else value  # type: ignore[attr-defined]
    if isinstance(value, str):
        try:
            value = int(value) if value.lstrip("+-").isdecimal() else float(value)
        except ValueError:
            return value
    return value if isinstance(value, int) else number(f"Each value of {name}", value)


def as_varied(name: str, value: object) -> Varied | None:
    """From a mapping, or from one or more texts such as "asymmetry=0.5,1"."""
    require_type(value, Iterable, f'a dict for {name}, such as {{"asymmetry": [0.5, 1]}}.')
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        texts = [value] if isinstance(value, str) else list(cast(Iterable[object], value))
        for text in texts:
            require("=" in str(text), f"Write {name} as NAME=V1,V2,…; got {text!r}.")
        pairs = [cast(tuple[str, str], str(text).split("=", 1)) for text in texts]
    axes = {}
    for key, values in pairs:
        axis = as_keyword(key) if as_keyword(key) in (*SCALARS, *TRAINING_SCALARS) else str(key).strip()
        require(axis not in axes, f"{name} names {axis} twice. Give all its values in one list.")
        axes[axis] = listed(axis, values, _scalar)
    return Varied(axes) if axes else None


def _parameters(function: object, given: int) -> tuple[list[str], bool]:
    """The keywords that a function takes beyond the arguments that it is given, and whether it takes any."""
    try:
        found = list(inspect.signature(cast(Callable[..., object], function)).parameters.values())
    except (TypeError, ValueError):
        return [], False
    names = [
        each.name
        for place, each in enumerate(found)
        if each.kind is each.KEYWORD_ONLY or (each.kind is each.POSITIONAL_OR_KEYWORD and place >= given)
    ]
    return names, any(each.kind is each.VAR_KEYWORD for each in found)


class Variant(NamedTuple):
    """The options `at` one value of each axis that `vary` adds."""

    at: Record
    options: "Varying"


class Varying(Options, panel="Model"):
    """Options that are checked once for each combination of the varied values.

    Subclasses extend `validate_alone` and `idle_alone`, which see one combination, for the usual hooks.

    Attributes:
        scalars: the names that can be varied.
        list_options: those of them that take several values themselves, and so need no variants.
    """

    scalars: ClassVar[tuple[str, ...]] = SCALARS
    list_options: ClassVar[tuple[str, ...]] = AXES

    vary: Option[Mapping[str, object] | Iterable[str] | str, Varied | None] = Option(
        as_varied,
        "Run the study at each of these values of an option of the model or of the method, as an axis. "
        "NAME may also be strengths_mean, strengths_sd, strengths_low or strengths_high. Repeat it for "
        "a grid.",
        in_python='A dict such as {"asymmetry": [0.5, 1]}. It may name a parameter of your own function.',
        metavar="NAME=V1,V2",
        repeats=True,
    )

    def variant(self, options: Record) -> "Varying":
        return type(self)(**options)  # type: ignore[arg-type]

    def validate_alone(self) -> None:
        super().validate()

    def idle_alone(self) -> Idle:
        return super().idle()

    def takers(self, name: str) -> list[str]:
        """The options whose function of the user's takes the parameter `name`."""
        found = {
            option: _parameters(function, given)
            for option, given in OWN_FUNCTIONS.items()
            if callable(function := vars(self).get(option))
        }
        named = [option for option, (names, _) in found.items() if name in names]
        if named or name in (*self.declared, *SCALARS):
            return named
        return [option for option, (_, takes_any) in found.items() if takes_any]

    @cached_property
    def own_parameters(self) -> dict[str, list[str]]:
        """The varied names that are no options, each with its `takers`."""
        return {name: takers for name in self.vary or () if (takers := self.takers(name))}

    @property
    def model_axes(self) -> list[str]:
        """The axes along which a model's parameters may change."""
        own = self.own_parameters
        built_in = ["attributes", "model", "strengths", *PRIOR_PARTS, *MODEL_PARAMETERS]
        return [name for name in built_in if name not in own] + [
            name for name in own if {"model", "strengths"} & set(own[name])
        ]

    @cached_property
    def variants(self) -> list[Variant]:
        if not self.vary:
            return [Variant({}, self)]
        added = {name: values for name, values in self.vary.items() if name not in self.list_options}
        shared = {name: vars(self)[name] for name in self.given - {"vary"}}
        shared |= {name: values for name, values in self.vary.items() if name in self.list_options}
        points = (dict(zip(added, values, strict=True)) for values in itertools.product(*added.values()))
        return [Variant(at, self.variant(self._changed(shared, at))) for at in points]

    def _changed(self, shared: Record, at: Record) -> Record:
        options = shared | {
            name: at[name] for name in at.keys() - PRIOR_PARTS.keys() - self.own_parameters.keys()
        }
        if parts := {name.removeprefix("strengths_"): at[name] for name in at if name in PRIOR_PARTS}:
            options["strengths"] = dataclasses.replace(vars(self)["strengths"], **parts)
        for name, takers in self.own_parameters.items():
            options |= {
                taker: partial(cast(Callable[..., object], options[taker]), **{name: at[name]})
                for taker in takers
            }
        if "model" in at:  # Each model takes its own parameter, and leaves those of the others on the axis.
            models = cast(Varied, self.vary)["model"]
            others = {MODELS[str(name)].parameter for name in models if name != at["model"]}
            options = {name: value for name, value in options.items() if name not in others}
        return options

    def axis_values(self, name: str, given: object) -> tuple[Hashable, ...]:
        """Values for the axis `name`, checked and in their standard form."""
        values = listed(name, given, _scalar)
        if takers := self.own_parameters.get(name):
            is_free = name in MODEL_PARAMETERS and callable(vars(self)["model"])
            require(
                name.isidentifier()
                and name not in RESERVED
                and (is_free or name not in (*self.declared, *SCALARS)),
                f"Your {takers[0]} function has a parameter {name}, a name that studies use. Rename it.",
            )
            has_floats = any(isinstance(value, float) for value in values)
            if any(isinstance(value, str) for value in values):
                require(
                    all(isinstance(value, str) for value in values),
                    f"The values of {name} mix words and numbers.",
                )
            return tuple(float(cast(float, value)) for value in values) if has_floats else values
        if name not in self.scalars:
            require(
                name not in self.declared,
                f"{name} cannot be varied, since all points share it. vary takes {', '.join(self.scalars)}.",
            )
            close = difflib.get_close_matches(name, self.scalars, 1)
            raise JaxsemError(
                f"Cannot vary {name!r}: it is no option, and no parameter of a function of yours. "
                + (f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(self.scalars)}.")
            )
        if name in (*AXES, *self.list_options):
            return cast(tuple[Hashable, ...], self.declared[name].parse(name, values))
        if name == "model":
            return listed(name, values, partial(one_of, choices=MODELS))
        is_number = name in ("strengths", *PRIOR_PARTS, *MODEL_PARAMETERS)
        return listed(name, values, number if is_number else self.declared[name].parse)

    def _settle_prior(self, names: Iterable[str]) -> None:
        for name in (name for name in names if name in PRIOR_PARTS):
            require("strengths" not in (self.vary or ()), f"Vary either strengths or {name}, not both.")
            self.settle(strengths=PRIOR_PARTS[name])
            usual = self.declared["strengths"].parse("strengths", PRIOR_PARTS[name])
            require(
                type(vars(self)["strengths"]) is type(usual),
                f"{name} belongs to a prior such as --strengths {PRIOR_PARTS[name]}.",
            )
            vars(self)["given"] = self.given | {"strengths"}

    def validate(self) -> None:
        if not self.vary:
            self.validate_alone()
            return
        vary = vars(self)["vary"] = Varied(
            {name: self.axis_values(name, values) for name, values in self.vary.items()}
        )
        require(
            math.prod(map(len, vary.values())) <= MAX_POINTS, f"A study has at most {MAX_POINTS:,} points."
        )
        for name in vary.keys() & self.given & set(self.list_options):
            require(
                vars(self)[name] == vary[name], f"{name} has values of its own, and others in vary. Drop one."
            )
        self._settle_prior(vary)
        variants = [variant.options for variant in self.variants]
        require(
            len({vars(each)["attributes"] for each in variants}) == 1,
            "These models differ in their usual number of attributes. Give --attributes.",
        )
        # What the variants settled holds for the whole, and what is varied has no single value.
        for name in variants[0].declared.keys() - self.given - {"vary"}:
            settled = (vars(each)[name] for each in variants)
            vars(self)[name] = next((value for value in settled if value is not None), None)
        vars(self).update(dict.fromkeys(self._replaced()))

    def _replaced(self) -> list[str]:
        return [name for name in self.vary or () if name in self.declared and name not in self.list_options]

    def idle_throughout(self) -> dict[str, str]:
        """The options that have no effect in any variant."""
        each = [dict(variant.options.idle_alone()) for variant in self.variants]
        return {name: reason for name, reason in each[0].items() if all(name in other for other in each)}

    def idle(self) -> Idle:
        yield from self.idle_throughout().items()
        yield from ((name, "beside vary, which sets it") for name in self._replaced())

    def refuse_idle_axes(self) -> None:
        for name, reason in self.idle_throughout().items():
            if name in (self.vary or ()):
                refuse_idle(f"Varying {name}", reason)
