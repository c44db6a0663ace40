"""Reads the options of a sweep from a TOML file."""

import tomllib

from ..core.options import Record
from ..core.parsing import PathLike, as_keyword
from ..errors import JaxsemError, require
from ..io.streams import open_streams, reading

MAX_STUDY_FILE = 1 << 20


def read_study_file(path: PathLike) -> Record:
    """Return the options in a TOML file.

    Its keys may have any letter case, and dashes or underscores. They may all stand under one table.
    The table [vary] is an option, and may stand beside that one.
    """
    with reading(path):
        content = "".join(stream.text().read(MAX_STUDY_FILE + 1) for stream in open_streams(path))
    require(len(content) <= MAX_STUDY_FILE, f"{path} is past the limit of {MAX_STUDY_FILE:,} characters.")
    try:
        table = tomllib.loads(content)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise JaxsemError(f"{path} is not valid TOML: {error}.") from None
    require(table, f"{path} is empty: it sets no option.")
    items = list(table.items())
    others = [item for item in items if as_keyword(item[0]) != "vary"]
    if len(others) == 1 and isinstance(inner := others[0][1], dict):
        items = [*inner.items(), *(item for item in items if item not in others)]
    options = {as_keyword(key): value for key, value in items}
    require(len(options) == len(items), f"{path} gives one key twice, in different spellings.")
    require("study" not in options, f"{path} names another study file. Put all its keys in one.")
    return options
