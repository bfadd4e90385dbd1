"""The set-up of the lit tests. docs/contributing.md lists the substitutions and features."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import lit.formats


def find_toolkit(kernelc):
    """Asks kernelc, so that the tests and the compiler cannot disagree."""
    if not kernelc.exists():
        lit_config.warning(f"{kernelc} is not built")
        return {}
    report = subprocess.run([kernelc, "doctor"], stdout=subprocess.PIPE, text=True, check=False)
    parts = dict(re.findall(r"^ok +(ptxas|libdevice) +(.*?)(?: \(CUDA .*)?$", report.stdout, re.M))
    if headers := re.search(r"^ok +cuda-check .*? \(with (.*)\)$", report.stdout, re.M):
        parts["cuda-headers"] = headers[1]
    return parts


def find_libraries(python):
    """Those of the libraries for the Python tests that this interpreter has."""
    probe = "import importlib.util as u; print(*filter(u.find_spec, ['numpy', 'torch', 'jax']))"
    return subprocess.check_output([python, "-c", probe], text=True).split()


def configure():
    source, build = Path(config.source_dir), Path(config.build_dir)
    inputs = source / "test/Inputs"
    kernelc = build / "bin/kernelc"
    plugin = build / "lib/libKernelcPlugin.so"
    toolkit = find_toolkit(kernelc)

    config.test_format = lit.formats.ShTest()
    config.suffixes = [".cpp", ".cu", ".ll", ".mlir", ".test"]
    config.excludes = ["Inputs", *(Path(path).name for path in config.unittest_sources)]

    folders = [str(build / "bin"), config.llvm_bin_dir, os.environ["PATH"]]
    config.environment["PATH"] = os.pathsep.join(folders)
    config.environment["KC_DEVICE"] = "cpu"
    for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "HOME"):
        if name in os.environ:
            config.environment[name] = os.environ[name]

    config.available_features.update(toolkit)
    programs = ["gdb", "g++", "clang++-14", "clangd-22", "git", "make", "nvcc"]
    config.available_features.update(filter(shutil.which, programs))
    if Path("/usr/include/eigen3").exists():
        config.available_features.add("eigen")
    # `tools/dev test` makes this environment.
    test_python = build / "test-python/bin/python"
    test_python = test_python if test_python.exists() else config.python
    if (build / "lib/python").exists():
        config.available_features.update(find_libraries(test_python))
    config.environment["KC_CACHE_DIR"] = str(build / "test/cache")
    config.environment["TEST_PYTHON"] = str(test_python)
    python_path = f"PYTHONPATH={build / 'lib/python'}:{source / 'test/Python/Inputs'}"

    clang = [config.clang, "-std=c++20", f"-I{source / 'include'}", f"-I{inputs}"]
    kcc = [*clang, f"-fplugin={plugin}"]
    run = [config.python, inputs / "run.py", kernelc, toolkit.get("ptxas", "")]
    commands = {
        "clang": clang,
        "kcc": kcc,
        "verify": [*kcc, "-fsyntax-only", "-Xclang", "-verify"],
        "plugin": [plugin],
        "runtime": [build / "lib/libKernelcRuntime.a", "-pthread", "-ldl"],
        "kernelc": [kernelc],
        "run": [*run, "%t.exe"],
        "exits": ["sh", inputs / "exits.sh"],
        "elsewhere": [inputs / "elsewhere.sh", source, build, config.clang, config.python],
        "ptxas": [toolkit.get("ptxas", "ptxas")],
        "cuda_headers": [toolkit.get("cuda-headers", "")],
        "tablegen": [Path(config.llvm_bin_dir) / "mlir-tblgen"],
        "python": [config.python],
        "pytest": ["env", python_path, test_python, "-B"],
        "inputs": [inputs],
        "root": [source],
        "build": [build],
    }
    for name, words in commands.items():
        config.substitutions.append((rf"%{name}\b", shlex.join(map(str, words))))
    # lit leaves its own paths unquoted.
    if " " in f"{source}{build}":
        config.substitutions += [(rf"%{name}\b", f"'%{name}'") for name in "sSt"]


if hasattr(config, "build_dir"):
    configure()
else:  # lit was given a path in the source tree.
    default_site = Path(__file__).resolve().parents[1] / "build/test/lit.site.cfg.py"
    lit_config.load_config(config, str(default_site))
