"""What every command does before and after its work."""

import sys
from pathlib import Path
from typing import Any

from ..files.text import printable


def say(message: Any) -> None:
    print(printable(message), file=sys.stderr)


def given(arguments: dict[str, Any], *without: str) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None and name not in without}


def join_job(options: dict[str, Any]) -> None:
    """Take the flags of a multi-host job out of `options`, and join it if they ask for one."""
    from ..system import hosts

    job = [options.pop(name, None) for name in ("coordinator", "processes", "process_id")]
    if options.pop("distributed", False) or any(value is not None for value in job):
        hosts.join(*job)


def announce_devices(shard: bool = False) -> None:
    """A plain install falls back to the CPU quietly, so say what will run."""
    from ..engine.devices import describe_devices, use_all_cores

    if shard:
        use_all_cores()
    say(f"Devices: {describe_devices()}")


def conclude(result: Any, out: Path | None) -> None:
    from ..studies.reports import report

    report(result)
    if out is not None and result.data_vars:
        say(f"Wrote result.nc, summary.csv and plots to {out}")
