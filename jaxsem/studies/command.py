"""What all commands share: their flat keywords, their check of JAX, and where a result goes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path

from ..core.options import Record, Result
from ..errors import refuse_unused
from ..io.output import require_writable
from ..system import hosts
from ..system.runtime import fixed_generator, require_working_jax
from .call import with_flat_options
from .folder import Destination, claimed
from .study_key import StudyKey


def command(
    function: Callable[..., Result], gather: Callable[[Record], Record] = dict
) -> Callable[..., Result]:
    """Return `function` with flat keywords, and with the same draws under any of JAX's settings."""
    flat = with_flat_options(function, gather)

    @wraps(flat)
    def public(*arguments: object, **keywords: object) -> Result:
        require_working_jax()
        with fixed_generator():
            return flat(*arguments, **keywords)

    return public


@dataclass(frozen=True)
class OutputOptions:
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
            refuse_unused("force", "without out")

    def check(self) -> None:
        """Fail now rather than after the counting."""
        if (out := self.out) is not None:
            hosts.on_leader(lambda: require_writable(out))

    def claim(self, study: StudyKey) -> AbstractContextManager[Destination]:
        return claimed(self.out, self.force, study)
