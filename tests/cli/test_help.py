"""--help shows the kind of value that each flag takes, or its choices."""

import pytest
import typer

from jaxsem.cli import COMMANDS, app_for


@pytest.fixture(scope="module")
def metavars():
    commands = typer.main.get_command(app_for(*COMMANDS)).commands
    return {
        (name, option.opts[0]): (option.metavar or "").replace("\n", "")
        for name, command in commands.items()
        for option in command.params
        if option.opts[0].startswith("--") and not option.is_flag
    }


def test_every_flag_names_its_kind_of_value(metavars):
    assert [flag for flag, metavar in metavars.items() if metavar in ("", "VALUE")] == []


@pytest.mark.parametrize(
    ("command", "flag", "expected"),
    [
        ("sweep", "--seed", "INTEGER"),
        ("sweep", "--noise", "NUMBER,..."),
        ("compare", "--noise", "NUMBER"),
        ("sweep", "--dims", "INTEGER,...|all"),
        ("sweep", "--target", "[ratio|pmi|ppmi|mstar],..."),
        ("sweep", "--solver", "auto|eigh|lanczos|banded"),
        ("analyze", "--solver", "auto|eigh|lanczos"),
        ("attributes", "--vectors", "PATH"),
    ],
)
def test_the_kind_of_value_follows_the_command(command, flag, expected, metavars):
    assert metavars[command, flag] == expected


def test_help_shows_choices_that_work_in_any_letter_case(cli, text):
    assert "default|turkish" in cli("count --help").out
    assert cli(f"count {text.corpus} --casing TURKISH").code == 0
