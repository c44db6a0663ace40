"""Records what a release does: `python -m tests.released.record`, with that release's jaxsem installed.

It adds the cases that have no record yet, and never changes one that has.
"""

import dataclasses
import inspect
import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import typer

import jaxsem
from jaxsem.cli import app
from tests.released import cases


def parameters(function):
    return {
        name: [each.kind.name, "required" if each.default is each.empty else repr(each.default)]
        for name, each in inspect.signature(function).parameters.items()
    }


def interface():
    public = {name: getattr(jaxsem, name) for name in jaxsem.__all__ if name not in ("theory", "JaxsemError")}
    public |= {f"theory.{name}": getattr(jaxsem.theory, name) for name in jaxsem.theory.__all__}
    signatures, members = {}, {}
    for name, value in public.items():
        signatures[name] = parameters(value)
        if inspect.isclass(value):
            fields = (
                [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
            )
            members[name] = sorted({each for each in [*dir(value), *fields] if not each.startswith("_")})
            for member in members[name]:
                method = getattr(value, member, None)
                if inspect.isfunction(method) or inspect.ismethod(method):
                    signatures[f"{name}.{member}"] = parameters(method)
    flags = {
        name: {
            (flag if flag.startswith("-") else f"argument {place}"): each.nargs
            for place, each in enumerate(command.params)
            for flag in each.opts + each.secondary_opts
        }
        for name, command in typer.main.get_command(app).commands.items()
    }
    return {"names": sorted(jaxsem.__all__), "signatures": signatures, "members": members, "flags": flags}


def numbers(name):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if name in cases.STUDIES:
            cases.run_study(name, realizations=2, out="out")
            shutil.copytree("out/chunks", cases.FIXTURES / name / "chunks")
            result = cases.run_study(name, out="out")
            if name == "unfinished-own-code":
                shutil.copy("out/result.nc", cases.FIXTURES / "own-code.nc")
            return cases.numbers_of(result)
        cases.write_inputs()
        found = cases.run_command(name)
        if name in cases.FINISHED:
            shutil.copytree("out", cases.FIXTURES / name, ignore=shutil.ignore_patterns("*.png", ".*"))
        return found


if __name__ == "__main__":
    cases.FIXTURES.mkdir(exist_ok=True)
    for name in ("interface", *cases.COMMANDS, *cases.STUDIES):
        if not (path := Path(cases.FIXTURES, f"{name}.json")).exists():
            path.write_text(json.dumps(interface() if name == "interface" else numbers(name)) + "\n")
