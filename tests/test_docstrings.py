"""Each public name is in the API reference, with its arguments, what it returns, and an example that runs."""

import dataclasses
import doctest
import inspect
import re
from pathlib import Path

import pytest

import jaxsem

PUBLIC = {f"jaxsem.{name}": getattr(jaxsem, name) for name in jaxsem.__all__ if name != "theory"}
PUBLIC |= {f"jaxsem.theory.{name}": getattr(jaxsem.theory, name) for name in jaxsem.theory.__all__}


def described(docstring):
    """The names that the sections Args and Attributes explain."""
    sections = re.findall(r"^(?:Args|Attributes):\n((?:    .*\n)+)", docstring + "\n", re.MULTILINE)
    return set(re.findall(r"^    \**(\w+): \S", "".join(sections), re.MULTILINE))


def gaps(thing):
    docstring = inspect.cleandoc(thing.__doc__ or "")
    if inspect.isabstract(thing) or thing is jaxsem.JaxsemError:
        wanted = [field.name for field in dataclasses.fields(thing)] if inspect.isabstract(thing) else []
    else:
        wanted = list(inspect.signature(thing).parameters)
    missing = [name for name in wanted if name not in described(docstring)]
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation is not None:
        missing += ["Returns:"] * ("\nReturns:\n" not in docstring)
    if inspect.isclass(thing):
        methods = [name for name, member in vars(thing).items() if hasattr(member, "__get__")]
        missing += [name for name in methods if name[0] != "_" and not inspect.getdoc(getattr(thing, name))]
    return missing + ["Examples:"] * ("\nExamples:\n    >>> " not in docstring)


def test_the_reference_lists_each_public_name_once():
    pages = (Path(__file__).parent.parent / "docs" / "api").glob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert sorted(re.findall(r"^::: (\S+)", text, re.MULTILINE)) == sorted(PUBLIC)


def test_each_public_name_is_documented():
    gaps_by_name = {name: gaps(thing) for name, thing in PUBLIC.items()}
    assert {name: missing for name, missing in gaps_by_name.items() if missing} == {}


def test_a_gap_is_found():
    def half_done(told, untold) -> int:
        """A function.

        Args:
            told: Something.
        """

    assert gaps(half_done) == ["untold", "Returns:", "Examples:"]


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert any(step.want for step in example.examples) and doctest.DocTestRunner().run(example).failed == 0
