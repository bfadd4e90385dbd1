#!/usr/bin/env python3
"""Runs the tests of this bundle side by side on the GPU, then its benchmarks one at a time."""

import argparse
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
SANITIZER_OBJECTS = 86


@dataclass
class Result:
    name: str
    seconds: float
    output: str
    # Empty if it passed.
    failure: str


def is_benchmark(name: str) -> bool:
    return name.startswith("bench/")


def execute(command: list[str], timeout: float) -> tuple[str, str]:
    """Returns the output and the failure. A time-out also ends whatever the command started."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            process_group=0,
        )
    except OSError as error:
        return "", f"cannot start: {error.strerror}"
    try:
        output = process.communicate(timeout=timeout)[0]
    except (subprocess.TimeoutExpired, KeyboardInterrupt) as reason:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        if isinstance(reason, KeyboardInterrupt):
            raise
        return process.communicate()[0], f"no result in {timeout:g} s"
    return output, f"exit status {process.returncode}" if process.returncode else ""


def only_traps(output: str) -> bool:
    """Whether all that compute-sanitizer found is kernels' own checks, which tests set off."""
    traps = output.count("========= Trace/breakpoint trap")
    return traps > 0 and f"ERROR SUMMARY: {traps} error" in output and "FAILED" not in output


def run(name: str, wrapper: list[str], timeout: float) -> Result:
    start = time.monotonic()
    output, failure = execute([*wrapper, str(BUNDLE / name)], timeout)
    if failure == f"exit status {SANITIZER_OBJECTS}" and only_traps(output):
        failure = ""
    if not failure and not is_benchmark(name) and "PASSED" not in output:
        failure = "did not print PASSED"
    return Result(name, time.monotonic() - start, output, failure)


def report(results: list[Result], logs: Path | None) -> None:
    """The summary comes last, where a truncated log keeps it."""
    if logs:
        logs.write_text("".join(f"==== {result.name}\n{result.output}" for result in results))
    failed = [result for result in results if result.failure]
    for result in failed:
        print(f"==== {result.name}", *result.output.splitlines()[-12:], sep="\n")
    for result in results:
        if is_benchmark(result.name) and not result.failure:
            print(f"==== {result.name}\n{result.output}", end="")
    print()
    for result in failed:
        print(f"FAILED  {result.name:40} {result.seconds:6.1f} s  {result.failure}")
    slowest = max(results, key=lambda result: result.seconds)
    print(
        f"{len(results) - len(failed)} passed, {len(failed)} failed on {os.environ['KC_DEVICE']}; "
        f"the slowest was {slowest.name}, at {slowest.seconds:.1f} s"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", type=re.compile, default="", metavar="REGEX", help="run the names that match")
    add("--skip", type=re.compile, default="^$", metavar="REGEX", help="leave out those that do")
    add("--list", action="store_true", help="print the names and stop")
    add(
        "--sanitize",
        choices=["memcheck", "racecheck", "synccheck", "initcheck"],
        help="run the tests, and no benchmarks, under compute-sanitizer",
    )
    add("--device", default="gpu", help="KC_DEVICE, whatever the environment says (default: gpu)")
    add("--jobs", "-j", type=int, default=8, help="tests at a time (default: 8)")
    add("--timeout", type=float, default=120, help="seconds for each (default: 120)")
    add("--log", type=Path, metavar="FILE", help="keep all output here")
    arguments = parser.parse_args()

    names = (BUNDLE / "kernelc-bundle.txt").read_text().splitlines()
    names = [
        name for name in names if arguments.only.search(name) and not arguments.skip.search(name)
    ]
    wrapper = []
    if arguments.sanitize:
        names = [name for name in names if not is_benchmark(name)]
        sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
        # Without this, a tensor has room behind it where the sanitizer sees no fault.
        os.environ["KC_EXACT_ALLOCATIONS"] = "1"
        # Tests provoke errors of the driver on purpose.
        wrapper = [
            sanitizer,
            f"--tool={arguments.sanitize}",
            f"--error-exitcode={SANITIZER_OBJECTS}",
            "--print-limit=0",
            "--report-api-errors=no",
        ]
    if not names:
        parser.error("nothing matches")
    if arguments.list:
        print(*names, sep="\n")
        return 0

    os.environ["KC_DEVICE"] = arguments.device
    tests = [name for name in names if not is_benchmark(name)]
    with ThreadPoolExecutor(max(arguments.jobs, 1)) as pool:
        results = list(pool.map(lambda name: run(name, wrapper, arguments.timeout), tests))
    results += [
        run(name, [sys.executable], arguments.timeout) for name in names if is_benchmark(name)
    ]
    report(results, arguments.log)
    return int(any(result.failure for result in results))


if __name__ == "__main__":
    sys.exit(main())
