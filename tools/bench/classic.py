"""The classic kernels with all checks on, against the same source unchecked from nvcc -O3."""

import ctypes
import statistics
import sys

import harness

libraries = {"nvcc": harness.Library("classic.cu"), "kernelc": harness.Library("classic.cpp")}


def compare(kernel: str) -> float:
    """Gives kernelc's speed as a multiple of nvcc's."""
    for name, library in libraries.items():
        passed = ctypes.c_bool()
        version = kernel.removesuffix("_views") if name == "nvcc" else kernel
        library.bind("prepare", version.encode(), ctypes.byref(passed))()
        if not passed:
            raise SystemExit(f"FAILED: {name} gave wrong results for {kernel}")
    timings = harness.measure({name: each.bind("replay") for name, each in libraries.items()}, 60)
    for library in libraries.values():
        library.bind("release")()
    harness.report(kernel, timings)
    return timings["nvcc"].median / timings["kernelc"].median


harness.start()
names = ctypes.create_string_buffer(4096)
libraries["kernelc"].bind("list_names", names, len(names))()
classics, others = map(str.split, names.value.decode().splitlines())
for other in [] if sys.argv[1:] else others:
    compare(other)
speeds = {kernel: compare(kernel) for kernel in sys.argv[1:] or classics}
slowest = min(speeds, key=lambda kernel: speeds[kernel])
print(f"{len(speeds)} kernels: geometric mean {statistics.geometric_mean(speeds.values()):.3f}x")
print(f"least: {slowest}, {speeds[slowest]:.3f}x")
