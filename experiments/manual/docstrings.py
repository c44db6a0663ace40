"""Shows Griffe, which reads only source, the signatures and docstrings that are built on import."""

import inspect

import griffe

import jaxsem
from jaxsem.cli import COMMANDS

FUNCTIONS = {*COMMANDS, "monte_carlo"} - {"report"}
CLASSES = (
    "Study",
    "AnalogyTrial",
    "L2",
    "SGNS",
    "Softmax",
    "QWEM",
    "GloVe",
    "UniformPrior",
    "NormalPrior",
    "FixedPrior",
)


def _parameters(thing: object) -> griffe.Parameters:
    return griffe.Parameters(
        *(
            griffe.Parameter(
                parameter.name,
                kind=griffe.ParameterKind[parameter.kind.name.lower()],
                default=None if parameter.default is parameter.empty else repr(parameter.default),
            )
            for parameter in inspect.signature(thing).parameters.values()  # type: ignore[arg-type]
        )
    )


class BuiltOnImport(griffe.Extension):
    """Commands take keywords from the dataclasses that they hold, and Equinox modules from their fields."""

    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        for name in (*FUNCTIONS, *CLASSES):
            live = getattr(jaxsem, name)
            read = pkg[f"{live.__module__}.{name}".partition(".")[2]]
            pkg.set_member(name, griffe.Alias(name, read))  # in place of the stub's
            read.docstring.value = inspect.cleandoc(live.__doc__)
            if read.is_class:
                read.set_member("__init__", griffe.Function("__init__", parameters=_parameters(live)))
            else:
                read.parameters = _parameters(live)
