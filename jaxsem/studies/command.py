"""What a command is made of. Only its options are imported before it runs, so that `--help` is quick."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import ParamSpec, TypeVar, cast

from ..core.options import Options
from ..errors import refuse_idle
from ..system.runtime import fixed_generator, require_working_jax

Keywords = ParamSpec("Keywords")
Chosen = TypeVar("Chosen", bound=Options)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Command:
    """The folder `package`, which has these modules:

    - `run`, with a function of the folder's name, under the decorator `takes`;
    - `view`, with `tables(result, options)`, `tidy(result)` if it saves a folder, and `as_json(result)` if
      it `has_json`;
    - `plots`, if it saves a folder, with `FIGURES`, a function (result, canvas) for each name, and
      `saved(options)` if only some of them apply to each result. `figures(result)` may stand for `FIGURES`.

    Attributes:
        summary: for `--help`, with an example.
        kinds: the kinds of dataset that it returns, beside that of its own name.
        uses_jax: False if it can run without even importing JAX.
        uses_devices: whether to say which devices will run.
        shards: whether, with given options, it wants a CPU device for each core.
        is_distributed: whether it takes the flags of a multi-host job.
        has_layout: whether its grids are laid out in panels. `tables` and each of `FIGURES` then also take a
            `Layout`.
        keeps_programs: whether the command line keeps what it compiles for later runs.
    """

    package: str
    options: type[Options]
    summary: str
    kinds: tuple[str, ...] = ()
    uses_jax: bool = True
    uses_devices: bool = True
    shards: Callable[[Options], bool] = lambda options: False
    is_distributed: bool = False
    has_json: bool = False
    has_layout: bool = False
    keeps_programs: bool = True

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    def part(self, module: str) -> ModuleType:
        return import_module(f"{self.package}.{module}")

    @property
    def has_plots(self) -> bool:
        return find_spec(f"{self.package}.plots") is not None

    def run(self, options: Options) -> object:
        for name, reason in options.idle():
            # Giving an option its default value is the same as leaving it out.
            if name in options.given and vars(options)[name] != options.declared[name].parsed(name, None):
                refuse_idle(name, reason)
        with fixed_generator() if self.uses_jax else nullcontext():
            return inspect.unwrap(getattr(self.part("run"), self.name))(options)


def takes(
    kind: Callable[Keywords, Chosen],
) -> Callable[[Callable[[Chosen], Result]], Callable[Keywords, Result]]:
    """Turn a function of one `Options` into a function of its keywords, for callers and for type checkers."""

    def decorate(run: Callable[[Chosen], Result]) -> Callable[Keywords, Result]:
        @wraps(run, assigned=("__module__", "__name__", "__qualname__"))
        def public(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            command = import_module(run.__module__.removesuffix(".run")).COMMAND
            if command.uses_jax:
                require_working_jax()
            return command.run(kind(*arguments, **keywords))

        declaration = cast(type[Options], kind)
        returned = inspect.signature(run).return_annotation
        vars(public)["__signature__"] = declaration.signature().replace(return_annotation=returned)
        public.__doc__ = declaration.documented(run.__doc__)
        return public

    return decorate
