"""Telling which of a model's formulas still hold in a subclass.

A closed form describes the class that gave it. A subclass that redefines the model inherits the formula,
and must not be computed by it.
"""

from inspect import getattr_static

_LOG_RATIO = ("log_ratio", "log_ratio_of", "interaction")
_WORDS = ("size", "levels", "attributes")
_SUMMED = (*_LOG_RATIO, *_WORDS, "log_weights", "factors", "pmi_core", "features")
# Members that only report on a model, and what to override in order to change them.
DERIVED = {
    "ratio": "log_ratio",
    "pmi": "log_ratio",
    "joint": "log_ratio or log_weights",
    "marginals": "log_weights",
}
# Each shortcut, and the members whose meaning it relies on.
RELIES_ON = {
    "pmi_core": (*_LOG_RATIO, "features"),
    "factors": (*_LOG_RATIO, *_WORDS),
    "row_sums": _SUMMED,
    "_row_sum_formula": _SUMMED,
    "_has_orthogonal_features": (*_WORDS, "features"),
    "family_attributes": ("questions", "all_questions"),
}


def definer(model: object, name: str) -> type:
    """The class whose definition of `name` the model uses."""
    return next((base for base in type(model).__mro__ if name in vars(base)), type(model))


def redefines(model: object, since: type, *names: str) -> bool:
    return any(
        getattr_static(type(model), name, None) is not getattr_static(since, name, None) for name in names
    )


def still_holds(model: object, shortcut: str) -> bool:
    return not redefines(model, definer(model, shortcut), *RELIES_ON[shortcut])
