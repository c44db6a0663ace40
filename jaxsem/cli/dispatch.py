"""Runs one command with its flags, and prints its result."""

import json
from contextlib import nullcontext
from typing import TYPE_CHECKING, TypeGuard

import jaxsem

from ..core.options import Record, built, options_of
from ..errors import require
from ..studies.call import Call
from .console import say
from .flags import Invocation, default_out, function_of

if TYPE_CHECKING:
    from xarray import Dataset

# These say which devices will run, since a plain install falls back to the CPU quietly.
ON_DEVICES = ("sweep", "analyze", "embed", "cspmi", "compare", "bench")
KEEPING_NO_PROGRAMS = ("merge", "report", "count", "bench")


def _is_dataset(result: object) -> TypeGuard["Dataset"]:
    """Tell a study's dataset by its attributes, so that other commands need not import xarray."""
    return bool(getattr(result, "attrs", None))


def run(name: str, flags: Record) -> None:
    """Run the command of this name. In a multi-host job, only the first process prints."""
    from ..system import hosts
    from ..system.runtime import compiling_with_cache

    function = function_of(name)
    wants_json = bool(flags.pop("json", False))
    if name == "sweep":
        from ..studies.study import with_stored_options

        flags = with_stored_options(flags)
    job = Call(Invocation, {option: flags.pop(option, None) for option in options_of(Invocation)})
    defaults: Record = {"progress": True, "out": None if flags.get("check") else default_out(name)}
    given = {option: defaults[option] for option in defaults.keys() & options_of(function)} | flags
    call = Call(function, given)
    built(Invocation, job.values).join()
    if name in ON_DEVICES:
        _start_devices(name, flags)
    with nullcontext() if name in KEEPING_NO_PROGRAMS else compiling_with_cache():
        result = function(**given)
    if hosts.rank() == 0:
        _print_result(name, result, call, wants_json)


def _start_devices(name: str, flags: Record) -> None:
    """Start JAX, with all cores if the command runs trials of a model, and say which devices it has."""
    from ..montecarlo.devices import use_all_cores
    from ..system.machine import describe_devices
    from ..system.runtime import require_working_jax

    require_working_jax()
    if name == "sweep" or flags.get("check") or (name == "compare" and "source" not in flags):
        use_all_cores()
    say(f"Devices: {describe_devices()}")


def _print_result(name: str, result: object, call: Call, wants_json: bool) -> None:
    """Print the result and where it was saved. Raise if it records a failure."""
    out = call.values.get("out")
    stored = result.attrs if _is_dataset(result) else {}
    if name == "report":
        out = result
    elif _is_dataset(result) and wants_json:
        from ..reports.results import as_json

        print(json.dumps(as_json(result), indent=2))
    elif _is_dataset(result):
        jaxsem.report(result)
    else:
        from .plain import PRINTERS

        PRINTERS[name](result, call.values)
    if out and not call.values.get("dry_run"):
        say(f"Wrote {'result.nc, summary.csv and plots to ' if stored else ''}{out}")
    require("failure" not in stored, stored.get("failure", ""))
