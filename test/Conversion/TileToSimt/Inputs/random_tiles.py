"""Checks random tile programs against a scalar reference. A seed always gives the same program."""

import argparse
import subprocess
import sys
from pathlib import Path

import products
import statements

HERE = Path(__file__).resolve().parent


def source(seeds, options):
    attempt = products.attempt if options.products else statements.attempt
    programs = {f"seed_{seed}": statements.generate(seed, options.scale, attempt) for seed in seeds}
    parts = ['#include "operands.h"']
    parts += [program.kernel(name) for name, program in programs.items()]
    parts += [program.host(name) for name, program in programs.items()]
    calls = "".join(f'  test::try_views("{name}", run_{name});\n' for name in programs)
    return "\n\n".join([*parts, f"int main() {{\n{calls}  return test::finish();\n}}\n"])


def passes(seeds, options, flags):
    """Leaves the source and the program in the folder."""
    file = options.folder / f"seeds-{seeds[0]}-{seeds[-1]}.cpp"
    file.write_text(source(seeds, options))
    program = file.with_suffix("")
    build = [options.kernelc, "build", "-O0", "-w", f"-I{HERE}", f"-I{HERE.parents[2] / 'Inputs'}"]
    if subprocess.call([*build, *flags, file, "-o", program]):
        return False
    return options.build_only or subprocess.call([program]) == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to kernelc build.")
    parser.add_argument("kernelc", help="the command")
    parser.add_argument("folder", type=Path, help="for the sources and the programs")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=40, help="how many programs")
    parser.add_argument("--batch", type=int, default=50, help="programs in each file")
    parser.add_argument(
        "--scale", type=int, default=1, choices=[1, 2, 4, 8, 16, 32], help="of tiles"
    )
    parser.add_argument("--products", action="store_true", help="aim at the form for Hopper")
    parser.add_argument("--build-only", action="store_true", help="to run them on another machine")
    options, flags = parser.parse_known_args()
    options.folder = options.folder.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)

    seeds = range(options.first, options.first + options.count)
    failed = False
    for start in range(0, len(seeds), options.batch):
        batch = seeds[start : start + options.batch]
        passed = passes(batch, options, flags)
        print(f"seeds {batch[0]} to {batch[-1]}: {'ok' if passed else 'FAILED'}", flush=True)
        failed |= not passed
    return failed


if __name__ == "__main__":
    sys.exit(main())
