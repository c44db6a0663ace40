"""The list of the files that implement a seam."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar

Entry = TypeVar("Entry")


class Registry(Mapping[str, Entry]):
    """Maps each name to the `attribute` of the module `package.name`.

    A module is imported when it is first looked up, so `--help` can list the names without waiting for JAX.
    """

    def __init__(self, package: str, attribute: str, names: list[str]) -> None:
        self.package, self.attribute, self.names = package, attribute, names

    def __getitem__(self, name: str) -> Entry:
        if name not in self.names:
            raise KeyError(name)
        return getattr(import_module(f"{self.package}.{name}"), self.attribute)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
