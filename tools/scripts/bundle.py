"""Prebuilds the executing tests and the benchmarks, for a GPU machine that has no Clang."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INPUTS = ROOT / "test/Inputs"
BENCH = ROOT / "tools/bench"
NVCC = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
# The runner goes through this list, and its presence marks a folder as a bundle.
MANIFEST = "kernelc-bundle.txt"

# Copies a source into the bundle, and compiles it into the cache that `harness.load` reads.
FILL_CACHE = """
import os, shutil, sys
package, source, _, copy = sys.argv[1:]
folder = os.path.dirname(copy)
sys.path.insert(0, package)
os.environ["KC_CACHE_DIR"] = f"{folder}/cache"
import kernelc
kernelc.load(source, flags=["--arch=sm_90a", "--no-cpu"])
shutil.copytree(f"{package}/kernelc", f"{folder}/kernelc", dirs_exist_ok=True)
shutil.copy(source, copy)
"""

Command = Sequence[str | Path]


@dataclass
class Item:
    """One thing that the runner runs."""

    name: str
    # Each file of the bundle that it needs, with a command that `-o FILE` completes.
    products: dict[str, Command]
    # The CMake target to build first.
    target: str = ""


class Collector:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.compile: Command = [build / "bin/kernelc", "build", "-s"]

    def program(self, name: str, arguments: Command) -> Item:
        return Item(name, {name: [*self.compile, f"-I{INPUTS}", *arguments]})

    def run_lines(self, file: Path, name: str) -> Iterator[Item]:
        """A program for each `RUN: %run` line."""
        text = re.sub(r"\\\n.*?RUN:", " ", file.read_text(errors="replace"))
        values = {"%s": file, "%S": file.parent, "%inputs": INPUTS, "%root": ROOT}
        for number, line in enumerate(re.findall(r"RUN: *%run +([^|\n]*)", text), 1):
            for key, value in values.items():
                line = re.sub(rf"{key}\b", shlex.quote(str(value)), line)
            yield self.program(name if number == 1 else f"{name}-{number}", shlex.split(line))

    def tests(self) -> Iterator[Item]:
        for file in sorted((ROOT / "test").rglob("*")):
            if file.suffix in (".cpp", ".test") and "Inputs" not in file.relative_to(ROOT).parts:
                yield from self.run_lines(file, str(file.relative_to(ROOT).with_suffix("")))
        for file in sorted((ROOT / "docs/examples").glob("*.cpp")):
            yield self.program(f"examples/{file.stem}", [file])
        if Path(NVCC).exists():
            for script in sorted((ROOT / "test/Interop/Inputs").glob("*.sh")):
                name = f"test/Interop/nvcc-{script.stem}"
                yield Item(name, {name: [script, self.compile[0], NVCC]})
        for note in sorted((self.build / "programs/unit").glob("*.gpu")):
            name = f"unit/{note.stem}"
            yield Item(name, {name: ["strip", note.read_text()]}, target=note.stem)

    def benchmarks(self) -> Iterator[Item]:
        """Each script that uses the harness, with the sources that it loads."""
        compilers: dict[str, Command] = {
            ".cpp": [*self.compile, "-shared", "--no-cpu"],
            ".cu": [NVCC, "-O3", "-std=c++20", "-arch=sm_90a", "-shared", "-Xcompiler=-fPIC,-s"],
        }
        for script in sorted(BENCH.glob("*.py")):
            text = script.read_text()
            if re.search(r"^import harness$", text, re.MULTILINE):
                products: dict[str, Command] = {}
                for name in re.findall(r'harness\.Library\("([^"]+)"\)', text):
                    source = BENCH / name
                    products[f"bench/{name}.so"] = [
                        *compilers[source.suffix],
                        source,
                        *flags_of(source),
                    ]
                for name in re.findall(r'harness\.load\("([^"]+)"\)', text):
                    fill: Command = [sys.executable, "-c", FILL_CACHE, self.build / "lib/python"]
                    products[f"bench/{name}"] = [*fill, BENCH / name]
                yield Item(f"bench/{script.name}", products)

    def extras(self, path: Path) -> Iterator[Item]:
        """Programs from outside the project. They may include headers from the folder above."""
        for file in sorted(path.rglob("*.cpp")) if path.is_dir() else [path]:
            name = f"extra/{file.parent.name}/{file.stem}"
            text = file.read_text(errors="replace")
            if lines := list(self.run_lines(file, name)):
                yield from lines
            elif file == path or (
                re.search(r"\bmain\(", text) and not re.match(r"// expect: (?!run)", text)
            ):
                yield self.program(name, [file, f"-I{file.parent.parent}", *flags_of(file)])


def flags_of(source: Path) -> list[str]:
    """What the source's `// flags:` lines ask for, and the files of its `// sources:` lines."""
    text = source.read_text(errors="replace")
    flags, others = (
        shlex.split(" ".join(re.findall(rf"^// {key}: (.*)", text, re.MULTILINE)))
        for key in ("flags", "sources")
    )
    return [*flags, *(str(source.parent / other) for other in others)]


def make(output: Path, command: Command) -> bool:
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        subprocess.check_output([*command, "-o", output], stderr=subprocess.STDOUT, text=True)
    except subprocess.CalledProcessError as error:
        print(f"cannot build {output}:\n{error.output}", file=sys.stderr)
    except OSError as error:
        print(f"cannot build {output}: {error}", file=sys.stderr)
    return output.exists()


def write_bundle(folder: Path, items: list[Item]) -> bool:
    """Whatever fails to build stays in the manifest, so that the runner reports it too."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "bench").mkdir(parents=True)
    (folder / MANIFEST).write_text("".join(f"{item.name}\n" for item in items))
    shutil.copy(Path(__file__).with_name("runner.py"), folder / "run")
    for file in [*BENCH.glob("*.py"), *BENCH.glob("*.h")]:
        shutil.copy(file, folder / "bench")
    products = {folder / path: how for item in items for path, how in item.products.items()}
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0))))
    with ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(make, products, products.values())))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bundle", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, or a bundle to replace")
    parser.add_argument("extras", nargs="*", type=Path, help="more programs, or folders of them")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="of names")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    folder = arguments.folder.resolve()
    if (
        folder.exists()
        and not (folder / MANIFEST).exists()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        parser.error(f"{folder} exists and is not a bundle")

    collector = Collector(arguments.build)
    items = [*collector.tests(), *collector.benchmarks()]
    for path in map(Path.resolve, arguments.extras):
        if not path.exists() or path.is_relative_to(folder):
            parser.error(f"{path} is missing, or inside the bundle")
        items += collector.extras(path)
    items = [item for item in items if arguments.only.search(item.name)]
    if not items:
        parser.error("nothing matches --only")

    targets = [item.target for item in items if item.target]
    if targets and subprocess.call(["cmake", "--build", arguments.build, "--target", *targets]):
        return 1
    complete = write_bundle(folder, items)
    megabytes = sum(file.stat().st_size for file in folder.rglob("*")) / 1e6
    print(f"{len(items)} tests and benchmarks, {megabytes:.1f} MB; start them with {folder}/run")
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
