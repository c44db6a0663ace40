"""Lists the commands, and makes the program `jaxsem` of them."""

import atexit
import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from typing import Annotated

import typer

import jaxsem

from ..core.options import Record
from ..errors import JaxsemError, LostContact
from .console import say, tolerant_streams
from .dispatch import run
from .flags import RefusesRepeats, as_function

# Each is the function of that name, in the file of that name in studies/.
COMMANDS = {
    "sweep": """Measure analogy accuracy against dimension in an attribute model, by Monte Carlo.

    --target, --noise, --attributes, --keep, --pairs and --prune-attribute take comma-separated lists, and
    --vary makes an axis of another model or scoring option.

    Example: jaxsem sweep --attributes 8 --target pmi --noise 0,0.1 --dims 1..64 --out results/first""",
    "merge": """Join shards, or studies that differ only in their grids or their numbers of realizations.

    Example: jaxsem merge results/shard-* --out results/whole""",
    "report": """Print the tables of a saved result again, and draw one of its plots.

    Example: jaxsem report results/sweep --plot heatmap --x dim --y noise""",
    "count": """Count how often words occur together.

    It reads plain text, WikiExtractor's files, JSON Lines, CSV, Parquet and MediaWiki dumps, also compressed.

    Example: jaxsem count wikipedia/ --vocab 10000 --window 5 --out counts.npz""",
    "analyze": """Measure analogy accuracy against dimension on real text.

    Example: jaxsem analyze counts.npz --questions google --dims 10,30,100,300""",
    "embed": """Make word vectors from a corpus or from counts.

    Example: jaxsem embed wikipedia/ --method sgns --dim 100 --out vectors.bin""",
    "evaluate": """Score word vectors, or a language model's, on analogy questions and word similarity.

    Example: jaxsem evaluate hf:openai-community/gpt2 --dims 10,30,100,300 --out results/gpt2""",
    "query": """Answer one analogy: A is to B as C is to what?

    Example: jaxsem query vectors.bin man king woman""",
    "align": """Compare two sets of word vectors on the words that they share.

    Example: jaxsem align hf:openai-community/gpt2 vectors.bin""",
    "attributes": """Find the attributes in word vectors, and fit the model to each family's words.

    Example: jaxsem attributes counts.npz --questions google --dim 100""",
    "geometry": """Test whether the words of a concept lie on a cycle, a line, a map or a tree.

    Example: jaxsem geometry hf:openai-community/gpt2 --concept months,years --out results/shapes""",
    "cspmi": """Relate csPMI to analogy accuracy and to distance, beside the figures of Ethayarajh et al.

    Example: jaxsem cspmi counts.npz --words man woman king queen""",
    "compare": """Check that embeddings learned by gradient descent match the closed form.

    --vary makes an axis of a training or model option, such as learning_rate.

    Example: jaxsem compare --attributes 8 --dims 8 --method l2""",
    "sample": """Write a corpus that is drawn from a model, with its questions and its exact vectors.

    Example: jaxsem sample --attributes 6 --pairs 1e6 --out drawn""",
    "bench": """Time NumPy, eager JAX, jit and vmap on this machine's CPU, GPU or TPU.

    With --check, test the device instead.

    Example: jaxsem bench --attributes 8 --batch 1,64 --precision float32""",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jaxsem {jaxsem.__version__}")
        raise typer.Exit


def _jaxsem(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Why, and from which dimension on, king − man + woman ≈ queen.

    Example: jaxsem sweep
    """


def app_for(*names: str) -> typer.Typer:
    """Only these commands are imported and get their flags, so that `jaxsem --help` need not wait for JAX."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_jaxsem)
    for name, summary in COMMANDS.items():
        function = as_function(name, _interruptible) if name in names else lambda: None
        app.command(name, help=summary, cls=RefusesRepeats)(function)
    return app


def _interruptible(name: str, flags: Record) -> None:
    try:
        run(name, flags)
    except KeyboardInterrupt as interrupt:
        say(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
        sys.stdout.flush()
        # A compiled call may still be running. Python's own exit would wait for it, or crash under it.
        os._exit(128 + signal.SIGINT)


def main(arguments: list[str] | None = None) -> None:
    # Imports and tracing make many objects that last. Searching them for cycles, again and again and once
    # more at exit, is wasted time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            with tolerant_streams():
                arguments = sys.argv[1:] if arguments is None else arguments
                app_for(*[word for word in arguments if word in COMMANDS][:1])(arguments, prog_name="jaxsem")
        except JaxsemError as error:
            with suppress(OSError):
                say(f"Error: {error}")
            if isinstance(error, LostContact):
                # JAX's exit handler would wait a minute for the lost process, and then abort.
                os._exit(2)
            sys.exit(2)
