"""Runs random kernels as plain host code with every check, to learn what each trial must do."""

import hashlib
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .commands import HOST, PRECOMPILE, output_of
from .kernels import Kernel, program

PARTS = ["oracle.cpp", "threads.cpp", "memory.cpp", "arithmetic.cpp"]
HEADERS = ["reference.h", "machine.h", "prelude.h", "trial.h"]
# A fortified longjmp refuses to change stacks.
FLAGS = ["-std=c++20", "-w", "-ffp-contract=off", "-U_FORTIFY_SOURCE"]
CHECKS = [
    "-fsanitize=signed-integer-overflow,integer-divide-by-zero,shift-exponent,float-cast-overflow",
    "-fsanitize=array-bounds",
    "-fsanitize-minimal-runtime",
]
COUNT_ITERATIONS = """\
#define for(...) for (__VA_ARGS__) if (!oracle::iterate()) {} else
#define while(...) while (oracle::iterate() && (__VA_ARGS__))
"""


@dataclass(frozen=True)
class Trial:
    """A launch, and what the oracle saw of it. host/machine.h explains the faults and the notes."""

    kernel: str
    arguments: str
    fault: str
    checksum: str
    notes: frozenset[str]


def parse(line: str) -> Trial:
    kernel, arguments, fault, checksum, notes = line.split("|")
    return Trial(kernel, arguments.strip(), fault, checksum, frozenset(notes.split()))


class Oracle:
    def __init__(self, clang: str, scratch: Path, kept: Path) -> None:
        self.compile = [clang, *FLAGS]
        self.scratch, self.kept = scratch, kept
        self.lock = threading.Lock()
        self.version = b"".join(
            file.read_bytes() for file in [Path(__file__), *(HOST / f for f in PARTS + HEADERS)]
        )

    @cached_property
    def prebuilt(self) -> tuple[Path, Path]:
        """The machine's object file, and the precompiled header for kernels."""
        source, machine = self.scratch / "machine.cpp", self.scratch / "machine.o"
        header = self.scratch / "reference.pch"
        source.write_text("".join(f"#include <{part}>\n" for part in PARTS))
        output_of("setup", [*self.compile, "-O2", f"-I{HOST}", "-c", source, "-o", machine])
        output_of("setup", [*self.compile, *CHECKS, *PRECOMPILE, HOST / HEADERS[0], "-o", header])
        return machine, header

    def trials(self, kernels: list[Kernel], folder: Path) -> list[Trial]:
        source = COUNT_ITERATIONS + program(kernels)
        key = hashlib.sha256(self.version + source.encode()).hexdigest()[:16]
        kept = self.kept / f"{key}.trials"
        if not kept.exists():
            self.kept.mkdir(exist_ok=True)
            partial = kept.with_suffix(".partial")
            partial.write_text(self.run(source, folder))
            partial.replace(kept)
        return [parse(line) for line in kept.read_text().splitlines()]

    def run(self, source: str, folder: Path) -> str:
        with self.lock:
            machine, header = self.prebuilt
        file, oracle = folder / "oracle.cpp", folder / "oracle"
        file.write_text(source)
        flags = [*CHECKS, "-fno-sanitize-link-runtime", "-include-pch", str(header)]
        output_of("oracle's build", [*self.compile, *flags, file, machine, "-o", oracle])
        return output_of("oracle's runs", [oracle])
