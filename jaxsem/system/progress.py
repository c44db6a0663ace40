"""Times work, and shows its progress on stderr: a bar in a terminal, or a line now and then in a log."""

import statistics
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from importlib import import_module
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

Result = TypeVar("Result")
# It takes the amount, and any of Rich's settings of a task, such as a new `total` or `description`.
Advance = Callable[..., None]
LINE_SECONDS = 15.0


@contextmanager
def progress_bar(label: str, total: float | None, show: bool) -> Iterator[Advance]:
    """Yield a function that advances the bar. With no `total` the bar only shows activity."""
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    # Some versions of Rich print a blank line even for a bar that is disabled.
    console = Console(stderr=True, quiet=not show)
    in_notebook = console.is_jupyter
    if in_notebook:
        # Rich's own bar for notebooks needs ipywidgets, so plain text is redrawn instead. Jupyter cannot
        # erase a line, so the bar expands to a constant width.
        console = Console(
            stderr=True, quiet=not show, force_jupyter=False, force_terminal=True, color_system=None
        )
    finished = threading.Event()
    with Progress(
        *columns, console=console, disable=not show, redirect_stdout=False, expand=in_notebook
    ) as bar:
        task = bar.add_task(label, total=total)

        def print_lines() -> None:
            state = bar.tasks[0]
            pause = LINE_SECONDS
            while not finished.wait(pause):
                share = f"{state.percentage:.0f}%" if total else "at work"
                elapsed = timedelta(seconds=round(state.elapsed or 0))
                seconds = state.time_remaining
                left = f", about {timedelta(seconds=seconds)} left" if seconds else ""
                print(f"{state.description}: {share} after {elapsed}{left}", file=console.file, flush=True)
                # A run of days should not fill its log.
                pause = max(pause, elapsed.total_seconds() / 20)

        if show and not console.is_interactive:
            threading.Thread(target=print_lines, daemon=True).start()
        try:
            yield lambda amount, **changes: bar.update(task, advance=amount, **changes)
        finally:
            finished.set()
        bar.update(task, total=total or 1, completed=total or 1)


@contextmanager
def status_line(text: str, show: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that changes a line which goes away at the end. A log gets only the first `text`."""
    console = Console(stderr=True)
    is_live = show and console.is_interactive
    if show and not is_live:
        print(text, file=console.file, flush=True)
    with console.status(text) if is_live else nullcontext() as status:
        yield lambda text: status.update(text) if status else None


def import_tqdm_quietly() -> None:
    """Import tqdm before a library does, without its warning that a notebook lacks ipywidgets."""
    with warnings.catch_warnings(), suppress(ImportError):
        warnings.filterwarnings("ignore", "IProgress not found")
        import_module("tqdm.auto")


def seconds(work: Callable[[], Result]) -> tuple[float, Result]:
    """Return how long `work` takes, waiting for JAX to finish, and its result."""
    import jax

    began = time.perf_counter()
    result = jax.block_until_ready(work())
    return time.perf_counter() - began, result


def steady_seconds(work: Callable[[], object], budget: float = 0.2) -> float:
    """Return the median time of as many runs as fit in `budget` seconds, and at least one."""
    times = [seconds(work)[0]]
    while sum(times) < budget and len(times) < 100:
        times.append(seconds(work)[0])
    return statistics.median(times)
