"""Stores small files as a release writes them.

Run `python -m tests.released.record RELEASE` with that release's jaxsem installed. No stored file is changed.
"""

import shutil
import sys
import tempfile
from contextlib import chdir

from tests.released import cases


def store(name, folder):
    cases.write_inputs()
    if name in cases.STUDIES:
        cases.run_study(name, realizations=2, out="out")
        shutil.copytree("out/chunks", folder / name / "chunks")
    elif name.startswith(("count", "embed")):
        cases.run_line(cases.STORED[name], str(folder / f"{name}.npz"))
    else:
        cases.run_line(cases.STORED[name], "out")
        shutil.copytree("out", folder / name, ignore=shutil.ignore_patterns("*.png", ".lock"))


if __name__ == "__main__":
    (release := cases.FIXTURES.resolve() / sys.argv[1]).mkdir(exist_ok=True)
    for case in (*cases.STORED, *cases.STUDIES):
        if not {case, f"{case}.npz"} & {path.name for path in release.iterdir()}:
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                store(case, release)
