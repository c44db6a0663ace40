"""Fits the manual's examples to the small stand-ins for its corpus and its language model."""

import re


def stood_in(example):
    """With the small model of the fixture in place of one from the Hub."""
    return re.sub(r"hf:[\w/-]+", "model", example)


def shrunk(line):
    """The same command with less work. `make tutorials` runs it at its full size."""
    line = re.sub(r"--(vocab|realizations) \d+", "", stood_in(line))
    line = re.sub(r"(--vary batch=\d+,\d+)\S*", r"\1", line)
    line = re.sub(r"--tokens \S+", "--tokens 21e3,22e3,23e3,24e3,all", line)
    line = re.sub(r"--until-error \S+", "--until-error 1", line)
    # The stand-in corpus is small, and most of its words are too rare to be worth the time.
    line += " --vocab 1600" * ("wikipedia/" in line)
    line += " --realizations 2" * line.startswith(("sweep", "compare"))
    return line + " --steps 20" * ("--method" in line or "--optimizer" in line)
