"""This module makes a Jupyter notebook from a tutorial's tested blocks, so that there is no second copy."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path

from .tutorials import BLOCK, IMAGE

Cell = dict[str, object]
# What goes before the code of a block, by its language. With -e, any line that fails stops the notebook.
MAGICS = {"python": "", "sh": "%%bash -e\n", "toml": "%%writefile study.toml\n"}
SETUP = """import os
import sysconfig

from IPython.display import Image

# Shell cells should find the jaxsem that is installed for this kernel.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
# They should also print plain lines, since a notebook is not a terminal.
os.environ["FORCE_COLOR"] = ""
"""
METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}
# The manual's other pages are not beside a downloaded notebook.
RELATIVE_LINK = re.compile(r"(?<!!)\[([^][]+)\]\((?!https?:)[^)]*\)")
STORED_IMAGE = re.compile(r"(?<=\]\()images/(\S+\.png)(?=\))")
PLOT_WIDTH = 720


def _code_cell(code: str) -> Cell:
    source = code.rstrip("\n")
    return {"cell_type": "code", "metadata": {}, "source": source, "execution_count": None, "outputs": []}


def _markdown_cells(text: str, folder: Path) -> Iterator[Cell]:
    """Yield one cell unless the text is blank. It carries the pictures that no block draws."""
    if not text.strip():
        return
    attachments = {}
    for name in STORED_IMAGE.findall(text):
        picture = (folder / "images" / name).read_bytes()
        attachments[name] = {"image/png": base64.b64encode(picture).decode()}
    source = RELATIVE_LINK.sub(r"\1", text.strip())
    source = STORED_IMAGE.sub(r"attachment:\1", source)
    yield {"cell_type": "markdown", "metadata": {}, "source": source, "attachments": attachments}


def _prose_cells(text: str, folder: Path) -> Iterator[Cell]:
    """Yield the text between two blocks. A plot that a block wrote is shown from the reader's own run."""
    position = 0
    for image in IMAGE.finditer(text):
        yield from _markdown_cells(text[position : image.start()], folder)
        yield _code_cell(f'Image(filename="{image[2]}", width={PLOT_WIDTH})')
        position = image.end()
    yield from _markdown_cells(text[position:], folder)


def _cells(text: str, folder: Path) -> Iterator[Cell]:
    position = 0
    for block in BLOCK.finditer(text):
        yield from _prose_cells(text[position : block.start()], folder)
        yield _code_cell(MAGICS[block["language"]] + block["code"])
        position = block.end()
    yield from _prose_cells(text[position:], folder)


def notebook(page: Path) -> str:
    """Return the .ipynb text for a tutorial, without the output that its page shows."""
    introduction, *rest = _cells(page.read_text(encoding="utf-8"), page.parent)
    cells = [introduction, _code_cell(SETUP), *rest]
    numbered = [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells)]
    document = {"cells": numbered, "metadata": METADATA, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
