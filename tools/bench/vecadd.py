"""Adds two vectors of 2^28 floats, against the same kernels from nvcc and against PyTorch."""

import harness
import torch

ours = harness.Library("vecadd.cpp")
nvcc = harness.Library("vecadd.cu")

harness.start()
a, b, c = (torch.randn(2**28, device="cuda") for _ in range(3))
expected = (a.double() + b.double()).float()


def compare(title: str, contenders: dict[str, harness.Contender]) -> None:
    harness.compare(title, contenders, expected=expected, output=c, moved_bytes=3 * c.nbytes)


compare(
    "An element per thread",
    {"nvcc": nvcc.bind("add_one", a, b, c), "kernelc": ours.bind("add_one", a, b, c)},
)
compare(
    "Four adjacent elements per thread",
    {
        "torch.add": lambda: torch.add(a, b, out=c),
        "nvcc, float4": nvcc.bind("add_four", a, b, c),
        "kernelc": ours.bind("add_four", a, b, c),
    },
)
