"""Reads a table's column as numbers, degrees or dates, and refuses a cell that could mean two things."""

import re
from contextlib import suppress
from typing import NoReturn

import numpy as np
import pandas as pd
import polars as pl

from ..errors import JaxsemError
from .tables import is_number, numbers

# A column holds its filled cells under the numbers of their lines.
Column = dict[int, str]

is_missing = re.compile(r"(?i)|#?n/?a|<na>|na[nt]|null|none|unknown|\\N|[-–—?.]+").fullmatch

# Thousands are set apart by the mark that is not the decimal one, or by a space or an apostrophe.
_GROUPED = {
    ".": re.compile(r"[-+−]?[1-9]\d{0,2}([,'’\s])\d{3}(\1\d{3})*(\.\d+)?", re.UNICODE),
    ",": re.compile(r"[-+−]?[1-9]\d{0,2}([.'’\s])\d{3}(\1\d{3})*(,\d+)?", re.UNICODE),
}
_PART = r"[0-9]+(?:[.,][0-9]+)?"
_DEGREES = re.compile(
    rf"""(?xi) (?P<before>[NSEW])? \s* (?P<sign>[-+−])? (?P<degrees>{_PART})
    (?: [°º:\s]+ (?P<minutes>{_PART}) (?: ['′’:\s]+ (?P<seconds>{_PART}) )? )?
    [°º'′’"″”\s]* (?P<after>[NSEW])?"""
)
_TIME = re.compile(r"(?i)[T\s]\s*(\d\d?:\d\d.*)")
_PLAIN_DATES = ("%Y %m %d", "%Y %B %d", "%d %B %Y", "%B %d %Y", "%Y %m", "%m %Y", "%B %Y")
_DAY_FIRST = "%d %m %Y"
_MONTH_FIRST = "%m %d %Y"
_ISO_REMEDY = "Write dates as year-month-day, such as 1957-10-04."
SECONDS_A_DAY = 86_400


def _refuse(column: Column, line: int, problem: str) -> NoReturn:
    raise JaxsemError(f"line {line}: {column[line]!r:.60} {problem}")


