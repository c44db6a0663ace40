"""What a reader passes over. It says so once, and refuses a file in which too much is bad."""

from ..core.errors import JaxsemError, warn

# A file may hold one malformed record in so many. More suggest that it is not what it was taken for.
ONE_IN = 100


class Skips:
    """Counts the records of one file, or the files of one folder, that were left out."""

    def __init__(self, what: str) -> None:
        self.what, self.first, self.first_malformed = what, "", ""
        self.count = self.malformed = 0

    def add(self, cause: str) -> None:
        """`cause` is a sentence that starts with the place."""
        self.first, self.count = self.first or cause, self.count + 1

    def add_malformed(self, cause: str, seen: int) -> None:
        self.add(cause)
        self.first_malformed, self.malformed = self.first_malformed or cause, self.malformed + 1
        if self.malformed > max(ONE_IN, seen / 2):  # Do not read all of a large file of another kind.
            self.close(seen)

    def close(self, seen: int = 0) -> None:
        """`seen` counts all records, the skipped ones too."""
        if self.malformed * ONE_IN > seen:
            others = f" Of {seen:,} {self.what}s, {self.malformed:,} are bad." if self.malformed > 1 else ""
            raise JaxsemError(self.first_malformed + others)
        if self.count:
            number = f"{self.count:,} {self.what}s. The first:" if self.count > 1 else f"1 {self.what}."
            warn(f"Skipped {number} {self.first}")
