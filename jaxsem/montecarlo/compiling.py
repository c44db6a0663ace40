"""Compiles a study's programs in threads, while the main thread traces the next or runs the last."""

from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from ..system.machine import usable_cores
from ..system.progress import Advance
from .executor import Executor


class Compiler:
    """Compiles as many programs at once as there are cores. Close it, so that none outlives its study."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(usable_cores())
        self._jobs: dict[Executor, Future[object]] = {}

    def start(self, executors: Iterable[Executor]) -> None:
        """Begin to compile the programs that are neither compiled nor under way."""
        for executor in executors:
            if executor.needs_compiling and executor not in self._jobs:
                self._jobs[executor] = self._pool.submit(executor.compile)

    def describe(self, total: int) -> str:
        """Return which of so many programs is being compiled."""
        finished = sum(job.done() for job in self._jobs.values())
        return f"Compiling {min(finished + 1, total):,} of {total:,}"

    def finish(self, executor: Executor, advance: Advance | None = None) -> None:
        """Wait for a program if it was started, and meanwhile say so through `advance`."""
        if executor not in self._jobs:
            return
        own_job = self._jobs[executor]
        while not own_job.done():
            if advance:
                advance(0, description=self.describe(len(self._jobs)))
            unfinished = [job for job in self._jobs.values() if job is own_job or not job.done()]
            wait(unfinished, return_when=FIRST_COMPLETED)
        own_job.result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
