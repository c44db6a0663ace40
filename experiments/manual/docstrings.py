"""Shows Griffe, which reads only source, the signatures and docstrings that are built on import."""

import inspect

import griffe

import jaxsem
from jaxsem.studies import COMMANDS


def _parameters(thing: object) -> griffe.Parameters:
    return griffe.Parameters(
        *(
            griffe.Parameter(
                each.name,
                kind=griffe.ParameterKind[each.kind.name.lower()],
                default=None if each.default is each.empty else repr(each.default),
            )
            for each in inspect.signature(thing).parameters.values()  # type: ignore[arg-type]
        )
    )


class BuiltOnImport(griffe.Extension):
    """Commands take their keywords from `Options`, and Equinox modules theirs from their fields."""

    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        for name in (*COMMANDS, "Study", "L2", "SGNS", "GloVe"):
            live, read = getattr(jaxsem, name), pkg[name].final_target
            read.docstring.value = inspect.cleandoc(live.__doc__)
            if read.is_class:
                read.set_member("__init__", griffe.Function("__init__", parameters=_parameters(live)))
            else:
                read.parameters = _parameters(live)
