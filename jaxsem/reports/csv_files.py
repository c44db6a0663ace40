"""Writes all CSV files in one way."""

from collections.abc import Hashable, Iterable
from pathlib import Path

import pandas as pd

from ..io.tables import for_spreadsheet
from .tables import labels

CSV_DIGITS = 8


def as_cells(frame: pd.DataFrame, axes: Iterable[Hashable] = ()) -> pd.DataFrame:
    """Return the frame with text that no spreadsheet runs, and with distinct labels for the `axes`."""
    frame = frame.copy()
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = frame[column].map(for_spreadsheet)
    for axis in set(frame.select_dtypes("floating")) & set(axes):
        values = frame[axis].dropna().unique()
        frame[axis] = frame[axis].map(dict(zip(values, labels(values, CSV_DIGITS), strict=True)))
    return frame


def write_csv(parts: Iterable[pd.DataFrame], path: Path) -> None:
    """Write frames that `as_cells` made, one after another, under the header of the first."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        for index, part in enumerate(parts):
            part.to_csv(
                file, header=index == 0, index=False, float_format=f"%.{CSV_DIGITS}g", lineterminator="\n"
            )
