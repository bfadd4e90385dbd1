"""What `%run FILE [FLAG]...` does: builds a test, runs it and assembles its PTX."""

import re
import subprocess
import sys
from pathlib import Path


def call(*command):
    if status := subprocess.call(command):
        sys.exit(f"{command[0]} ended with status {status}")


def assemble_portable_ptx(ptxas, program):
    """The build has assembled the rest, but this PTX is meant for the driver's compiler."""
    images = list(
        re.finditer(rb"\.version [\d.]+\s+\.target (sm_(\d+)\w*)[^\0]*", program.read_bytes())
    )
    oldest = min(int(image[2]) for image in images)
    for number, image in enumerate(images):
        if int(image[2]) == oldest:
            ptx = program.with_suffix(f".{number}.ptx")
            ptx.write_bytes(image[0])
            call(ptxas, f"-arch={image[1].decode()}", ptx, "-o", ptx.with_suffix(".cubin"))


def main(kernelc, ptxas, program, *arguments):
    build = [kernelc, "build", f"-I{Path(__file__).parent}", *arguments, "-o", program]
    built = subprocess.run(build, stderr=subprocess.PIPE, check=False)
    sys.stderr.buffer.write(built.stderr)
    if built.returncode:
        sys.exit(f"the build ended with status {built.returncode}")
    if b"[kc-slow]" in built.stderr:
        sys.exit("a kernel spills, or its products do not overlap")
    result = subprocess.run([program], stdout=subprocess.PIPE, check=False)
    sys.stdout.buffer.write(result.stdout)
    if result.returncode:
        sys.exit(f"the test ended with status {result.returncode}")
    if b"PASSED" not in result.stdout:
        sys.exit("the test did not print PASSED")
    if ptxas:
        assemble_portable_ptx(ptxas, Path(program))


main(*sys.argv[1:])
