"""The tutorials become notebooks, and jaxsem behaves well in a real Jupyter kernel."""

import re

import jax
import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

import jaxsem
from experiments.manual.notebooks import notebook
from experiments.manual.tutorials import DOCS, IMAGE
from tests.examples import shrunk, stood_in

TUTORIALS = sorted(DOCS.glob("tutorial-*.md"))
COMMAND = re.compile(r"(?<=^jaxsem ).*", re.MULTILINE)
PAGE = """# A title

See [the idea](idea.md#why) and [xarray](https://docs.xarray.dev).

```toml
a = 1
```

```sh
cat study.toml
```

<!-- lines 1-1 -->
```text
old output
```

```bash
never run
```

```python
import jaxsem
result = jaxsem.sweep(attributes=3, target="pmi", noise=0.5, realizations=2, out="first")
```

![A plot](images/shown.png "first/accuracy.png")

```sh
false
true
```
"""


def read(page):
    document = nbformat.reads(notebook(page), as_version=4)
    nbformat.validate(document)
    return document


def run(document, folder):
    NotebookClient(document, timeout=600, resources={"metadata": {"path": str(folder)}}).execute()


def outputs(document):
    return [output for cell in document.cells for output in cell.get("outputs", [])]


def printed(document, stream):
    return "".join(output.text for output in outputs(document) if output.get("name") == stream)


def plots(document):
    return [output for output in outputs(document) if "image/png" in output.get("data", {})]


@pytest.fixture
def small_notebook(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(PAGE, encoding="utf-8")
    return read(page)


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_notebook_has_each_block_of_its_tutorial_in_order(page):
    text = page.read_text(encoding="utf-8")
    blocks = re.findall(r"^```(?:sh|python|toml)\n(.*?)\n+```", text, re.DOTALL | re.MULTILINE)
    cells = read(page).cells
    _, *code = [cell.source for cell in cells if cell.cell_type == "code"]
    assert [re.sub(r"\A%%.*\n", "", source) for source in code if not source.startswith("Image(")] == blocks
    for cell in cells:
        if cell.cell_type == "markdown":
            targets = re.findall(r"\]\((?!http)(.*?)\)", cell.source)
            assert targets == [f"attachment:{name}" for name in cell.attachments]


def test_prose_keeps_outside_links_and_untested_blocks_but_no_output(small_notebook):
    prose = [cell.source for cell in small_notebook.cells if cell.cell_type == "markdown"]
    assert prose == [
        "# A title\n\nSee the idea and [xarray](https://docs.xarray.dev).",
        "```bash\nnever run\n```",
    ]


@pytest.mark.slow
def test_a_kernel_shows_progress_and_plots_and_stops_at_a_failed_command(small_notebook, tmp_path):
    with pytest.raises(CellExecutionError, match="false"):
        run(small_notebook, tmp_path)
    assert "a = 1" in printed(small_notebook, "stdout")
    assert "100%" in printed(small_notebook, "stderr")
    # Jupyter writes each state of the bar over the last, so a shorter one would leave text behind.
    states = re.findall(r"\x1b\[2K([^\r\n]+)", printed(small_notebook, "stderr"))
    assert len(set(map(len, states))) == 1
    assert "Warning" not in printed(small_notebook, "stderr")
    assert len(plots(small_notebook)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_runs_in_a_kernel(page, wikipedia, language_model, tmp_path):
    """test_manual.py checks the numbers that the same blocks print."""
    document = read(page)
    for cell in document.cells:
        cell.source = COMMAND.sub(lambda command: shrunk(command[0]), stood_in(cell.source))
    run(document, tmp_path)
    assert re.search(r"\d", printed(document, "stdout"))
    assert "Warning" not in printed(document, "stderr")
    assert "\x1b" not in printed(document, "stdout")
    shell = [cell for cell in document.cells if cell.source.startswith("%%bash")]
    assert not any("\x1b" in output.text for cell in shell for output in cell.outputs)
    assert len(plots(document)) >= len(IMAGE.findall(page.read_text(encoding="utf-8")))


def test_questions_in_words_show_their_size():
    question = ["man", "king", "woman", "queen"]
    other = ["boy", "prince", "girl", "princess"]
    questions = jaxsem.read_questions({"royal": [question, other]})
    assert repr(questions) == "WordQuestions(2 questions in 1 family)"


def test_scores_show_their_accuracy_and_have_a_repr_under_transformations():
    array = jax.numpy.array
    scores = jaxsem.Scores(array([[1.0, 0.0], [2.0, 1.0]]), array([2.0, 2.0]), array([2, 3]))
    assert repr(scores) == "Scores(accuracy=[0.25, 0.75], answered=4, total=5)"
    shown = [repr(jax.eval_shape(lambda: scores))]
    stacked = jax.vmap(lambda _: scores)(array([0, 1, 2]))
    shown.append(repr(stacked))
    jax.jit(lambda traced: shown.append(repr(traced)))(scores)
    assert ["correct=" in text for text in shown] == [True] * 3
