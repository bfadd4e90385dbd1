"""The time to prove each classic kernel: the CPU time of a check, less that without the proof."""

import argparse
import re
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parent
# Less than classic/run.h, to keep the parser's time, and so its noise, small.
PROLOGUE = """
#include <kc/device.h>
#include <algorithm>
#include <cmath>
#include <numeric>
#define KERNEL(...) [[kc::kernel, kc::block(__VA_ARGS__)]]
#define POPCOUNT __builtin_popcount
using kc::Index;
"""
DRIVER = re.compile("DRIVER|template <auto Kernel>")


def cpu_milliseconds(*command: str | Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run(command, check=True)
    return 1000 * (used() - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernelc", type=Path, default=BENCH.parents[1] / "build/bin/kernelc")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", choices=["kernels", "expert", "views"], default="kernels")
    arguments = parser.parse_args()
    times: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernel.cpp")
        check = [arguments.kernelc, "build", "-fsyntax-only", source]
        for file in sorted((BENCH / "classic" / arguments.folder).glob("*.h")):
            kernel = re.sub(r"#(include|pragma once).*", "", DRIVER.split(file.read_text())[0])
            source.write_text(PROLOGUE + kernel)
            times[file.stem] = statistics.median(
                cpu_milliseconds(*check) - cpu_milliseconds(*check, "--unsafe-skip-proof")
                for _ in range(arguments.rounds)
            )
            print(f"{file.stem:24}{times[file.stem]:8.0f} ms", flush=True)
    print(f"median {statistics.median(times.values()):.0f} ms, most {max(times.values()):.0f} ms")


if __name__ == "__main__":
    main()
