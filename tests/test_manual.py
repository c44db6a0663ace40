"""The examples of the README and the manual."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer
from matplotlib.image import imread
from numpy.testing import assert_allclose

from experiments.manual import commands as command_page
from experiments.manual import tutorials
from jaxsem.cli import COMMANDS, app_for
from tests.examples import shrunk, stood_in

ROOT = Path(__file__).parent.parent
REMEDY = "Run python -m experiments.manual.commands"
PAGES = {name: ROOT / name for name in ("README.md", "CHANGELOG.md")}
PAGES |= {path.relative_to(ROOT / "docs").as_posix(): path for path in sorted(ROOT.glob("docs/**/*.md"))}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def commands(page):
    return re.findall(r"^jaxsem (.*)", "".join(blocks(page, "sh")), re.MULTILINE)


NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?")
needs_stand_ins = re.compile("wikipedia|hf:").search


def examples(page, language):
    """Each block's code, with the lines of its output that the page shows, and that output."""
    matches = tutorials.BLOCK.finditer(PAGES[page].read_text(encoding="utf-8"))
    return [
        (stood_in(match["code"]), match["lines"], (match["output"] or "").partition("```text\n")[2][:-4])
        for match in matches
        if match["language"] == language
    ]


def marks_of(page):
    """The first tutorial runs its studies at full size, which takes long without XLA's optimisations."""
    return [pytest.mark.slow, *[pytest.mark.numerical] * (page == "tutorial-study.md")]


def wording(text):
    return [NUMBER.sub("#", line).split() for line in text.splitlines() if line.strip(" ─")]


def numbers(text):
    # Drawn pairs, and so their p-value, may differ between processors.
    return [float(number.replace(",", "")) for number in NUMBER.findall(re.sub(r"p = \S+", "", text))]


def assert_as_shown(printed, shown):
    assert wording(printed) == wording(shown)
    # On another processor, a few near-tied answers fall the other way.
    assert_allclose(numbers(printed), numbers(shown), rtol=0.06, atol=0.015)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=marks_of(page) * page.startswith("tutorial"))
        for page in PAGES
        if blocks(page, "python")
    ],
)
def test_python_examples(page, wikipedia, language_model, capsys, usual_promotion):
    names, everything = {"__name__": "__main__"}, ""
    for code, lines, shown in examples(page, "python"):
        exec(compile(code, page, "exec"), names)
        everything += (printed := tutorials.shown_lines(capsys.readouterr().out, lines))
        if shown and needs_stand_ins("".join(blocks(page, "python"))):  # Its words and numbers are others.
            assert list(map(len, wording(printed))) == list(map(len, wording(shown)))
            assert len(numbers(printed)) == len(numbers(shown))
        elif shown:
            assert_as_shown(printed, shown)
    assert re.search(r"\d", everything) and "nan" not in everything


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(page, wikipedia, language_model, cli):
    Path("study.toml").write_text("".join(blocks(page, "toml")))
    for code, _, shown in examples(page, "sh"):
        printed = ""
        for line in map(shrunk, re.findall(r"^jaxsem (.*)", code, re.MULTILINE)):
            done = cli(line)
            assert done.code == 0 and done.out and "nan" not in done.out.split(), (line, done.err)
            printed += done.out
        for heading in re.findall(r"^(.+)\n *─+$", shown, re.MULTILINE):
            heading = re.sub(r"(\d)M\b", r"\1k", heading)  # The stand-in has thousands of tokens.
            assert wording(heading.replace("gpt2", "model"))[0] in wording(printed), code


def test_every_flag_that_the_manual_names_exists():
    subcommands = typer.main.get_command(app_for(*COMMANDS)).commands.values()
    flags = {
        name
        for subcommand in subcommands
        for option in subcommand.params
        for name in option.opts + option.secondary_opts
    }
    words = [word for page in PAGES for line in commands(page) for word in shlex.split(line)]
    words += re.findall(r"`(--[\w-]+)", "".join(path.read_text(encoding="utf-8") for path in PAGES.values()))
    assert {word for word in words if word.startswith("--")} - flags <= {
        "--help",
        "--quick",
        "--corpus",
        "--bats",
        "--language-model",
        "--kernels",
        "--xla_cpu_collective_timeout_seconds",
    }


def test_the_page_of_commands_is_current():
    assert command_page.PAGE.read_text(encoding="utf-8") == command_page.page(), REMEDY


@pytest.mark.slow  # It needs ruff.
def test_the_stub_has_the_current_keywords():
    assert command_page.STUB.read_text(encoding="utf-8") == command_page.stub(), REMEDY


def test_that_page_has_every_flag():
    headed = re.findall(r"^###? ([\w -]+)$(.*?)(?=^##|\Z)", command_page.page(), re.DOTALL | re.MULTILINE)
    sections = {title.lower().replace(" ", "-"): text for title, text in headed}
    for name, command in typer.main.get_command(app_for(*COMMANDS)).commands.items():
        flags = {
            flag
            for parameter in command.params
            for flag in parameter.opts + parameter.secondary_opts
            if flag.startswith("--")
        }
        anchors = [name, *re.findall(r"\]\(#(.*?)\)", sections[name])]
        tables = "".join(sections[anchor] for anchor in anchors)
        listed = "".join(re.findall(r"^\| (`--.*?) \|", tables, re.MULTILINE))
        assert set(re.findall(r"--[\w-]+", listed)) == flags


def test_links_lead_somewhere_in_plain_markdown_too():
    for path in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)", path.read_text(encoding="utf-8")):
            target = path.parent / file if file else path
            assert target.exists(), (path, file)
            if anchor:
                text = target.read_text(encoding="utf-8")
                headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors + re.findall(r"^::: (.*)", text, re.MULTILINE), (path, anchor)


def test_every_picture_is_shown():
    text = "".join(path.read_text(encoding="utf-8") for path in PAGES.values())
    assert [path.name for path in ROOT.glob("docs/images/*") if f"images/{path.name}" not in text] == []


PAGE = """```toml
a = 1
```

```sh
cat study.toml; seq 2 5
```

<!-- lines 1-2, 4-4 -->
```text
{}
```

```python
from PIL import Image
Image.new("RGB", (3, 2)).save("made.png")
number = 6
```

```python
print(number * 7)
```

```text
{}
```

![A plot](shown.png "made.png")
"""


def test_a_tutorial_gets_its_output_and_its_plots(tmp_path):
    (page := tmp_path / "page.md").write_text(PAGE.format("old", "old"), encoding="utf-8")
    tutorials.main([str(page)])
    assert page.read_text(encoding="utf-8") == PAGE.format("a = 1\n2\n…\n4\n…", 42)
    assert imread(tmp_path / "shown.png").shape[:2] == (2, 3)


@pytest.mark.parametrize("failing", ["```sh\nfalse\ntrue\n```\n", "```python\n1 / 0\n```\n"])
def test_a_tutorial_that_fails_is_left_as_it_was(failing, tmp_path):
    (page := tmp_path / "page.md").write_text(text := PAGE.format("old", "old") + failing)
    with pytest.raises(subprocess.CalledProcessError):
        tutorials.main([str(page)])
    assert page.read_text() == text and not (tmp_path / "shown.png").exists()
