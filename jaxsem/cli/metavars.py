"""This module names the kind of value that a flag takes, or lists its choices, from its annotation."""

import os
import textwrap
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from ..core.options import Option

TYPE_NAMES: dict[object, str] = {
    int: "INTEGER",
    float: "NUMBER",
    str: "TEXT",
    Path: "PATH",
    os.PathLike: "PATH",
}
# For these, the annotation says less than a user needs to know.
METAVARS = {
    "source": "INPUT",
    "study": "STUDY.toml",
    "other": "VECTORS",
    "folders": "DIR",
    "folder": "DIR",
    "vary": "NAME=V1,V2",
    "shard": "I/N",
    "part": "I/N",
    "words": "A B X Y",
    "similarity": "FILE",
    "similarity_columns": "A,B,SCORE",
    "zipf": "A",
    "strengths": "PRIOR|NUMBER,...",
    "factors": "SHAPE,...",
    "vocab": "INTEGER|PATH",
    "questions": "NAME|PATH",
    "concept": "NAME|PATH",
    "coordinator": "HOST:PORT",
    **dict.fromkeys(["model", "plot", "value", "encoding", "text_field", "tensor", "other_tensor"], "NAME"),
    **dict.fromkeys(["row", "col", "hue", "x", "y"], "AXIS"),
}
# In --help, a longer list of choices would squeeze the explanations beside it.
HELP_WIDTH = 18


def is_switch(option: Option) -> bool:
    """Return whether the option is a flag that takes no value."""
    return bool in (option.annotation, *get_args(option.annotation))


def _alternatives(annotation: object) -> list[str]:
    """Return the choices and kinds of value in an annotation, without those that only Python can give."""
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if origin is Annotated:
        parser_keywords = getattr(parts[1], "keywords", {})
        return list(parser_keywords.get("choices", ())) or _alternatives(parts[0])
    if origin is Literal:
        return list(parts)
    if origin in (Union, UnionType):
        names = [name for part in parts for name in _alternatives(part)]
        # Beside a path, str is only another way to write one.
        return [name for name in names if name != "TEXT" or "PATH" not in names]
    if origin is tuple:
        names = _alternatives(parts[0])
        item = names[0] if len(names) == 1 else f"[{'|'.join(names)}]"
        return [f"{item},..."]
    name = TYPE_NAMES.get(origin or annotation)
    return [name] if name else []


def metavar(option: Option) -> str:
    """Return what stands for the value of a flag, such as INTEGER, NUMBER,... or value|magnitude."""
    return METAVARS.get(option.name) or "|".join(_alternatives(option.annotation))


def wrapped_metavar(option: Option) -> str:
    """Return the metavar in short lines, which break only between choices."""
    spaced = metavar(option).replace("|", "| ")
    return textwrap.fill(spaced, HELP_WIDTH, break_long_words=False).replace("| ", "|")
