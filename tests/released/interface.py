"""The names, arguments and flags that the manual shows. `python -m tests.released.interface` pins them."""

import inspect
import json

import typer

import jaxsem
from jaxsem.cli import COMMANDS, app_for
from tests.released.cases import FIXTURES

PINNED = FIXTURES / "interface.json"


def _forms(default):
    """The default, and the other ways in which users may write the same value."""
    if isinstance(default, jaxsem.UniformPrior):
        return [f"uniform:{default.low:g},{default.high:g}"]
    return [default, *default] if type(default) is tuple and len(default) == 1 else [default]


def _arguments(name, function):
    promises = set()
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        promises.add(f"{name}({parameter.name})")
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            promises.add(f"{name}({parameter.name}) at {place}")
        if parameter.default is not parameter.empty:
            promises |= {f"{name}({parameter.name}) = {form!r}" for form in _forms(parameter.default)}
    return promises


def shown():
    """One line for each promise."""
    public = {name: getattr(jaxsem, name) for name in jaxsem.__all__ if name not in ("theory", "JaxsemError")}
    public |= {f"theory.{name}": getattr(jaxsem.theory, name) for name in jaxsem.theory.__all__}
    promises = {*jaxsem.__all__, *public}
    for name, value in public.items():
        promises |= _arguments(name, value)
        # A page lists what a class defines itself.
        own = {*vars(value), *inspect.get_annotations(value)} if inspect.isclass(value) else ()
        for member in own:
            if not member.startswith("_"):
                promises.add(f"{name}.{member}")
                if inspect.isroutine(method := getattr(value, member, None)):
                    promises |= _arguments(f"{name}.{member}", method)
    for name, command in typer.main.get_command(app_for(*COMMANDS)).commands.items():
        for place, parameter in enumerate(command.params):
            for flag in parameter.opts + parameter.secondary_opts:
                promises.add(
                    f"jaxsem {name} {flag if flag.startswith('-') else place} takes {parameter.nargs}"
                )
    return promises


if __name__ == "__main__":
    PINNED.write_text(json.dumps(sorted(shown()), indent=0) + "\n")