def _readings(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark that makes it a number."""
    readings = {}
    for mark, other in (".,", ",."):
        grouped = _GROUPED[mark].fullmatch(cell)
        plain = cell.replace(grouped[1], "") if grouped else cell
        if is_number(plain) and other not in plain and np.isfinite(value := numbers([plain])[0]):
            readings[mark] = float(value)
    return readings


def read_numbers(column: Column, separator: str) -> np.ndarray:
    """Read numbers with either decimal mark, and with separators of thousands where those are certain.

    A cell such as 1,432 is read only if other cells show what its mark means, and none shows otherwise.
    """
    readings = {line: _readings(cell) for line, cell in column.items()}
    for line, values in readings.items():
        if not values:
            _refuse(column, line, "is not a number. Correct it, or leave it empty.")
    decimal_marks = {mark for values in readings.values() if len(values) == 1 for mark in values}
    has_thousands = any(len(values) == 1 and _is_grouped(column[line]) for line, values in readings.items())
    for line, values in readings.items():
        if len(set(values.values())) == 1:
            continue
        cell_mark = "," if "," in column[line] else "."
        # Semicolons part the columns where the comma is the decimal mark, so there a point needs proof too.
        is_usual = cell_mark == "." and not decimal_marks and separator != ";"
        if not (is_usual or decimal_marks == {cell_mark} or (has_thousands and len(decimal_marks) == 1)):
            low, high = sorted(values.values(), key=abs)
            remedy = f"Write {high:g} if its {cell_mark!r} sets thousands apart, or else {low:.4f}."
            _refuse(column, line, f"could be {high:g} or {low:g}. {remedy}")
    mark = "," if decimal_marks == {","} else "."
    return np.array([values[mark] if mark in values else values.popitem()[1] for values in readings.values()])


def _is_grouped(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _GROUPED.values())


def read_degrees(column: Column, hemispheres: str = "") -> np.ndarray:
    """Read decimal degrees, or degrees, minutes and seconds. The second of the `hemispheres` is negative."""
    return np.array([_degrees(column, line, hemispheres) for line in column])


def _degrees(column: Column, line: int, hemispheres: str) -> float:
    cell = column[line]
    if is_number(cell) and np.isfinite(value := numbers([cell])[0]):
        return float(value)
    parts = _DEGREES.fullmatch(cell)
    if not parts or (parts["before"] and parts["after"]):
        _refuse(column, line, "is not in degrees. Write a number, such as -12.05.")
    letter = (parts["before"] or parts["after"] or "").upper()
    if letter not in hemispheres:
        _refuse(column, line, f"has the hemisphere {letter}, which does not fit. Are two columns swapped?")
    if letter and parts["sign"]:
        _refuse(column, line, "has both a sign and a hemisphere. Keep one.")
    degrees, minutes, seconds = numbers([parts[name] or "0" for name in ("degrees", "minutes", "seconds")])
    if max(minutes, seconds) > 60:
        _refuse(column, line, "has more than 60 minutes or seconds. Write a number, such as -12.05.")
    size = float(degrees + minutes / 60 + seconds / 3600)
    is_negative = letter == hemispheres[1] if letter else parts["sign"] in ("-", "−")
    return -size if is_negative else size


def are_dates(column: Column) -> bool:
    """Return whether the column is to be read as dates: some cell is one, and is no number."""
    others = {line: cell for line, cell in column.items() if not _readings(cell)}
    days = _days(others, (*_PLAIN_DATES, _DAY_FIRST, _MONTH_FIRST))
    if not np.isnan(days).all():
        return True
    # A year of two digits still makes a date, which `read_dates` then refuses.
    return any(re.fullmatch(r"\d\d?[-/.]\w+[-/.]\d\d", cell) for cell in others.values())


def read_dates(column: Column) -> np.ndarray:
    """Read dates as days since 1970. Whether the day or the month comes first must show in some cell."""
    lines = list(column)
    day_first = _days(column, (*_PLAIN_DATES, _DAY_FIRST))
    month_first = _days(column, (*_PLAIN_DATES, _MONTH_FIRST))
    for line, is_unread in zip(lines, np.isnan(day_first) & np.isnan(month_first), strict=True):
        if is_unread:
            _refuse(column, line, f"is not a date with a month and a year of four digits. {_ISO_REMEDY}")
    complete = [days for days in (day_first, month_first) if not np.isnan(days).any()]
    if not complete:
        other = column[lines[np.isnan(month_first).argmax()]]
        problem = f"has the month first, but {other!r} has the day first. {_ISO_REMEDY}"
        _refuse(column, lines[np.isnan(day_first).argmax()], problem)
    if (differs := complete[0] != complete[-1]).any():
        _refuse(column, lines[differs.argmax()], f"could have the day or the month first. {_ISO_REMEDY}")
    return complete[0] + [_time_of_day(column, line) for line in lines]


def _days(column: Column, formats: tuple[str, ...]) -> np.ndarray:
    """Return each cell's day by the first format that fits it, or else NaN."""
    # pandas 2 holds no date before 1677, and Polars does.
    texts = pl.Series([_date_fields(cell) for cell in column.values()], dtype=pl.String)
    dates = pl.coalesce(texts.str.to_date(layout, strict=False) for layout in formats)
    return pl.select(dates.cast(pl.Float64)).to_series().to_numpy()


def _date_fields(cell: str) -> str | None:
    """Return the date's parts with spaces between them, or None if its century would be a guess."""
    date = _TIME.sub("", cell)
    date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", date)
    date = re.sub(r"(?i)(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", date)
    fields = re.split(r"[-/.,\s]+", date.strip(", "))
    has_year = not date.startswith("-") and any(re.fullmatch(r"\d{4}", field) for field in fields)
    return " ".join(fields) if has_year else None


def _time_of_day(column: Column, line: int) -> float:
    """Return the share of a day that the cell's time adds, in UTC if it has an offset."""
    if not (time := _TIME.search(column[line])):
        return 0.0
    with suppress(ValueError):
        return pd.Timestamp(f"1970-01-01 {time[1]}").timestamp() / SECONDS_A_DAY
    _refuse(column, line, "has a time that cannot be read. Write it as in 1957-10-04 19:28.")
