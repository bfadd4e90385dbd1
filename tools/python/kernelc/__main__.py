"""The `kernelc` command of a wheel."""

import os
import sys

from ._core import find_compiler


def main() -> None:
    compiler = find_compiler()
    if compiler is None:
        sys.exit("kernelc: error: this copy of the package has no compiler")
    os.execv(compiler, [compiler, *sys.argv[1:]])


if __name__ == "__main__":
    main()
