"""The examples of the README, the manual and the docstrings."""

import doctest
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer

import jaxsem
from jaxsem.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def stood_in(example):
    """With the small model of the fixture in place of one from the Hub."""
    return re.sub(r"hf:[\w/-]+", "model", example)


def commands(page):
    return re.findall(r"^jaxsem (.*)", "".join(blocks(page, "sh")), re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * page.startswith("tutorial"))
        for page in PAGES
        if blocks(page, "python")
    ],
)
def test_python_examples(page, wikipedia, language_model, capsys):
    exec(compile(stood_in("".join(blocks(page, "python"))), page, "exec"), {"__name__": "__main__"})
    assert re.search(r"\d", printed := capsys.readouterr().out) and "nan" not in printed


@pytest.mark.slow
@pytest.mark.optimised
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(page, wikipedia, language_model, cli):
    for line in map(stood_in, commands(page)):
        # The stand-in corpus is small, and most of its words are too rare to be worth the time.
        done = cli(re.sub(r"--vocab \d+", "", line) + " --vocab 1600" * ("wikipedia/" in line))
        assert done.code == 0 and done.out, (line, done.err)


def test_every_flag_that_the_manual_names_exists():
    subcommands = typer.main.get_command(app).commands.values()
    flags = {
        name for each in subcommands for option in each.params for name in option.opts + option.secondary_opts
    }
    words = [word for page in PAGES for line in commands(page) for word in shlex.split(line)]
    words += re.findall(r"`(--[\w-]+)", "".join(path.read_text(encoding="utf-8") for path in PAGES.values()))
    assert {word for word in words if word.startswith("--")} - flags <= {
        "--help",
        "--quick",
        "--corpus",
        "--bats",
        "--language-model",
    }


def test_the_study_file():
    assert jaxsem.Study(**tomllib.loads(*blocks("tutorial-study.md", "toml"))).dims == tuple(range(1, 33))


def test_links_lead_somewhere():
    for path in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
            target = path.parent / file if file else path
            assert target.exists(), (path, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    path,
                    anchor,
                )


@pytest.mark.parametrize("name", [name for name in jaxsem.__all__ if ">>>" in getattr(jaxsem, name).__doc__])
def test_docstring_examples(name):
    example = doctest.DocTestParser().get_doctest(getattr(jaxsem, name).__doc__, {}, name, None, None)
    example.globs = {public: getattr(jaxsem, public) for public in jaxsem.__all__}
    assert doctest.DocTestRunner().run(example).failed == 0
