"""The grid of a study's options. `vary` makes an axis of an option, or of a function's own parameter."""

import dataclasses
import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, cast

import jax
import numpy as np

from ..core.options import Call, Idle, Record, as_record, built, suggestion
from ..core.parsing import as_keyword, listed
from ..errors import JaxsemError, number, one_of, refuse_idle, require, require_type
from ..models import MODELS
from ..models.priors import NormalPrior, UniformPrior
from ..montecarlo.programs import MAX_POINTS, realization_key, structure_of
from .ensemble import Ensemble, Precision, is_own, refuse_two_models
from .outline import Outline, outline_of
from .own_code import refuse_unused_strengths
from .sample import Perturbations

# These make an axis of a sweep only when they have several values. `target` and `noise` always do.
OPTIONAL_AXES = ("attributes", "keep", "pairs", "prune_attribute")
AXES = (*OPTIONAL_AXES, "target", "noise")
# The prior to which each belongs, as it is when `strengths` is not given.
PRIOR_PARTS = {
    **dict.fromkeys(["strengths_mean", "strengths_sd"], "normal:0.5,0.1"),
    **dict.fromkeys(["strengths_low", "strengths_high"], "uniform:0,1"),
}
MODEL_PARAMETERS = (*(kind.parameter for kind in MODELS.values()), "reach")
NUMBERS = ("strengths", *PRIOR_PARTS, *MODEL_PARAMETERS)
TRIAL_SCALARS = ("model", *NUMBERS, "zipf", "merge", "questions_sample", "epsilon", "protocol", *AXES)
# The options that take a user's function, and how many arguments a study gives it.
OWN_FUNCTIONS = {"strengths": 2, "model": 2, "perturb": 3, "measure": 1}
RESERVED = (
    *("dim", "rank", "realization", "noise_seed", "attribute", "other_attribute", "statistic", "vocabulary"),
    *("accuracy", "attribute_accuracy", "eigenvalues", "answered", "emergence", "breakdown"),
)
CHECKED_DRAWS = 20


def _scalar(name: str, value: object) -> object:
    """A number, a truth value or a word. Text that spells a number is that number."""
    value = value.item() if getattr(value, "shape", None) == () else value  # type: ignore[attr-defined]
    if isinstance(value, str):
        try:
            value = int(value) if value.lstrip("+-").isdecimal() else float(value)
        except ValueError:
            return value
    return value if isinstance(value, int) else number(f"Each value of {name}", value)


def as_varied(name: str, value: object) -> dict[str, tuple[object, ...]] | None:
    """From a mapping, or from one or more texts such as "asymmetry=0.5,1"."""
    require_type(value, Iterable, f'a dict for {name}, such as {{"asymmetry": [0.5, 1]}}.')
    items = value.items() if isinstance(value, Mapping) else [value] if isinstance(value, str) else value
    axes = {}
    for item in cast(Iterable[object], items):
        require(
            isinstance(value, Mapping) or "=" in str(item), f"Write {name} as NAME=V1,V2,…; got {item!r}."
        )
        key, values = item if isinstance(item, tuple) else str(item).split("=", 1)
        require(str(key).strip() not in axes, f"{name} names {key} twice. Give all its values in one list.")
        axes[str(key).strip()] = listed(str(key), values, _scalar)
    return axes or None


Vary = Annotated[
    dict[str, tuple[object, ...]] | None,
    as_varied,
    "Run the study at each of these values of an option of the model or of the method, as an axis. Write "
    "NAME=V1,V2, and repeat it for a grid. NAME may also be strengths_mean, strengths_sd, strengths_low or "
    'strengths_high. In Python, it is a dict such as {"asymmetry": [0.5, 1]}, which may name a parameter of '
    "your own function.",
]


def _keywords(function: Callable[..., object], given: int) -> list[str]:
    """The keywords that a function takes beyond the arguments that it is given. ** stands for any."""
    try:
        found = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []
    return [
        "**" if each.kind is each.VAR_KEYWORD else each.name
        for place, each in enumerate(found)
        if each.kind >= each.KEYWORD_ONLY or (each.kind is each.POSITIONAL_OR_KEYWORD and place >= given)
    ]


