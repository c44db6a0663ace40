"""Running a command from its flags, and printing its result."""

import inspect
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, cast

import jaxsem

from ..core.options import Option, Record
from ..errors import require
from ..studies.command import Command
from ..system.runtime import require_working_jax
from .console import say
from .flags import JobOptions, JsonOptions, parameter

if TYPE_CHECKING:
    from xarray import Dataset


def flags_of(command: Command) -> dict[str, Option[object, object]]:
    """The options that the command line takes, with its positional arguments first."""
    declared = {name: command.options.declared[name] for name in command.options.signature().parameters}
    declared |= JobOptions.declared if command.is_distributed else {}
    declared |= JsonOptions.declared if command.has_json else {}
    return {name: option for name, option in declared.items() if option.flag}


def as_function(command: Command) -> Callable[..., None]:
    """A function with the signature from which Typer makes the command."""

    def function(**flags: object) -> None:
        try:
            run(command, {name: value for name, value in flags.items() if value not in (None, [])})
        except KeyboardInterrupt as interrupt:
            say(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
            sys.stdout.flush()
            # A compiled call may still be running. Python's own exit would wait for it, or crash under it.
            os._exit(128 + signal.SIGINT)

    parameters = [parameter(command.name, name, option) for name, option in flags_of(command).items()]
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def run(command: Command, flags: Record) -> None:
    from ..reports.tables import show_plain
    from ..system import hosts
    from ..system.runtime import compiling_with_cache

    wants_json, declared = flags.pop("json", False), command.options.declared
    defaults: Record = {"progress": True} if "progress" in declared else {}
    defaults |= {
        name: each.flag_default.format(command=command.name)
        for name, each in declared.items()
        if each.flag_default
    }
    given = defaults | command.options.gathered(flags)
    job = JobOptions(**{name: given.pop(name, None) for name in JobOptions.declared})  # type: ignore[arg-type]
    if job.distributed or job.given - {"distributed"}:
        hosts.join(job.coordinator, job.processes, job.process_id)
    if command.uses_jax:
        require_working_jax()
    options = command.options(**given)
    if command.uses_devices:
        from ..montecarlo.devices import use_all_cores
        from ..system.machine import describe_devices

        if command.shards(options):
            use_all_cores()
        # A plain install falls back to the CPU quietly, so say what will run.
        say(f"Devices: {describe_devices()}")

    with compiling_with_cache() if command.keeps_programs else nullcontext():
        result = command.run(options)
    if hosts.rank():
        return
    if isinstance(result, str):  # The command has printed, and gives the name of its file.
        return say(f"Wrote {result}")
    stored = getattr(result, "attrs", {})
    if wants_json:
        from ..reports.results import as_json

        print(json.dumps(as_json(cast("Dataset", result)), indent=2))
    elif stored:
        jaxsem.report(cast("Dataset", result))
    else:
        show_plain(command.name, result, options.record())
    if "out" in given and stored.get("kind") not in command.kinds:
        say(f"Wrote {'result.nc, summary.csv and plots to ' if stored else ''}{given['out']}")
    require("failure" not in stored, stored.get("failure", ""))
