"""Keeping users' text as text, wherever it is shown."""

from typing import Any


def printable(text: Any) -> str:
    """With control characters escaped, so that they cannot drive a terminal."""
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in str(text))


def for_spreadsheet(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
