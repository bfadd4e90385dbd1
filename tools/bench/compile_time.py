"""Compiles vecadd for one GPU architecture with kernelc and with nvcc, in turns. Needs no GPU."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    # Of the largest process.
    peak_megabytes: float


def cost_of(command: list[str | Path]) -> Cost:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise SystemExit(f"FAILED: {command[0]}")
    wall = time.perf_counter() - start
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernelc", default=ROOT / "build/bin/kernelc")
    parser.add_argument("--nvcc", default=shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc")
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()

    theirs = [arguments.nvcc, "-arch=sm_90a", "-std=c++20", ROOT / "tools/bench/vecadd_program.cu"]
    ours = [arguments.kernelc, "build", "--arch=sm_90a", ROOT / "docs/examples/vecadd.cpp"]
    commands = {"nvcc": theirs, "kernelc": ours, "kernelc --no-cpu": [*ours, "--no-cpu"]}
    for title, flags in ("To an object", ["-O2", "-c"]), ("To a program", ["-O2"]):
        costs: dict[str, list[Cost]] = {name: [] for name in commands}
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(1 + arguments.rounds):
                for name, command in commands.items():
                    costs[name].append(cost_of([*command, *flags, "-o", f"{folder}/output"]))
        # The first round only fills the file cache.
        medians = {
            name: Cost(*map(statistics.median, zip(*runs[1:], strict=True)))
            for name, runs in costs.items()
        }
        peer = medians["nvcc"]
        print(title)
        for name, (wall, cpu, peak) in medians.items():
            print(
                f"  {name:18} wall {wall:5.2f} s ({wall / peer.wall_seconds:.2f} of nvcc)"
                f"  CPU {cpu:5.2f} s ({cpu / peer.cpu_seconds:.2f} of nvcc)  peak {peak:4.0f} MB"
            )


if __name__ == "__main__":
    main()
