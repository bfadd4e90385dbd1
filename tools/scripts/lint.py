"""Checks the given files, or all of them, with clang-format, clang-tidy, ruff and mypy."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CLANG_FORMAT, CLANG_TIDY = "clang-format-22", "clang-tidy-22"
# Without the plugin, Clang does not know the kc attributes.
USER_FLAGS = [
    "-xc++",
    "-std=c++20",
    "-Wno-unknown-attributes",
    "-Wno-pragma-once-outside-header",
    f"-I{ROOT / 'include'}",
    f"-I{ROOT / 'test/Inputs'}",
    "-isystem/usr/include/eigen3",
]
# Tests that are wrong on purpose, and those that are several files in one.
NOT_A_PROGRAM = re.compile(r"expected-(error|warning)|RUN: +(not|%exits|split-file|%verify)\b")

Command = Sequence[str | Path]


def passes(command: Command) -> bool:
    """Runs a checker, and shows its output only if it objects."""
    result = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def project_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def within(file: Path, *folders: str) -> bool:
    return any(file.is_relative_to(ROOT / folder) for folder in folders)


def tidy_commands(files: list[Path], build: Path) -> list[Command]:
    database = json.loads((build / "compile_commands.json").read_text())
    compiled = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    headers = {
        os.path.relpath(header, build)
        for file in files
        for header in re.findall(r"-include-pch -Xclang \"?(/.*?\.pch)", compiled.get(file, ""))
    }
    if headers:
        subprocess.run(["cmake", "--build", build, "--target", *headers], check=True)

    commands: list[Command] = []
    for file in files:
        tidy: Command = [CLANG_TIDY, "--quiet", file]
        # A header of the compiler or the runtime takes the flags of the nearest source.
        for_users = within(file, "test", "docs", "tools/bench", "include/kc")
        if file in compiled or (file.suffix == ".h" and not for_users):
            commands.append([*tidy, "-p", build, "--extra-arg=-Wno-pragma-once-outside-header"])
        elif not NOT_A_PROGRAM.search(text := file.read_text(errors="replace")):
            first_run = re.search(r"RUN:.*", text)
            flags = re.findall(r" (-D\w+(?:=\w+)?|-std=\S+)", first_run[0]) if first_run else []
            commands.append([*tidy, "--", *USER_FLAGS, *flags])
    return commands


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev lint", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="files or folders")
    parser.add_argument("--format", action="store_true", help="only reformat them")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    files = project_files()
    if named := [path.resolve() for path in arguments.files]:
        for path in named:
            if not any(file.is_relative_to(path) for file in files):
                parser.error(f"{path} is not part of the project")
        files = [file for file in files if any(file.is_relative_to(path) for path in named)]
    cxx = [file for file in files if file.suffix in (".cpp", ".h", ".cu")]
    python = [file for file in files if file.suffix == ".py"]

    commands: list[Command] = []
    if cxx:
        mode = ["-i"] if arguments.format else ["--dry-run", "--Werror"]
        commands.append([CLANG_FORMAT, *mode, *cxx])
    if python:
        commands.append(["ruff", "format", *([] if arguments.format else ["--diff"]), *python])
    if python and not arguments.format:
        commands.append(["ruff", "check", *python])
        if typed := [file for file in python if not within(file, "test")]:
            commands.append(["mypy", *typed])
    if not arguments.format:
        # A header is checked with each source that includes it, and alone only on request.
        sources = [
            file for file in cxx if file.suffix == ".cpp" or (file.suffix == ".h" and file in named)
        ]
        commands += tidy_commands(sources, arguments.build)

    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0))))
    with ThreadPoolExecutor(jobs) as pool:
        failed = list(pool.map(passes, commands)).count(False)
    print(f"{len(cxx)} C++ and {len(python)} Python files: {failed} of {len(commands)} runs failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
