"""Defines the options of a sweep, and the trial that they give at each point."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Literal

from ..core.choices import Target
from ..core.options import Record, as_record, built, options_of, show_options
from ..core.parsing import Count, Fraction, NotNegative, Positive, Seed, as_keyword
from ..errors import JaxsemError, refuse_type, require
from ..models.priors import NormalPrior, UniformPrior
from ..montecarlo.grid import Coordinates, combinations
from ..simulation.axes import AXES, TRIAL_SCALARS
from ..simulation.ensemble import Ensemble, attribute_count, is_user_code
from ..simulation.sample import Perturbations, Pruned, pair_count, pruned_attribute
from ..simulation.sobol import MOST_ATTRIBUTES
from ..simulation.solving import Scoring
from ..simulation.trial import AnalogyTrial, Measure, assembled
from .axes import Design, Vary, as_varied, check_models, design_of, refuse_unused_options, settled_options
from .call import Call
from .run import MOST_REALIZATIONS, SummaryOnly
from .study_file import read_study_file

SCALARS = (*TRIAL_SCALARS, "order", "solver")
NoiseSeeds = Annotated[Count, "How many times to draw noise, kept words and pairs per realization."]


@show_options
@dataclass(frozen=True, init=False, eq=False, repr=False)
class Study:
    """Holds the options of a sweep, checked and frozen. `sweep` and `rebuild_trial` take it.

    Where several values are allowed, give a list, or text such as "0,0.1,1" or "1..64". Several values of
    `target`, `noise`, `attributes`, `keep`, `pairs` or `prune_attribute` make an axis of the result, and
    `vary` makes an axis of another option of the model or of the scoring.

    Args:
        realizations: How many times to draw the model's parameters. With --until-error, it is the most per
            point. Default: 50, or 1,000,000 with --until-error.
        until_error: Add trials until every mean accuracy's standard error is at most this.
        sampler: plain draws the strengths independently. sobol spreads them evenly, for the same means with a
            smaller error. Default: sobol with --until-error, if the prior is uniform or normal, else plain.
        float64: Compute in double precision. Default: where little or no noise requires it.
        emergence_level: Analogies emerge at the first K that reaches this share of the peak accuracy.
        breakdown_level: Analogies break down at the first K past the peak that falls below this share of it.

    Examples:
        >>> import jaxsem
        >>> study = jaxsem.Study(attributes=4, noise="0,0.5", dims="2..4")
        >>> study.noise, study.dims
        ((0.0, 0.5), (2, 3, 4))
    """

    _trial: AnalogyTrial  # It has all options of the trial, and takes several values of the next six.
    attributes: tuple[Annotated[int, attribute_count], ...] | None = None
    keep: tuple[Fraction, ...] = (1.0,)
    pairs: tuple[Annotated[float, pair_count], ...] | None = None
    prune_attribute: tuple[Annotated[Pruned, pruned_attribute], ...] | None = None
    target: tuple[Target, ...] = ("ratio", "pmi")
    noise: tuple[NotNegative, ...] = (0.0, 0.1, 1.0)
    vary: Vary = None
    realizations: Count = 50
    until_error: Positive | None = None
    sampler: Literal["plain", "sobol"] | None = None
    noise_seeds: NoiseSeeds = 1
    seed: Seed = 0
    float64: bool | None = None
    summary_only: SummaryOnly = False
    measure: Measure | None = None
    emergence_level: Fraction = 0.9
    breakdown_level: Fraction = 0.5

    _call: Call = field(init=False)
    _design: Design = field(init=False)
    _trials: list[AnalogyTrial] = field(init=False)

    def __init__(self, **options: object) -> None:
        call = Call(Study, options)
        design = design_of(call, SCALARS, AXES)
        trials = [trial_at(design, at) for at in combinations(design.grid)]
        ensembles = [trial.ensemble for trial in trials]
        refuse_unused_options(
            call,
            design,
            [trial.ensemble.unused_options() | trial.perturbations.unused_options() for trial in trials],
        )
        check_models(call, design, ensembles)
        for trial in trials:
            trial.scoring.check(trial.ensemble, trial.perturbations)

        settled = settled_options(call, design, ensembles)
        settled["sampler"] = _sampler(settled["sampler"], bool(settled["until_error"]), ensembles)
        if settled["until_error"] and "realizations" not in call.given:
            settled["realizations"] = MOST_REALIZATIONS
        vars(self).update(settled)
        # A point is named by its number of attributes, also where that is the default.
        grid = {**design.grid, "attributes": self.attributes or ()}
        vars(self).update(_call=call, _design=design._replace(grid=grid), _trials=trials)

    def _options(self) -> Record:
        return {name: vars(self)[name] for name in options_of(Study)}

    @property
    def own_code(self) -> tuple[str, ...]:
        """Return the options that hold a user's function or module."""
        return tuple(name for name, value in self._options().items() if is_user_code(value))

    def to_dict(self) -> Record:
        """Return the options as JSON can hold them. A user's function is its name in angle brackets."""
        return {name: as_record(value) for name, value in self._options().items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Study) and self._options() == other._options()

    def __hash__(self) -> int:
        return hash((self.noise, self.realizations, self.seed))

    def __repr__(self) -> str:
        return f"Study({', '.join(f'{name}={value!r}' for name, value in self._options().items())})"

    def __reduce__(self) -> tuple[Callable[[], "Study"], tuple[()]]:
        return partial(Study, **options_in(self)), ()


