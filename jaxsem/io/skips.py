"""What a reader passes over. It says so once for all files, and refuses a file in which too much is bad."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ..errors import JaxsemError, require, warn

# A file may hold one malformed record in so many. More suggest that it is not what it was taken for.
ONE_IN = 100
Raw = TypeVar("Raw")
Parsed = TypeVar("Parsed")
Numbered = Iterable[tuple[int, Raw]]


class Skips:
    """Counts what was left out of any number of files, by kind."""

    def __init__(self) -> None:
        self.first: dict[str, str] = {}
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, kind: str, file: str, cause: str) -> None:
        """`kind` is a noun, and `cause` a sentence that starts with the place."""
        self.first.setdefault(kind, cause)
        self.counts[kind][file] += 1

    def add_line(self, kind: str, file: str, number: int, line: str) -> None:
        self.add(kind, file, f"{file}, line {number}: took {line!r:.80} for a {kind}.")

    def parsed(
        self, unit: str, file: str, records: Numbered[Raw], parse: Callable[[Raw], Parsed]
    ) -> Iterator[tuple[int, Parsed]]:
        """The records on which `parse` raises no error. A few others are skipped, and many are an error."""
        first, bad, seen = "", 0, 0
        for seen, (number, record) in enumerate(records, 1):
            try:
                yield number, parse(record)
            except JaxsemError as error:
                self.add(unit, file, cause := f"{file}, {unit} {number}: {error}")
                first, bad = first or cause, bad + 1
                if bad > max(ONE_IN, seen / 2):  # Do not read all of a large file of another kind.
                    break
        require(bad * ONE_IN <= seen, first + f" Of {seen:,} {unit}s, {bad:,} are bad." * (bad > 1))

    def report(self) -> None:
        for kind, by_file in self.counts.items():
            count = by_file.total()
            files = f" in {len(by_file):,} files" if len(by_file) > 1 and kind != "file" else ""
            number = f"{count:,} {kind}s{files}. The first:" if count > 1 else f"1 {kind}."
            warn(f"Skipped {number} {self.first[kind]}")
