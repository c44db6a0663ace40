"""The options of `sweep`, and study files."""

import os
import tomllib
from collections.abc import Mapping
from typing import cast

from ...core.options import Option, Record, argument, as_record
from ...core.parsing import PathLike, as_given, as_keyword
from ...errors import JaxsemError, require, require_type
from ...io.streams import open_streams, reading
from ...simulation.options import Study, axes_of
from ...simulation.vary import OPTIONAL_AXES, as_varied
from ..options import Arranging, Repeating

MAX_STUDY_FILE = 1 << 20


class SweepOptions(Repeating, Arranging, Study):
    study: Option[Study | PathLike | Mapping[str, object], None] = argument(
        as_given,
        "A TOML file of options. An option that you also give directly overrides the file.",
        kw_only=False,
        default=None,
        in_python="Or a `Study`.",
        metavar="STUDY.toml",
    )

    @classmethod
    def gathered(cls, given: Record) -> Record:
        changes = {name: value for name, value in given.items() if name != "study"}
        stored = options_in(given.get("study"))
        if stored.get("vary") and changes.get("vary"):
            changes["vary"] = {
                **(as_varied("vary", stored["vary"]) or {}),
                **(as_varied("vary", changes["vary"]) or {}),
            }
        return stored | changes

    @property
    def shown_axes(self) -> dict[str, tuple[object, ...]]:
        return {
            axis: values
            for axis, values in axes_of(self).items()
            if axis not in OPTIONAL_AXES or len(values) > 1 or axis in (self.vary or ())
        }


def options_in(study: object) -> Record:
    if isinstance(study, Study):
        defaults, unset_and_idle = Study.default_record(), dict(study.idle()).keys() - study.given
        values = {name: getattr(study, name) for name in defaults if name not in unset_and_idle}
        return {name: value for name, value in values.items() if as_record(value) != defaults[name]}
    if study is None or isinstance(study, Mapping):
        return dict(study or {})
    require_type(
        study,
        str | os.PathLike,
        "a Study or a TOML file. For a model, pass model=lambda key, strengths: your_model.",
    )
    return read_study_file(cast(PathLike, study))


def read_study_file(path: PathLike) -> Record:
    """The keys of a TOML file, in any letter case, with dashes or underscores, optionally under one table.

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
