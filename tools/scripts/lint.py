"""Checks the given files, or all of them, with clang-format, clang-tidy, ruff and mypy."""

import argparse
import json
import operator
import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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

# What a source declares for itself alone, and so may mean something else in another.
OWN_NAME = re.compile(
    r"^(?:static|struct|class|enum|constexpr|const|using(?! namespace))\b"
    r"[^(=;{]*?(\w+)\s*(?:[(=;{\[]|: )",
    re.MULTILINE,
)
# clang-tidy makes these checks only in the file that it was given.
MAIN_FILE_CHECKS = {"misc-unused-using-decls": re.compile(r"^\s*using \w*::[^=;]*;", re.MULTILINE)}
BATCH_SIZE = 16

Command = Sequence[str | Path]
Check = Callable[[], bool]


def passes(command: Command) -> bool:
    """Runs a checker, and shows its output only if it objects."""
    result = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def tidy_compiled(build: Path, file: Path, *flags: str) -> Command:
    return [
        CLANG_TIDY,
        "--quiet",
        file,
        "-p",
        build,
        "--extra-arg=-Wno-pragma-once-outside-header",
        *flags,
    ]


def passes_together(build: Path, batch: list[Path]) -> bool:
    """Checks sources as one, since LLVM's headers take nine tenths of the time for each.

    Only a pass counts. An objection may come of joining them, so each half is then tried alone.
    """
    first, *others = batch
    if not others:
        return passes(tidy_compiled(build, first))
    joined = tidy_compiled(build, first, *(f"--extra-arg=-include{file}" for file in others))
    if subprocess.run(joined, cwd=ROOT, capture_output=True, check=False).returncode:
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return False not in [passes_together(build, half) for half in halves]
    return False not in [
        passes(tidy_compiled(build, file, f"--checks=-*,{check}"))
        for check, subject in MAIN_FILE_CHECKS.items()
        for file in others
        if subject.search(file.read_text())
    ]


def form_batches(compiled: Mapping[Path, str]) -> list[list[Path]]:
    """The sources of a batch have the same flags and namespaces, and no own name in common."""
    batches: list[tuple[str, set[str], list[Path]]] = []
    for file, command in compiled.items():
        text = file.read_text()
        namespaces = re.findall(r"^using namespace .*", text, re.MULTILINE)
        flags, names = f"{command.partition(' -o ')[0]} {namespaces}", set(OWN_NAME.findall(text))
        for their_flags, their_names, batch in batches:
            if flags == their_flags and not names & their_names and len(batch) < BATCH_SIZE:
                their_names |= names
                batch.append(file)
                break
        else:
            batches.append((flags, names, [file]))
    return [batch for _, _, batch in batches]


def project_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def within(file: Path, *folders: str) -> bool:
    return any(file.is_relative_to(ROOT / folder) for folder in folders)


def tidy_checks(files: list[Path], build: Path) -> list[Check]:
    database = json.loads((build / "compile_commands.json").read_text())
    compiled = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    headers = {
        os.path.relpath(header, build)
        for file in files
        for header in re.findall(r"-include-pch -Xclang \"?(/.*?\.pch)", compiled.get(file, ""))
    }
    if headers:
        subprocess.run(["cmake", "--build", build, "--target", *headers], check=True)

    with_llvm = {
        file: compiled[file]
        for file in files
        if "/llvm-" in compiled.get(file, "") and not within(file, "test")
    }
    checks: list[Check] = [
        partial(passes_together, build, batch) for batch in form_batches(with_llvm)
    ]
    for file in files:
        if file in with_llvm:
            continue
        # A header of the compiler or the runtime takes the flags of the nearest source.
        for_users = within(file, "test", "docs", "tools/bench", "include/kc")
        if file in compiled or (file.suffix == ".h" and not for_users):
            checks.append(partial(passes, tidy_compiled(build, file)))
        elif not NOT_A_PROGRAM.search(text := file.read_text(errors="replace")):
            first_run = re.search(r"RUN:.*", text)
            flags = re.findall(r" (-D\w+(?:=\w+)?|-std=\S+)", first_run[0]) if first_run else []
            checks.append(partial(passes, [CLANG_TIDY, "--quiet", file, "--", *USER_FLAGS, *flags]))
    return checks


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
    checks: list[Check] = [partial(passes, command) for command in commands]
    if not arguments.format:
        # A header is checked with each source that includes it, and alone only on request.
        sources = [
            file for file in cxx if file.suffix == ".cpp" or (file.suffix == ".h" and file in named)
        ]
        checks += tidy_checks(sources, arguments.build)

    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0))))
    with ThreadPoolExecutor(jobs) as pool:
        failed = list(pool.map(operator.call, checks)).count(False)
    print(f"{len(cxx)} C++ and {len(python)} Python files: {failed} of {len(checks)} runs failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
