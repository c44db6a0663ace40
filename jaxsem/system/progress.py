"""Progress bars on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


@contextmanager
def progress_bar(label: str, total: float | None, show: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar. With no `total` the bar only shows activity."""
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not show, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
        if total is None:
            bar.update(task, total=1, completed=1)
        else:
            bar.update(task, completed=total)
