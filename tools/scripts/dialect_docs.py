"""Writes docs/dialects.md from the .td files, or checks that it is current."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/dialects.md"
DEFINITIONS = ROOT / "include/kernelc"
DIALECTS = {"simt": "Dialect/Simt/IR/Simt.td", "tile": "Dialect/Tile/IR/Tile.td"}
HEAD = """<!-- `tools/dev docs` writes this page from the .td files of include/kernelc. -->

# Dialects and passes

kernelc has two MLIR dialects, [simt](#the-simt-dialect) and [tile](#the-tile-dialect).
`kernelc build --emit=simt` and `--emit=tile` print them, and `kernelc-opt` runs any of the
[passes](#passes) alone. [Architecture](architecture.md) shows how they fit together.
"""
# The example in each description says as much, in fewer lines.
DETAILS = [
    r"<!--.*?-->\n",
    r"^\[TOC\]\n",
    r"^## Enums\n.*",
    r"^Syntax:\n\n```\n.*?^```\n",
    r"^(Traits|Interfaces|Effects): [^\n]*\n",
    r"^#### (Operands|Results|Attributes|Parameters|Successors):\n.*?(?=^#|\Z)",
    r" \((::)?kernelc::[\w:]+\)$",
    r"^## (Operations|Types|Attributes|Type constraints)\n",
    r"^#### Options\n",
]


def generate(tablegen: Path, file: Path, *flags: str) -> str:
    includes = [f"-I{tablegen.resolve().parents[1] / 'include'}", f"-I{ROOT / 'include'}"]
    text = subprocess.check_output([tablegen, *flags, *includes, file], text=True)
    for pattern in DETAILS:
        text = re.sub(pattern, "", text, flags=re.MULTILINE | re.DOTALL)
    text = re.sub(r"^# '(\w+)' Dialect", r"## The \1 dialect", text, flags=re.MULTILINE)
    # The summary becomes the first sentence.
    return re.sub(r"^_(.*)_\n", r"\1.\n\n", text, flags=re.MULTILINE)


def make_page(tablegen: Path) -> str:
    parts = [HEAD]
    for name, file in DIALECTS.items():
        parts.append(generate(tablegen, DEFINITIONS / file, "-gen-dialect-doc", f"-dialect={name}"))
    parts.append("## Passes\n")
    for passes in sorted(DEFINITIONS.rglob("Passes.td"), reverse=True):
        parts.append(generate(tablegen, passes, "-gen-pass-doc"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(parts)).rstrip() + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev docs", description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing")
    parser.add_argument("--tablegen", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    text = make_page(arguments.tablegen)
    if not arguments.check:
        PAGE.write_text(text)
    elif PAGE.read_text() != text:
        print(f"{PAGE} is out of date; run `tools/dev docs`", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
