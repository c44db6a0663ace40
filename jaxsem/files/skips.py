"""What a reader passes over. It says so once for all files, and refuses a file in which too much is bad."""

from collections import Counter, defaultdict

from ..core.errors import JaxsemError, warn

# A file may hold one malformed record in so many. More suggest that it is not what it was taken for.
ONE_IN = 100


class Skips:
    """Counts what was left out of any number of files, by kind."""

    def __init__(self) -> None:
        self.first: dict[str, str] = {}
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, kind: str, file: str, cause: str) -> None:
        """`kind` is a noun, and `cause` a sentence that starts with the place."""
        self.first.setdefault(kind, cause)
        self.counts[kind][file] += 1

    def add_title(self, file: str, number: int, line: str) -> None:
        self.add("title", file, f"{file}, line {number}: took {line!r:.80} for a title.")

    def report(self) -> None:
        for kind, by_file in self.counts.items():
            count = by_file.total()
            files = f" in {len(by_file):,} files" if len(by_file) > 1 and kind != "file" else ""
            number = f"{count:,} {kind}s{files}. The first:" if count > 1 else f"1 {kind}."
            warn(f"Skipped {number} {self.first[kind]}")


class Malformed:
    """The bad records of one file. A few go to `skips`, and many are an error."""

    def __init__(self, kind: str, file: str, skips: Skips) -> None:
        self.kind, self.file, self.skips = kind, file, skips
        self.first, self.count = "", 0

    def add(self, cause: str, seen: int) -> None:
        self.skips.add(self.kind, self.file, cause)
        self.first, self.count = self.first or cause, self.count + 1
        if self.count > max(ONE_IN, seen / 2):  # Do not read all of a large file of another kind.
            self.require_few(seen)

    def require_few(self, seen: int) -> None:
        """`seen` counts all records, the bad ones too."""
        if self.count * ONE_IN > seen:
            others = f" Of {seen:,} {self.kind}s, {self.count:,} are bad." if self.count > 1 else ""
            raise JaxsemError(self.first + others)
