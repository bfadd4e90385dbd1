"""Builds the wheel (PEP 517): an installation of kernelc, inside its own Python package.

KERNELC_BUILD_DIR names a build folder to reuse, and KERNELC_CMAKE_FLAGS adds to a new one's flags.
"""

import base64
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TAG = f"cp311-abi3-linux_{platform.machine()}"
BYTES_PER_JOB = 1_500_000_000


class UnsupportedOperation(Exception):
    """PEP 517's way to say that there is no source distribution."""


def run(*command: str | Path) -> None:
    # ccache cannot otherwise reuse what includes a precompiled header.
    environment = {"CCACHE_SLOPPINESS": "pch_defines,time_macros", **os.environ}
    try:
        subprocess.run(command, check=True, env=environment)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{error}\nBuilding kernelc needs CMake and LLVM 22: see docs/getting-started.md")


def configure(build: Path) -> None:
    flags = ["-DKERNELC_TESTS=OFF", f"-DPython3_EXECUTABLE={sys.executable}", "--log-level=WARNING"]
    if shutil.which("ninja"):
        flags.append("-GNinja")
    run(
        "cmake", "-S", ROOT, "-B", build, *flags, *shlex.split(os.getenv("KERNELC_CMAKE_FLAGS", ""))
    )


def install(prefix: Path, build: Path) -> None:
    if not (build / "CMakeCache.txt").exists():
        configure(build)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    jobs = max(min(len(os.sched_getaffinity(0)), memory // BYTES_PER_JOB), 1)
    parallel = os.getenv("CMAKE_BUILD_PARALLEL_LEVEL") or str(jobs)
    targets = ["kernelc", "kernelc-cuda", "KernelcPlugin"]
    run("cmake", "--build", build, "--parallel", parallel, "--target", *targets)
    run("cmake", "--install", build, "--prefix", prefix, "--component", "compiler", "--strip")
    if not (prefix / "lib/python").exists():
        sys.exit("CMake found no headers for Python 3.11 or later; on Debian, install python3-dev")


def describe() -> tuple[str, dict[str, str]]:
    """The start of the wheel's name, and the files of its .dist-info folder."""
    project = tomllib.loads((HERE / "pyproject.toml").read_text())["project"]
    (version,) = re.findall(
        r"project\(Kernelc VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text()
    )
    return f"kernelc-{version}", {
        "METADATA": f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {version}\n"
        f"Summary: {project['description']}\nRequires-Python: {project['requires-python']}\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: kernelc\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": "[console_scripts]\nkernelc = kernelc.__main__:main\n",
    }


def write_wheel(wheel: Path, files: Sequence[tuple[str, bytes, int]], record: str) -> None:
    lines = []
    for name, data, _ in files:
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.append(f"{name},sha256={digest},{len(data)}\n")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data, mode in [
            *files,
            (record, "".join([*lines, record, ",,\n"]).encode(), 0o100644),
        ]:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Without this, pip would build everything twice."""
    name, texts = describe()
    folder = Path(metadata_directory, f"{name}.dist-info")
    folder.mkdir(exist_ok=True)
    for file, text in texts.items():
        (folder / file).write_text(text)
    return folder.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    name, texts = describe()
    files = []
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "prefix")
        install(prefix, Path(os.getenv("KERNELC_BUILD_DIR") or Path(scratch, "build")))
        for file in sorted(filter(Path.is_file, prefix.rglob("*"))):
            path = str(file.relative_to(prefix))
            inside = path.removeprefix("lib/python/")
            files.append(
                (
                    inside if inside != path else f"kernelc/_prefix/{path}",
                    file.read_bytes(),
                    file.stat().st_mode,
                )
            )
    files += [(f"{name}.dist-info/{file}", text.encode(), 0o100644) for file, text in texts.items()]
    wheel = Path(wheel_directory, f"{name}-{TAG}.whl")
    write_wheel(wheel, files, f"{name}.dist-info/RECORD")
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("the package's source is kernelc's whole repository; build a wheel")
