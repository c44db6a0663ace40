"""A folder for each command, with its options, its run, its view and its plots."""

from ..core.registry import Registry
from .command import Command

COMMANDS: Registry[Command] = Registry(
    __name__,
    "COMMAND",
    [
        "sweep",
        "merge",
        "report",
        "count",
        "analyze",
        "embed",
        "evaluate",
        "query",
        "align",
        "attributes",
        "cspmi",
        "compare",
        "bench",
    ],
)
