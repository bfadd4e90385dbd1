"""The native code, of which each module has a copy, and the compiler."""

import importlib
import os
from collections.abc import Callable
from typing import Protocol, TypeAlias, cast

# A GPU's ordinal.
Place: TypeAlias = int
ON_CPU = -1

# A file's manifest, its stubs, its entries, and its source if it has templates.
Exports: TypeAlias = tuple[str, str, list[object], object | None]
# An array's scalar, its rank, whether it is complex, and its partition.
ArrayKind: TypeAlias = tuple[int, int, bool, tuple[int, ...] | None]
Kind: TypeAlias = type | ArrayKind
Arguments: TypeAlias = tuple[object, ...]


class Core(Protocol):
    release: str
    Entry: type
    Chooser: type

    def exports(self) -> list[Exports]: ...
    def build_module(
        self, source: str, flags: tuple[str, ...], compiler: str, /
    ) -> tuple[str, bytes]: ...
    def specialize(
        self,
        what: str,
        source: object,
        headers: bytes,
        compiler: str | None,
        code: str,
        place: Place,
        /,
    ) -> Exports: ...
    def classify(
        self, subject_of: Callable[[Arguments, int], str], arguments: Arguments, /
    ) -> tuple[Place, *tuple[Kind, ...]]: ...
    def bench(
        self,
        work: Callable[[], object],
        place: Place,
        stream: int,
        rounds: int,
        warm_up: int,
        flush_l2: bool,
        /,
    ) -> tuple[float, float, float, int, bool, str]: ...
    def check_integers(self, array: object, guarantee: int, /) -> None: ...
    def remember_covers(self, plain: Callable[..., object], /) -> object: ...
    def default_place(self) -> Place: ...
    def last_form(self) -> int: ...
    def synchronize(self) -> None: ...


def native() -> Core:
    return cast(Core, importlib.import_module("kernelc._native"))


def find_compiler() -> str | None:
    """A wheel holds an installation, and an installation holds the package in lib/python."""
    # pathlib takes as long to import as a cached module does to load.
    package = __file__.rpartition("/")[0]
    for prefix in (f"{package}/_prefix", package.removesuffix("/lib/python/kernelc")):
        if os.access(compiler := f"{prefix}/bin/kernelc", os.X_OK):
            return compiler
    return None
