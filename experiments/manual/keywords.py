"""The flat keywords of the commands, spelled out for editors and type checkers in the package's stub."""

import inspect
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import jaxsem
from jaxsem.cli import COMMANDS
from jaxsem.core.options import REQUIRED, Option, options_of
from jaxsem.simulation.axes import AXES

STUB = Path(jaxsem.__file__).with_suffix(".pyi")
MARK = "# The rest is written by `python -m experiments.manual.commands`.\n"
ALIASES = """_T = typing.TypeVar("_T")
_Several: typing.TypeAlias = _T | collections.abc.Iterable[_T] | str
_Path: typing.TypeAlias = str | os.PathLike[str]
"""
FUNCTIONS = sorted({*COMMANDS, "monte_carlo"} - {"report"})
CLASSES = {"Study": "jaxsem.studies.study", "AnalogyTrial": "jaxsem.simulation.trial"}
INPUTS = {
    "strengths": "object",
    "temperature": "object",
    "questions": "jaxsem.scoring.word_questions.QuestionSource",
}
INPUTS |= dict.fromkeys(["vectors", "other"], "jaxsem.vectors.word_vectors.VectorSource")
RETURNED = {
    "count": "Counts",
    "embed": "WordVectors",
    "sample": "WordVectors",
    "query": "list[tuple[str, float]]",
}
GROUPS = (
    "Ensemble",
    "ModelParameters",
    "Perturbations",
    "Scoring",
    "Study",
    "CountingOptions",
    "TargetShape",
    "TrainingOptions",
)
GROUPS += ("Reading", "VocabularyCut", "OutputOptions", "RunOptions", "ShardOptions")  # type: ignore[assignment]


def _accepted(annotation: object) -> str:
    """The type of what users may give for an option that holds values of this type."""
    origin = get_origin(annotation)
    parts = [part for part in get_args(annotation) if part is not NoneType]
    if origin is Annotated or (origin in (Union, UnionType) and len(parts) == 1):
        return _accepted(parts[0])
    if origin in (Union, UnionType):
        return _accepted(parts[0]) if get_origin(parts[0]) is tuple else "object"
    if origin is Literal:
        return f"typing.Literal{parts}".replace("'", '"')
    if origin is tuple:
        return f"_Several[{_accepted(parts[0])}]"
    names: dict[object, str] = {Path: "_Path", Callable: "collections.abc.Callable[..., object]"}
    return (names | {kind: kind.__name__ for kind in (bool, int, float, str)}).get(
        origin or annotation, "object"
    )


def _type(option: Option) -> str:
    kind = INPUTS.get(option.name) or _accepted(option.annotation)
    if option.name in AXES and option.group in GROUPS and not kind.startswith("_Several"):
        kind = f"_Several[{kind}]"
    return "object" if "object]" in kind and "Callable" not in kind or kind == "object" else f"{kind} | None"


def _typed_dict(name: str, bases: list[str], options: list[Option]) -> str:
    head = f"class _{name}({', '.join(f'_{base}' for base in bases) or 'typing.TypedDict'}, total=False):"
    return "".join([head, *(f"\n    {option.name}: {_type(option)}" for option in options)]) + " ..." * (
        not options
    )


def stub() -> str:
    groups: dict[str, dict[str, Option]] = {}
    parts = []
    for name in (*FUNCTIONS, *CLASSES):
        options = options_of(getattr(jaxsem, name)).values()
        for option in (option for option in options if option.group in GROUPS):
            groups.setdefault(option.group, {}).setdefault(option.name, option)
        held = list(dict.fromkeys(option.group for option in options if option.group in GROUPS))
        own = [option for option in options if option.group not in GROUPS and not option.is_positional]
        keywords = f"**options: typing.Unpack[_{name}_options]"
        parts.append(_typed_dict(f"{name}_options", held, own))
        if name in CLASSES:
            parts.append(
                f"class {name}({CLASSES[name]}.{name}):\n    def __init__(self, {keywords}) -> None: ..."
            )
            continue
        placed = [
            f"{o.name}: {_type(o)}" + " = ..." * (o.default is not REQUIRED)
            for o in options
            if o.is_positional
        ]
        summary = inspect.cleandoc(getattr(jaxsem, name).__doc__).partition("\n")[0]
        returned = RETURNED.get(name, "xarray.Dataset")
        parts.append(f'def {name}({", ".join([*placed, keywords])}) -> {returned}:\n    """{summary}"""')
    shared = [_typed_dict(name, [], list(options.values())) for name, options in groups.items()]
    text = (
        STUB.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n\n".join([ALIASES, *shared, *parts])
    )
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(STUB)]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True).stdout
