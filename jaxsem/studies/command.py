"""What all commands that compute with JAX share: their checks of JAX, and their folders."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path

from ..core.options import Call, Record, Result, with_flat_options
from ..errors import refuse_idle
from ..io.output import require_writable
from ..io.upgrades import UNRECORDED
from ..montecarlo.folder import Destination, Proof, claimed
from ..montecarlo.identity import Description
from ..reports.results import writers
from ..system import hosts
from ..system.runtime import fixed_generator, require_working_jax


def command(
    function: Callable[..., Result], gather: Callable[[Record], Record] = dict
) -> Callable[..., Result]:
    """`function` with flat keywords, and with the same draws under any of JAX's settings."""
    flat = with_flat_options(function, gather)

    @wraps(flat)
    def public(*arguments: object, **keywords: object) -> Result:
        require_working_jax()
        with fixed_generator():
            return flat(*arguments, **keywords)

    return public


def describe(
    call: Call,
    found: Record,
    retired: Collection[str] = (),
    growing: Collection[str] = (),
    implied: Record | None = None,
) -> Description:
    """The study that a call makes.

    Args:
        found: what only the run knows: checksums of its inputs, and the defaults that it chose.
        retired: names that this release or an earlier one records, although they change no trial.
        growing: the options that hold the values of axes.
        implied: what earlier formats meant by recording nothing, beside `UNRECORDED`.
    """
    # The counts' checksum decides, not the paths and rules that led to them.
    ignored = {*call.idle, *retired, "counting"}
    return Description(call.name, call.record() | found, UNRECORDED | (implied or {}), ignored, growing)


@dataclass(frozen=True)
class Saving:
    """Where a result goes.

    Args:
        out: The folder to write result.nc, summary.csv and the plots to.
        force: Replace an earlier result that differs, or other files of the same names.
        progress: Show progress on stderr.
    """

    is_recorded = False

    out: Path | None = None
    force: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if self.force and self.out is None:
            refuse_idle("force", "without out")

    def check(self) -> None:
        """Fail now rather than after the counting."""
        if (out := self.out) is not None:
            hosts.on_leader(lambda: require_writable(out))

    def claim(self, study: Description, proof: Proof | None = None) -> AbstractContextManager[Destination]:
        files = {} if self.out is None else writers(study.kind, study.options)
        return claimed(self.out, self.force, study, files, proof)
