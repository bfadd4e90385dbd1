"""What `%run FILE [FLAG]...` does: builds and runs a test, and tests its PTX and its proofs."""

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


def run(program):
    result = subprocess.run([program], stdout=subprocess.PIPE, check=False)
    if result.returncode or b"PASSED" not in result.stdout:
        sys.stdout.buffer.write(result.stdout)
        sys.exit(f"{program} ended with status {result.returncode}, or did not print PASSED")
    return result.stdout


def has_proofs(kernelc, arguments):
    check = [kernelc, "check", "--report", "-w", *arguments]
    return (
        "--unsafe-skip-proof" not in arguments
        and b"proved: no data race" in subprocess.check_output(check)
    )


def main(kernelc, ptxas, program, *own_arguments):
    arguments = [f"-I{Path(__file__).parent}", *own_arguments]
    build = [kernelc, "build", *arguments, "-o", program]
    built = subprocess.run(build, stderr=subprocess.PIPE, check=False)
    sys.stderr.buffer.write(built.stderr)
    if built.returncode:
        sys.exit(f"the build ended with status {built.returncode}")
    if b"[kc-slow]" in built.stderr:
        sys.exit("a kernel spills, or its products do not overlap")
    sys.stdout.buffer.write(run(program))
    if ptxas:
        assemble_portable_ptx(ptxas, Path(program))
    if has_proofs(kernelc, arguments):
        call(kernelc, "build", "--sanitize", *arguments, "-o", f"{program}.sanitized")
        run(f"{program}.sanitized")


main(*sys.argv[1:])
