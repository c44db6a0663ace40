"""Defines the options that say where a command's result goes."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ..errors import refuse_unused
from ..io.output import require_writable
from ..system import hosts
from .folder import Destination, claimed
from .study_key import StudyKey


@dataclass(frozen=True)
class OutputOptions:
    """Says where a result goes.

    Args:
        out: The folder for result.nc, summary.csv and the plots.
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
