"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

Advance = Callable[[float], None]
LINE_SECONDS = 15.0


@contextmanager
def progress_bar(label: str, total: float | None, show: bool) -> Iterator[Advance]:
    """Yield a function that advances the bar. With no `total` the bar only shows activity."""
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    console, finished = Console(stderr=True), threading.Event()
    with Progress(*columns, console=console, disable=not show, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)

        def print_lines() -> None:
            state, pause = bar.tasks[0], LINE_SECONDS
            while not finished.wait(pause):
                share = f"{state.percentage:.0f}%" if total else "at work"
                elapsed = timedelta(seconds=round(state.elapsed or 0))
                print(f"{label}: {share} after {elapsed}", file=console.file, flush=True)
                # A run of days should not fill its log.
                pause = max(pause, elapsed.total_seconds() / 20)

        if show and not console.is_interactive:
            threading.Thread(target=print_lines, daemon=True).start()
        try:
            yield lambda amount: bar.advance(task, amount)
        finally:
            finished.set()
        bar.update(task, total=total or 1, completed=total or 1)