class OptionGrid:
    """The options of a call at each combination of its varied values.

    Args:
        scalars: the options that can be varied.
        lists: those of them that take several values themselves.

    Attributes:
        varied: the values that `vary` names, in their standard form.
        axes: those of them that are no `lists`, and then the `lists`.
        takers: for each varied name that is no option, the options whose functions take it.
        points: the place of each point on the axes, and the values of all options there.
    """

    def __init__(self, call: Call, scalars: Sequence[str], lists: Sequence[str] = ()) -> None:
        self.call, self.scalars, self.lists, self.values = call, scalars, lists, dict(call.values)
        given = cast(Record, call.values.get("vary") or {})
        named = {as_keyword(name) if as_keyword(name) in scalars else name: given[name] for name in given}
        require(len(named) == len(given), "vary names an option twice. Give all its values in one list.")
        self.takers = {name: takers for name in named if (takers := self._takers(name))}
        self.varied = {name: self.axis_values(name, values) for name, values in named.items()}
        call.values["vary"] = self.varied or None
        refuse_two_models(call)
        for name in self.varied.keys() - self.takers.keys():
            self._make_room_for(name)
        self.axes = {name: values for name, values in self.varied.items() if name not in lists}
        self.axes |= {name: cast(tuple[object, ...], self.values[name] or (None,)) for name in lists}
        require(
            math.prod(map(len, self.axes.values())) <= MAX_POINTS,
            f"A study has at most {MAX_POINTS:,} points.",
        )
        # A bare partial is no pytree, so what a user's function holds is never traced.
        self._functions = {
            name: partial(each) for name in OWN_FUNCTIONS if is_own(each := self.values.get(name))
        }  # type: ignore[arg-type]
        places = (
            dict(zip(self.axes, values, strict=True)) for values in itertools.product(*self.axes.values())
        )
        self.points = [(at, self._options_at(at)) for at in places]

    def _takers(self, name: str) -> list[str]:
        functions = {option: self.values.get(option) for option in OWN_FUNCTIONS}
        taken = {
            option: _keywords(each, OWN_FUNCTIONS[option])
            for option, each in functions.items()
            if callable(each)
        }
        named = [option for option in taken if name in taken[option]]
        is_option = name in (*self.call.options, *self.scalars)
        return named if named or is_option else [option for option in taken if "**" in taken[option]]

    def axis_values(self, name: str, given: object) -> tuple[object, ...]:
        """Values for the axis `name`, checked and in their standard form."""
        values, options = listed(name, given, _scalar), self.call.options
        if takers := self.takers.get(name):
            is_free = name in MODEL_PARAMETERS and callable(self.values["model"])
            require(
                name.isidentifier()
                and name not in RESERVED
                and (is_free or name not in (*options, *self.scalars)),
                f"Your {takers[0]} function has a parameter {name}, a name that studies use. Rename it.",
            )
            kinds = set(map(type, values))
            require(str not in kinds or kinds == {str}, f"The values of {name} mix words and numbers.")
            return listed(name, values, lambda _, value: float(value)) if float in kinds else values  # type: ignore[arg-type]
        if name not in self.scalars:
            cause = "all points share it" if name in options else "it is no option, and no parameter of yours"
            raise JaxsemError(f"{name} cannot be varied, since {cause}. {suggestion(name, self.scalars)}")
        if name in self.lists:
            return cast(tuple[object, ...], options[name].parse(values))
        if name == "model":
            return listed(name, values, partial(one_of, choices=MODELS))
        return listed(
            name, values, number if name in NUMBERS else lambda _, value: options[name].parse(value)
        )

    def _make_room_for(self, name: str) -> None:
        if name in self.lists:
            require(
                name not in self.call.given or self.values[name] == self.varied[name],
                f"{name} has values of its own, and others in vary. Drop one.",
            )
            self.values[name] = self.varied[name]
        elif name in PRIOR_PARTS:
            require("strengths" not in self.varied, f"Vary either strengths or {name}, not both.")
            usual = next(PRIOR_PARTS[part] for part in self.varied if part in PRIOR_PARTS)
            self.values["strengths"] = self.call.options["strengths"].parse(
                self.call.given.get("strengths", usual)
            )
            require(
                type(self.values["strengths"])
                is (NormalPrior if "normal" in PRIOR_PARTS[name] else UniformPrior),
                f"{name} belongs to a prior such as --strengths {PRIOR_PARTS[name]}.",
            )

    def _options_at(self, at: Record) -> Record:
        values, options = dict(self.values), self.call.options
        for name in at.keys() & options.keys() - self.takers.keys():
            values[name] = at[name] if name in self.lists else options[name].parse(at[name])
        if parts := {name.removeprefix("strengths_"): at[name] for name in at if name in PRIOR_PARTS}:
            values["strengths"] = dataclasses.replace(values["strengths"], **parts)  # type: ignore[type-var]
        for option, function in self._functions.items():
            keywords = {name: at[name] for name, takers in self.takers.items() if option in takers}
            values[option] = jax.tree_util.Partial(function, **keywords)
        return values

    @property
    def model_axes(self) -> list[str]:
        """The axes along which a model's parameters may change."""
        own = [name for name, takers in self.takers.items() if {"model", "strengths"} & set(takers)]
        return [name for name in ("attributes", "model", *NUMBERS) if name not in self.takers] + own

    @property
    def varies_prior(self) -> bool:
        return bool(self.varied.keys() & {"strengths", *PRIOR_PARTS})

    def settle(self, ensembles: Sequence[Ensemble]) -> Record:
        """The options of the whole, with what its points settle. One that is varied has no single value."""
        settled = {name: value for each in ensembles for name, value in each.settled().items()}
        if not self.values["attributes"]:
            require(
                len({each.d for each in ensembles}) <= 1,
                "These models differ in their usual number of attributes. Give --attributes.",
            )
        whole = {name: self.values[name] for name in self.call.options} | {"vary": self.varied or None}
        whole |= {name: value for name, value in settled.items() if name == "model" or whole[name] is None}
        for name in (name for name in AXES if name in whole):  # A result records these as lists.
            whole[name] = whole[name] if whole[name] is None or type(whole[name]) is tuple else (whole[name],)
        return whole | dict.fromkeys(self._replaced)

    @property
    def _replaced(self) -> list[str]:
        return [name for name in self.varied if name in self.call.options and name not in self.lists]

    def checked_ensembles(self) -> list[Ensemble]:
        """That of each point. Refuses the parameters of models that no point has."""
        ensembles = [built(Ensemble, values) for _, values in self.points]
        self.set_idle([each.idle() for each in ensembles])
        for each in ensembles:
            each.check()
        return ensembles

    def set_idle(self, at_each_point: Sequence[Idle]) -> None:
        """Refuse the options that have no effect at any point."""
        idle = {
            name: why for name, why in at_each_point[0].items() if all(name in each for each in at_each_point)
        }
        for name in idle.keys() & self.varied.keys() - self.takers.keys():
            refuse_idle(f"Varying {name}", idle[name])
        self.call.set_idle(idle | dict.fromkeys(self._replaced, "beside vary, which sets it"))

    def record(self, whole: Record) -> Record:
        """From the options that `settle` gave."""
        return {
            name: None if name in self.call.idle else as_record(whole[name]) for name in self.call.record()
        }

    def outlines(self, dtype: Precision) -> list[Outline]:
        """For each point. Points whose models have the same shapes share the work."""
        found, outlines, ensembles = dict[object, Outline](), [], []
        seed, realizations = cast(tuple[int, int], (self.values["seed"], self.values.get("realizations", 1)))
        has_own_draws = {"model", "strengths"} & self._functions.keys()
        for at, values in self.points:
            ensemble, damage = built(Ensemble, values), built(Perturbations, values)
            wants_forms = values.get("solver") in ("auto", "banded")
            shapes = structure_of(ensemble.traced(dtype)), damage.keep, damage.questions_sample
            drawn = tuple(at.get(axis) for axis in self.model_axes if has_own_draws)
            if (key := (shapes, damage.prune_attribute, wants_forms, drawn)) not in found:
                keys = (realization_key(seed, number) for number in range(min(realizations, CHECKED_DRAWS)))
                with jax.enable_x64(dtype is np.float64):
                    found[key] = outline_of(ensemble, damage, dtype, keys, wants_forms)
                ensembles.append(ensemble)
            outlines.append(found[key])
        with jax.enable_x64(dtype is np.float64):
            refuse_unused_strengths(ensembles, dtype)
        return outlines
