"""These MkDocs hooks add the README, the changelog and the notebooks, and set formulas as MathML."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from experiments.manual.notebooks import notebook

ROOT = Path(__file__).parents[2]
TUTORIALS = "tutorial-*.md"
# The README links to these. As .txt, a browser shows them.
BESIDE_README = ("LICENSE", "CITATION.cff")
FORMULA = re.compile(r'(?<=class="arithmatex">)\\([(\[])(.*?)\\[)\]](?=</)', re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    home = (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
    for name in BESIDE_README:
        files.append(File.generated(config, f"{name}.txt", content=(ROOT / name).read_bytes()))
        home = home.replace(f"]({name})", f"]({name}.txt)")
    files.append(File.generated(config, "index.md", content=home))
    changes = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "CHANGELOG.md", content=changes))
    for tutorial in sorted((ROOT / "docs").glob(TUTORIALS)):
        files.append(File.generated(config, f"{tutorial.stem}.ipynb", content=notebook(tutorial)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Link a tutorial's notebook below its title."""
    source = Path(page.file.src_uri)
    if not source.match(TUTORIALS):
        return markdown
    title, body = markdown.split("\n", 1)
    return f"{title}\n\n[Download this tutorial as a Jupyter notebook.]({source.stem}.ipynb)\n{body}"


def _as_mathml(match: re.Match[str]) -> str:
    latex = html.unescape(match[2]).replace("\\log ", "\\log\\,")  # MathML would set "log M" as one word.
    formula = convert(latex, display="block" if match[1] == "[" else "inline")
    if unknown := re.search(r"\\[A-Za-z]+", formula):
        raise ValueError(f"Cannot render {unknown[0]} in the formula {match[2]}")
    return formula


def on_page_content(content: str, **_: object) -> str:
    return FORMULA.sub(_as_mathml, content)
