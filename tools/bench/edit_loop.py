"""From an edit to a kernel's first result on the GPU, on two cores. It needs the wheel."""

import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import kernelc

ROUNDS = 5
EDITS = itertools.count()
ROOT = Path(__file__).resolve().parents[2]
SMALL = """#include <kc/kc.h>
[[kc::kernel]] void scale(kc::DisjointSlice<float> y, kc::Slice<float> x) {
  if (float *out = y.get_mut(kc::index_1d()))
    *out = 1.4426f * x[kc::index_1d()];
}"""
CACHED = """import time
begin = time.perf_counter()
import kernelc
middle = time.perf_counter()
kernelc.load("edited.cpp")
print(middle - begin, time.perf_counter() - middle)"""


def time_edits(title: str, source: str, call: Callable[[Any], object]) -> None:
    """Each edit changes the constant that starts with 1.4426."""
    times = []
    for edit in itertools.islice(EDITS, ROUNDS):
        Path("edited.cpp").write_text(re.sub(r"1\.4426\d*", f"1.4426{edit:02}", source))
        begin = time.perf_counter()
        module = kernelc.load("edited.cpp")
        loaded = time.perf_counter()
        call(module)
        torch.cuda.synchronize()
        times.append((loaded - begin, time.perf_counter() - loaded))
    load, first = map(statistics.median, zip(*times, strict=True))
    print(f"{title}: load {load:.2f} s, first call {first:.2f} s")


os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
page = (ROOT / "docs/tutorials/attention.md").read_text()
attention = "\n".join(re.findall(r"^```cpp\n(.*?)^```$", page, re.MULTILINE | re.DOTALL))
out, other, *heads = torch.zeros(6, 1, 256, 128, device="cuda", dtype=torch.bfloat16)
rows, sums = torch.zeros(1, 256, device="cuda"), torch.zeros(1, 256, 128, device="cuda")
y, x = torch.zeros(2, 256, device="cuda")
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["KC_CACHE_DIR"] = folder + "/cache"
    time_edits("A small kernel", SMALL, lambda module: module.scale(kernelc.cover(256), y, x))
    time_edits(
        "Attention, forward", attention, lambda module: module.forward(out, rows, *heads[:3])
    )
    time_edits(
        "Attention, backward",
        attention,
        lambda module: module.backward(out, other, sums, *heads, rows, rows),
    )
    runs = [subprocess.check_output([sys.executable, "-c", CACHED]).split() for _ in range(11)]
    imported, loaded = (statistics.median(map(float, each)) for each in zip(*runs, strict=True))
    print(f"In a new process: import {imported * 1e3:.0f} ms, a cached load {loaded * 1e3:.0f} ms")
