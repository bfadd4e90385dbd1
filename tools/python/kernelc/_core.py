"""The native code, of which each module has a copy, and the compiler."""

import importlib
import os
import sys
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
        self, source: str, folder: str, flags: tuple[str, ...], compiler: str, /
    ) -> tuple[str, bytes]: ...
    def specialize(
        self,
        what: str,
        source: object,
        headers: bytes,
        compiler: str | None,
        code: str,
        target: str,
        /,
    ) -> Exports: ...
    def snapshot(self, source: object, /) -> bytes: ...
    def cache_folder(self, *key: str) -> str: ...
    def describe_device(self, place: Place, /) -> tuple[str, str]: ...
    def report(self, entry: object, target: str, /) -> str | None: ...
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
    def hand_over(self, *calls: Arguments) -> None: ...
    def default_place(self) -> Place: ...
    def last_form(self) -> int: ...
    def synchronize(self) -> None: ...


def native() -> Core:
    return cast(Core, importlib.import_module("kernelc._native"))


def _has_toolkit(folder: str) -> bool:
    return any(os.access(f"{folder}/{name}", os.F_OK) for name in ("nvidia", "triton"))


def find_compiler() -> str | None:
    """A wheel holds an installation, and an installation holds the package in lib/python."""
    # The compiler looks there for NVIDIA's wheels and for Triton.
    if os.environ.get("KC_PACKAGE_PATH", "") != (path := ":".join(filter(_has_toolkit, sys.path))):
        os.environ["KC_PACKAGE_PATH"] = path
    # pathlib takes as long to import as a cached module does to load.
    package = __file__.rpartition("/")[0]
    for prefix in (f"{package}/_prefix", package.removesuffix("/lib/python/kernelc")):
        if os.access(compiler := f"{prefix}/bin/kernelc", os.X_OK):
            return compiler
    return None


def store(path: str, data: bytes) -> None:
    """Makes a file of the cache hold `data`. Other processes see all of it or nothing."""
    import tempfile
    from pathlib import Path

    file = Path(path)
    if file.exists() and file.read_bytes() == data:
        return
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
        partial.write(data)
    Path(partial.name).replace(file)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))
