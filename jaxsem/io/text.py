"""Keeping users' text as text, wherever it is shown."""


def printable(text: object) -> str:
    """With control characters escaped, so that they cannot drive a terminal."""
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in str(text))


def for_spreadsheet(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def storable(name: str) -> str:
    """A file's name with the bytes that are not UTF-8 written out, as in caf\\xe9, to be saved."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
