"""python -m experiments.manual.tutorials [PAGE ...]: run the tutorials, and write their results into them.

A page's blocks run in order, in an empty folder, with the jaxsem that is installed beside this Python. A
block of TOML is saved as study.toml. What a block prints replaces the text block that follows it, and a
comment such as <!-- lines 1-5, 90- --> between the two keeps only those lines. An image whose title names a
file, as in ![…](images/a.png "results/accuracy.png"), is replaced by that file.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO, cast

from PIL import Image

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(
    r"^(?P<block>```(?P<language>sh|python|toml)\n(?P<code>.*?)^```\n)"
    r"(?P<output>\n(?P<comment><!-- lines (?P<lines>[\d, -]+) -->\n)?```text\n.*?^```\n)?",
    re.DOTALL | re.MULTILINE,
)
IMAGE = re.compile(r'!\[[^]]*\]\((\S+) "([^"]+)"\)')
# Runs each block that it is sent in one namespace, and answers with what the block printed.
INTERPRETER = """
import contextlib, io, json, sys
names = {"__name__": "__main__"}
for line in sys.stdin:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(json.loads(line), names)
    print(json.dumps(printed.getvalue()), flush=True)
"""


def shown_lines(printed: str, ranges: str | None) -> str:
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    kept = []
    reached = 0
    for span in (ranges or "1-").split(","):
        first, last = span.strip().split("-")
        kept += ["…"] * (int(first) - 1 > reached) + lines[int(first) - 1 : int(last or len(lines))]
        reached = int(last or len(lines))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept + ["…"] * (reached < len(lines)))).strip("\n")


def refresh(page: Path, folder: Path) -> None:
    """The page is changed only if all its blocks succeed."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    pipe = subprocess.PIPE
    interpreter = [sys.executable, "-c", INTERPRETER]
    with subprocess.Popen(
        interpreter, stdin=pipe, stdout=pipe, text=True, cwd=folder, env=environment
    ) as python:

        def run(language: str, code: str) -> str:
            if language == "toml":
                (folder / "study.toml").write_text(code, encoding="utf-8")
                return ""
            if language == "sh":
                return subprocess.check_output(["sh", "-ec", code], cwd=folder, env=environment).decode()
            print(json.dumps(code), file=python.stdin, flush=True)
            if not (answer := cast(IO[str], python.stdout).readline()):
                raise subprocess.CalledProcessError(python.wait(), code)
            return json.loads(answer)

        def with_output(match: re.Match[str]) -> str:
            printed = shown_lines(run(match["language"], match["code"]), match["lines"])
            output = f"\n{match['comment'] or ''}```text\n{printed}\n```\n"
            return match["block"] + output * bool(match["output"])

        text = BLOCK.sub(with_output, page.read_text(encoding="utf-8"))
    for shown, written in IMAGE.findall(text):
        with Image.open(folder / written) as plot:  # A palette makes the file a third as large.
            plot.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(
                page.parent / shown, optimize=True
            )
    page.write_text(text, encoding="utf-8")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.manual.tutorials", description=__doc__)
    parser.add_argument(
        "pages", nargs="*", type=Path, metavar="PAGE", help="default: idea.md and all tutorials"
    )
    parser.add_argument("--corpus", type=Path, help="the folder that stands for wikipedia/")
    options = parser.parse_args(arguments)
    pages = options.pages or [DOCS / "idea.md", *sorted(DOCS.glob("tutorial-*.md"))]
    for page in pages:
        if " wikipedia/" in page.read_text(encoding="utf-8") and not options.corpus:
            parser.error(f"{page.name} needs --corpus. Give it, or name only the other pages.")
    for page in pages:
        print(f"Running {page.name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            if options.corpus:
                Path(folder, "wikipedia").symlink_to(options.corpus.resolve())
            refresh(page, Path(folder))


if __name__ == "__main__":
    main()
