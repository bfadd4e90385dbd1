"""Compiles the C++ and CUDA examples of the manual. docs/contributing.md says how to write one."""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BLOCK = re.compile(
    r"(?:^<!-- example(?P<flags>[^:\n]*):(?P<context>(?:(?!-->).)*)-->\n)?"
    r"^ *```(?P<language>[^\n]*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)
SUFFIXES = {"cpp": ".cpp", "c++": ".cpp", "cuda": ".cu"}
PRELUDE = "#include <kc/kc.h>\n#include <kc/kernels.h>\n"


@dataclass
class Example:
    page: Path
    # Of the first line of code.
    line: int
    language: str
    code: str
    context: str
    flags: list[str]

    def source(self):
        """The code in its context, on the same lines as in the page."""
        before, *middle, after = self.context.split("@")
        code = self.code
        if middle:
            head, tail = code.rsplit("\n\n", 1)
            code = f"{head}\n{' '.join(middle[0].split())}\n{tail}"
        return "\n" * (self.line - 2 - before.count("\n")) + f"{before}\n{code}{after}\n"

    def expected_errors(self):
        return {
            self.line + offset: (found[1] or "").strip()
            for offset, text in enumerate(self.code.splitlines())
            if (found := re.search(r"// (?:error|warning)(?::(.*))?$", text))
        }


def read_examples(page):
    text = page.read_text()
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("code")) + 1
        flags = shlex.split(block["flags"] or "")
        yield Example(page, line, block["language"], block["code"], block["context"] or "@", flags)


class Checker:
    def __init__(self, kernelc, folder):
        self.kernelc, self.folder = kernelc, folder
        report = self.call("doctor").stdout
        headers = re.search(r"^ok +cuda-check .*? \(with (.*)\)$", report, re.MULTILINE)
        self.cuda = Path(headers[1]) if headers else folder
        header = folder / "prelude.h"
        header.write_text(PRELUDE)
        self.prelude = folder / "prelude.pch"
        self.call("build", "-c", "-xc++-header", header, "-o", self.prelude).check_returncode()

    def call(self, *arguments):
        return subprocess.run(
            [self.kernelc, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def lacks_toolkit(self, example):
        headers = re.findall(r"#include <(cu\w*\.h)>", example.source())
        if example.language == "cuda":
            headers.append("cuda_runtime.h")
        return any(not (self.cuda / header).exists() for header in headers)

    def find_fault(self, example):
        """What is wrong with the example, if anything."""
        file = self.folder / (example.page.stem + SUFFIXES[example.language])
        file.write_text(source := example.source())
        warns = "// warning" in source
        if example.language == "cuda":
            command = ["check"]
        elif re.search(r"\bint main\(", source):
            command = ["run", f"-I{ROOT / 'test/Inputs'}"]
        elif warns:
            command = ["build", "--emit=cubin", "-include", "kc/kc.h", "-o", self.folder / "cubin"]
        else:
            command = ["check", "-include-pch", self.prelude, "-isystem", self.cuda]
        result = self.call(*command, *example.flags, file)

        expected = example.expected_errors()
        found = re.findall(
            r"^(?:.*?:(\d+):\d+: )?(?:fatal )?(?:error|warning): (.*)", result.stdout, re.MULTILINE
        )
        matched = [
            int(line or 0)
            for line, message in found
            if expected.get(int(line or 0), "\n") in message
        ]
        if len(matched) < len(found) or result.returncode != (1 if expected and not warns else 0):
            return f"status {result.returncode}\n{result.stdout}"
        if missing := sorted(expected.keys() - matched):
            return f"no such error on the lines {missing}\n{result.stdout}"
        return None


def check(kernelc, pages):
    examples = [each for page in pages for each in read_examples(page) if each.language in SUFFIXES]
    failed = skipped = 0
    with tempfile.TemporaryDirectory() as folder:
        checker = Checker(kernelc, Path(folder))
        for example in examples:
            if checker.lacks_toolkit(example):
                skipped += 1
            elif fault := checker.find_fault(example):
                failed += 1
                print(f"{example.page}:{example.line}: FAILED: {fault}")
    print(f"{len(examples)} examples: {failed} failed, {skipped} need the CUDA Toolkit's headers")
    return int(failed > 0 or not examples)


def print_block(page, text):
    blocks = [example.code for example in read_examples(page) if text in example.code]
    if len(blocks) != 1:
        sys.exit(f"{page} has {len(blocks)} blocks with '{text}'")
    print(blocks[0], end="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="kernelc, then pages (default: all)")
    parser.add_argument("--print", metavar="TEXT", help="print the block of one page that has TEXT")
    arguments = parser.parse_args()
    if arguments.print:
        return print_block(arguments.paths[0], arguments.print)
    kernelc, *pages = arguments.paths
    return check(kernelc.resolve(), pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])


sys.exit(main())
