"""The grid of a study's options. `vary` makes an axis of an option, or of a function's own parameter."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, NamedTuple, cast

import jax
import numpy as np

from ..core.options import Call, Idle, Record, built, suggestion
from ..core.parsing import as_keyword, listed
from ..errors import JaxsemError, number, one_of, refuse_idle, require, require_type
from ..models import MODELS
from ..montecarlo.programs import places_of, realization_key, structure_of
from .axes import AXES, MODEL_PARAMETERS, NUMBERS, PRIOR_PARTS
from .ensemble import Ensemble, Precision, is_own, refuse_two_models
from .outline import Outline, outline_of, refuse_unused_strengths
from .sample import Perturbations

# The options that take a user's function, and how many arguments a study gives it.
OWN_FUNCTIONS = {"strengths": 2, "model": 2, "perturb": 3, "measure": 1}
RESERVED = (
    *("dim", "rank", "realization", "noise_seed", "attribute", "other_attribute", "statistic", "vocabulary"),
    *("accuracy", "attribute_accuracy", "eigenvalues", "answered", "emergence", "breakdown"),
    *("replicate", "stopped_at"),
)
CHECKED_DRAWS = 20
TWICE = "vary names an axis twice. Give all its values in one list."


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
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        texts = [value] if isinstance(value, str) else list(map(str, cast(Iterable[object], value)))
        for text in texts:
            require("=" in text, f"Write {name} as NAME=V1,V2,…; got {text!r}.")
        pairs = [text.partition("=")[::2] for text in texts]
    axes = {str(key).strip(): listed(str(key), values, _scalar) for key, values in pairs}
    require(len(axes) == len(pairs), TWICE)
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


class Setting(NamedTuple):
    """The `values` of all options `at` one place on the axes, and the model that they describe."""

    at: Record
    values: Record
    ensemble: Ensemble
    damage: Perturbations


class OptionGrid:
    """The options of a call at each combination of its varied values. Each is checked.

    Args:
        scalars: the options that can be varied.
        lists: those of them that take several values themselves.

    Attributes:
        varied: the values that `vary` names, in their standard form.
        axes: those of them that are no `lists`, and then the `lists`.
        takers: for each varied name that is no option, the options whose functions take it.
        functions: the user's own, by the options that hold them.
    """

    def __init__(self, call: Call, scalars: Sequence[str] = (), lists: Sequence[str] = ()) -> None:
        self.call, self.scalars, self.lists, self.values = call, scalars, lists, dict(call.values)
        # A bare partial is no pytree, so what a user's function holds is never traced.
        own = {name: cast(Callable[..., object], self.values.get(name)) for name in OWN_FUNCTIONS}
        self.functions = {name: partial(each) for name, each in own.items() if is_own(each)}
        given = cast(Record, call.values.get("vary") or {})
        named = {as_keyword(name) if as_keyword(name) in scalars else name: given[name] for name in given}
        require(len(named) == len(given), TWICE)
        self.takers = {name: takers for name in named if (takers := self._takers(name))}
        self.varied = {name: self.axis_values(name, values) for name, values in named.items()}
        call.values["vary"] = self.values["vary"] = self.varied or None
        refuse_two_models(call)
        for name in self.varied.keys() - self.takers.keys():
            self._make_room_for(name)
        self.axes = {name: values for name, values in self.varied.items() if name not in lists}
        self.axes |= {name: cast(tuple[object, ...], self.values[name] or (None,)) for name in lists}
        self.settings = list(map(self._setting, places_of(self.axes)))
        self.set_idle([each.ensemble.idle() | each.damage.idle() for each in self.settings])
        for each in self.settings:
            each.ensemble.check()
        require(
            self.values["attributes"] or len({each.ensemble.d for each in self.settings}) == 1,
            "These models differ in their usual number of attributes. Give --attributes.",
        )

    def _takers(self, name: str) -> list[str]:
        taken = {option: _keywords(each, OWN_FUNCTIONS[option]) for option, each in self.functions.items()}
        named = [option for option in taken if name in taken[option]]
        is_option = name in (*self.call.options, *self.scalars)
        return named if named or is_option else [option for option in taken if "**" in taken[option]]

    def axis_values(self, name: str, given: object) -> tuple[object, ...]:
        """Values for the axis `name`, checked and in their standard form."""
        values, options = listed(name, given, _scalar), self.call.options
        if takers := self.takers.get(name):
            is_unused = name in MODEL_PARAMETERS and "model" in self.functions
            require(
                is_unused or name.isidentifier() and name not in (*RESERVED, *options, *self.scalars),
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
        if name in ("model", *NUMBERS):
            return listed(name, values, number if name in NUMBERS else partial(one_of, choices=MODELS))
        return listed(name, values, lambda _, value: options[name].parse(value))

    def _make_room_for(self, name: str) -> None:
        if name in self.lists:
            is_free = self.values[name] in (self.call.options[name].default, self.varied[name])
            require(is_free, f"{name} has values of its own, and others in vary. Drop one.")
            self.values[name] = self.varied[name]
        elif name in PRIOR_PARTS:
            require("strengths" not in self.varied, f"Vary either strengths or {name}, not both.")
            parse = self.call.options["strengths"].parse
            usual = next(PRIOR_PARTS[part] for part in self.varied if part in PRIOR_PARTS)
            self.values["strengths"] = prior = parse(self.call.given.get("strengths", usual))
            fits = type(prior) is type(parse(PRIOR_PARTS[name]))
            require(fits, f"{name} belongs to a prior such as --strengths {PRIOR_PARTS[name]}.")

    def _setting(self, at: Record) -> Setting:
        values, options = dict(self.values), self.call.options
        for name in at.keys() & options.keys() - self.takers.keys():
            values[name] = at[name] if name in self.lists else options[name].parse(at[name])
        if parts := {name.removeprefix("strengths_"): at[name] for name in at if name in PRIOR_PARTS}:
            values["strengths"] = dataclasses.replace(values["strengths"], **parts)  # type: ignore[type-var]
        for option, function in self.functions.items():
            keywords = {name: at[name] for name, takers in self.takers.items() if option in takers}
            values[option] = jax.tree_util.Partial(function, **keywords)
        return Setting(at, values, built(Ensemble, values), built(Perturbations, values))

    @property
    def model_axes(self) -> list[str]:
        """The axes along which a model's parameters may change."""
        own = [name for name, takers in self.takers.items() if {"model", "strengths"} & set(takers)]
        return [name for name in ("attributes", "model", *NUMBERS) if name not in self.takers] + own

    @property
    def _replaced(self) -> list[str]:
        return [name for name in self.varied if name in self.call.options and name not in self.lists]

    def set_idle(self, each: Sequence[Idle]) -> None:
        """From what is idle in `each` setting, refuse the options that have no effect in any."""
        idle = {name: why for name, why in each[0].items() if all(name in other for other in each)}
        for name in idle.keys() & self.varied.keys() - self.takers.keys():
            refuse_idle(f"Varying {name}", idle[name])
        self.call.set_idle(idle | dict.fromkeys(self._replaced, "beside vary, which sets it"))

    def whole(self) -> Record:
        """The options, with the defaults that the settings chose. One that is varied has no single value."""
        settled = {name: value for each in self.settings for name, value in each.ensemble.settled().items()}
        values = self.values | {n: settled[n] for n in settled if n == "model" or self.values[n] is None}
        lists = {name: (values[name],) for name in AXES if not isinstance(values.get(name), tuple | None)}
        return {name: (values | lists | dict.fromkeys(self._replaced))[name] for name in self.call.options}

    def traced(self, setting: Setting, dtype: Precision) -> tuple[Ensemble, Perturbations]:
        varies_prior = bool(self.varied.keys() & {"strengths", *PRIOR_PARTS})
        ensemble = setting.ensemble.traced(dtype, varies_prior, any(self.varied.get("zipf", ())))
        return ensemble, setting.damage.traced(dtype)

    def outlines(self, dtype: Precision) -> list[Outline]:
        """For each setting. Those whose models have the same shapes share the work."""
        found, outlines, ensembles = dict[object, Outline](), [], []
        seed, count = cast(tuple[int, int], (self.values["seed"], self.values.get("realizations", 1)))
        own_axes = self.model_axes if {"model", "strengths"} & self.functions.keys() else []
        with jax.enable_x64(dtype is np.float64):
            for at, values, ensemble, damage in self.settings:
                wants_forms = values.get("solver") in ("auto", "banded")
                shapes = structure_of(ensemble.traced(dtype)), damage.keep, damage.questions_sample
                if (
                    key := (shapes, damage.prune_attribute, wants_forms, *map(at.get, own_axes))
                ) not in found:
                    keys = (realization_key(seed, number) for number in range(min(count, CHECKED_DRAWS)))
                    found[key] = outline_of(ensemble, damage, dtype, keys, wants_forms)
                    ensembles.append(ensemble)
                outlines.append(found[key])
            refuse_unused_strengths(ensembles, dtype)
        return outlines
