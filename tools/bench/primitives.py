"""The library's sort, scan, select and histogram, against CUB."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

import harness
import torch

POWERS = (20, 22, 24, 26, 28)
BINS = 1024

# A function of both libraries, its tensors with the output first, and how that output must start.
Problem = tuple[str, tuple[torch.Tensor, ...], torch.Tensor]


def problems(size: int) -> Iterator[Problem]:
    x, values = torch.randint(-(2**31), 2**31, (2, size), device="cuda", dtype=torch.int32)
    out, spare = torch.empty_like(x), torch.empty_like(x)
    order = (x.long() & 0xFFFFFFFF).argsort(stable=True)
    yield "sort_keys", (out, x), x[order]
    yield "sort_pairs", (out, spare, x, values), values[order]
    small, wide = x >> 26, x.long()
    yield "scan_32", (out, small), small.cumsum(0, dtype=torch.int32)
    yield "scan_64", (torch.empty_like(wide), wide), wide.cumsum(0)
    yield "select_negative", (out, wide.new_empty(1), x), x[x < 0]
    bins = x & (BINS - 1)
    yield "histogram", (out[:BINS], bins), bins.bincount(minlength=BINS).int()


harness.start()
libraries = {"CUB": harness.Library("primitives.cu"), "kernelc": harness.Library("primitives.cpp")}
speeds = defaultdict(list)
for power in POWERS:
    for function, tensors, expected in problems(2**power):
        timings = harness.compare(
            f"{function}, 2^{power}",
            {name: library.bind(function, *tensors) for name, library in libraries.items()},
            expected=expected,
            output=tensors[0][: len(expected)],
            rounds=30,
        )
        speeds[function].append(timings["CUB"].median / timings["kernelc"].median)
for function, each in speeds.items():
    print(
        f"{function}: geometric mean {statistics.geometric_mean(each):.3f}x, least {min(each):.3f}x"
    )