def trial_at(design: Design, at: Coordinates) -> AnalogyTrial:
    """Return the trial at one point of a sweep."""
    options = design.options_at(at)
    measure = options["measure"]
    return assembled(
        built(Ensemble, options),
        built(Perturbations, options),
        built(Scoring, options),
        measure if callable(measure) else None,
    )


def _sampler(given: object, has_error: bool, ensembles: list[Ensemble]) -> object:
    suits_sobol = all(
        type(ensemble.strengths) in (UniformPrior, NormalPrior) and ensemble.d <= MOST_ATTRIBUTES
        for ensemble in ensembles
    )
    require(
        suits_sobol or given != "sobol",
        f"sobol needs a uniform or normal prior on up to {MOST_ATTRIBUTES} attributes. Use plain.",
    )
    return given or ("sobol" if has_error and suits_sobol else "plain")


def options_in(study: object) -> Record:
    """Return the options that were given to a `Study`, or that a dict or a study file holds."""
    if isinstance(study, Study):
        return {name: study._call.values[name] for name in study._call.given}
    if study is None or isinstance(study, Mapping):
        return dict(study or {})
    if isinstance(study, str | os.PathLike):
        return read_study_file(study)
    refuse_type(study, "a Study or a TOML file. For a model, pass model=lambda key, strengths: your_model.")


def with_stored_options(given: Record) -> Record:
    """Return the given options, and those of the `study` among them where no others are given."""
    changes = {name: value for name, value in given.items() if name != "study"}
    stored = options_in(given.get("study"))
    if stored.get("vary") and changes.get("vary"):
        axes = {**(as_varied("vary", stored["vary"]) or {}), **(as_varied("vary", changes["vary"]) or {})}
        changes["vary"] = {
            as_keyword(name) if as_keyword(name) in SCALARS else name: axes[name] for name in axes
        }
    return stored | changes


def recorded_study(options: Record, functions: Record) -> Study:
    """Return the study that has these recorded options, and these functions where it records only names."""
    named = {name for name, value in options.items() if str(value).startswith("<")}
    for name in sorted(named - functions.keys()):
        raise JaxsemError(f"The study used your own {name}. Pass it as {name}=.")
    for name in sorted(functions.keys() - named):
        raise JaxsemError(f"The study used no {name} function, so that would be another trial. Drop {name}=.")
    return Study(**{name: value for name, value in options.items() if name != "shard"} | functions)
