"""Names the files that hold a study's plots."""

import itertools
import unicodedata
from collections.abc import Sequence

REPORT_PICTURE = "report.png"
# Windows takes these for devices, whatever their suffix.
DEVICES = (
    "con",
    "prn",
    "aux",
    "nul",
    *(f"{port}{number}" for port in ("com", "lpt") for number in range(10)),
)
# A file's name can have 255 bytes, and needs room for a number and for the marks of an unfinished file.
MOST_BYTES = 180


def _folded(file: str) -> str:
    """Return what is left of a name on a file system that ignores letter case and Unicode's spellings."""
    return unicodedata.normalize("NFKD", file).casefold()


def plot_files(plots: Sequence[str]) -> dict[str, str]:
    """Return a file for each plot. It is `NAME.png`, or `NAME-2.png` and so on where that would collide."""
    stems = {plot: plot.encode()[:MOST_BYTES].decode(errors="ignore") for plot in plots}
    taken = {REPORT_PICTURE, *(f"{device}.png" for device in DEVICES)}
    files = {}
    # Plain names are given out first, so that a numbered one never displaces them.
    for plot, stem in stems.items():
        if _folded(f"{stem}.png") not in taken:
            files[plot] = f"{stem}.png"
            taken.add(_folded(files[plot]))
    for plot in [plot for plot in stems if plot not in files]:
        numbered = (f"{stems[plot]}-{number}.png" for number in itertools.count(2))
        files[plot] = next(file for file in numbered if _folded(file) not in taken)
        taken.add(_folded(files[plot]))
    return {plot: files[plot] for plot in plots}
