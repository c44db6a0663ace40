"""Standard output and error, which must never be the reason that work is lost."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO

from ..errors import JaxsemError
from ..io.spelling import SPELL_OUT
from ..io.streams import printable


def say(message: object) -> None:
    print(printable(message), file=sys.stderr)


class _Tolerant:
    """A stream that notes a closed pipe or a full disk, and from then on drops what it is given."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.failure: OSError | None = None
        # A console that cannot show a user's word, or a σ, should not end the run either.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors=SPELL_OUT)

    def __getattr__(self, name: str) -> object:
        return getattr(self.stream, name)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = error
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())

    def write(self, text: str) -> int:
        with self._guarded():
            self.stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guarded():
            self.stream.flush()


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Output that could not be written is an error at the end, unless its reader just stopped reading."""
    output = _Tolerant(sys.stdout)
    errors = _Tolerant(sys.stderr)
    with redirect_stdout(output), redirect_stderr(errors):
        try:
            yield
        finally:
            output.flush()
            if output.failure and not isinstance(output.failure, BrokenPipeError):
                raise JaxsemError(
                    f"Cannot print the output: {output.failure.strerror}. Any files were written."
                )
