"""python -m experiments [NAME ...]: make figures, and check the papers' claims."""

import argparse
import importlib
import pkgutil
import sys
import time
from pathlib import Path

import matplotlib

import jaxsem

from . import claims, figures
from .run import Run
from .style import STYLE, save_png

FIGURES = sorted(module.name for module in pkgutil.iter_modules(figures.__path__))
# A figure whose name has one of these parts needs that input.
INPUTS = {"text": "corpus", "lm": "language_model"}
PIXELS = 1680  # twice the width of a page of the manual


def make_figure(name: str, run: Run, out: Path) -> None:
    # Embedding TrueType fonts, as journals ask, takes longer than drawing a small figure.
    with matplotlib.rc_context(STYLE | run.size({}, {"pdf.fonttype": 3})):
        figure, data = importlib.import_module(f"{figures.__name__}.{name}").make(run)
        save_png(figure, out / f"{name}.png", run.size(PIXELS, 300))
        figure.savefig(out / f"{name}.pdf")
    data.to_netcdf(out / f"{name}.nc", engine="h5netcdf")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"claims, or any of: {', '.join(FIGURES)}")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that everything runs")
    parser.add_argument("--corpus", help="a corpus, a counts file or text8; adds the experiments on text")
    parser.add_argument("--language-model", help="hf:NAME or a folder; adds the experiments on one")
    parser.add_argument("--questions", default="google", help="analogy questions (default: google)")
    parser.add_argument("--out", type=Path, help="default: results/experiments, or results/quick")
    options = parser.parse_args(arguments)

    def missing(name: str) -> list[str]:
        return [
            option
            for part, option in INPUTS.items()
            if part in name.split("_") and not getattr(options, option)
        ]

    names = options.names or [name for name in FIGURES if not missing(name)]
    for name in names:
        if name not in (*FIGURES, "claims"):
            parser.error(f"{name} is no experiment. Choose from claims, {', '.join(FIGURES)}.")
        for option in missing(name):
            parser.error(f"{name} needs --{option.replace('_', '-')}.")
    out = options.out or Path("results", "quick" if options.quick else "experiments")
    run = Run(options.quick, options.corpus, options.questions, options.language_model)
    try:
        out.mkdir(parents=True, exist_ok=True)
        # The first study gives JAX a CPU device for each core, which it cannot do once JAX has started.
        if run.quick:
            run.sweep(2)  # Several figures use the same program.
        else:
            jaxsem.sweep(attributes=2, target="pmi", noise=0, realizations=1, progress=False)
        for name in names:
            began = time.perf_counter()
            if name == "claims":
                claims.check(run, out)
            else:
                make_figure(name, run, out)
            print(f"{name}: {time.perf_counter() - began:.0f} s", file=sys.stderr)
    except (jaxsem.JaxsemError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")
    print(f"Wrote {out}", file=sys.stderr)


if __name__ == "__main__":
    main()
