"""python -m experiments.benchmarks [NAME ...]: measure speed and memory, on an otherwise idle machine."""

import argparse
import importlib
import json
import os
import tempfile
from dataclasses import asdict
from pathlib import Path

import jax

from jaxsem.io.output import versions
from jaxsem.montecarlo.devices import use_all_cores
from jaxsem.system.machine import describe_devices

from .harness import Setup

ON_MODELS = (
    "everyday",
    "hot_path",
    "until_error",
    "coverage",
    "batching",
    "closed_forms",
    "banded",
    "scaling",
    "summaries",
    "large_models",
    "drawn_pairs",
    "sampling",
    "sequences",
    "shuffles",
    "answer_ranks",
)
ON_TEXT = (
    "text_counting",
    "text_reference",
    "text_eigensolver",
    "text_learning_curve",
    "text_vocabulary",
    "text_scoring",
    "text_skipgram",
    "text_convergence",
    "text_large_vocabulary",
)
ON_LANGUAGE_MODELS = ("language_model",)
ON_ACCELERATORS = ("accelerator",)
NAMES = ON_MODELS + ON_TEXT + ON_LANGUAGE_MODELS + ON_ACCELERATORS


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--corpus", type=Path, help="a folder of uncompressed WikiExtractor files")
    parser.add_argument("--questions", default="google", help="analogy questions (default: google)")
    parser.add_argument("--bats", type=Path, help="the BATS folder, for text_large_vocabulary")
    parser.add_argument("--language-model", help="hf:NAME or a folder, for language_model")
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release, for everyday")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that everything runs")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"), help="for NAME.json")
    options = parser.parse_args(arguments)
    # This process shares an accelerator with the commands that it times.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    use_all_cores()
    has_accelerator = jax.default_backend() != "cpu"
    names = options.names or (
        ON_MODELS
        + ON_TEXT * bool(options.corpus)
        + ON_LANGUAGE_MODELS * bool(options.language_model)
        + ON_ACCELERATORS * has_accelerator
    )
    for name in names:
        if name not in NAMES:
            parser.error(f"{name} is no benchmark.")
        if name in ON_TEXT and not (options.corpus and options.corpus.is_dir()):
            parser.error(f"{name} needs --corpus with a folder.")
        if name in ON_LANGUAGE_MODELS and not options.language_model:
            parser.error(f"{name} needs --language-model.")
        if name in ON_ACCELERATORS and not (has_accelerator or options.quick):
            parser.error(f"{name} needs a GPU or a TPU, and JAX found none.")

    if options.earlier and not ("everyday" in names and (options.earlier / "jaxsem").is_dir()):
        parser.error("--earlier is for everyday, and needs a folder that holds the package jaxsem.")

    options.out.mkdir(parents=True, exist_ok=True)
    for name in names:
        print(f"\n{name}, on {describe_devices()}", flush=True)
        findings = []
        with tempfile.TemporaryDirectory() as scratch:
            setup = Setup(
                options.quick,
                options.corpus,
                options.questions,
                Path(scratch),
                options.bats,
                options.language_model,
                options.earlier,
            )
            for finding in importlib.import_module(f"{__package__}.{name}").measure(setup):
                print(f"  {finding}", flush=True)
                findings.append(asdict(finding))
        record = {"device": describe_devices(), "versions": versions(), "quick": options.quick}
        (options.out / f"{name}.json").write_text(json.dumps(record | {"findings": findings}, indent=1))


if __name__ == "__main__":
    main()
