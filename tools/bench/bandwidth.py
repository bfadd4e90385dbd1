"""The library's add, sum, softmax and RMSNorm, against PyTorch, tuned Triton and a plain copy."""

import functools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import harness
import torch
import triton_peers
from torch.nn import functional

ROW_SHAPES = ((32768, 1024), (32768, 4096), (8192, 32768))


@dataclass
class Problem:
    title: str
    # Of bandwidth.cpp.
    function: str
    # The output comes first.
    tensors: tuple[torch.Tensor, ...]
    expected: torch.Tensor
    tolerance: float
    pytorch: harness.Contender
    triton: triton_peers.Configurations


def problems() -> Iterator[Problem]:
    a, b, c = (torch.rand(2**28, device="cuda") for _ in range(3))
    expected = (a.double() + b.double()).float()
    peer = functools.partial(torch.add, a, b, out=c)
    yield Problem("Add, f32, 2^28", "add", (c, a, b), expected, 0, peer, triton_peers.add(c, a, b))

    one = c[:1]
    expected = a.double().sum(0, keepdim=True)
    peer = functools.partial(torch.sum, a, 0, keepdim=True, out=one)
    yield Problem(
        "Sum, f32, 2^28", "sum", (one, a), expected, 3e-5, peer, triton_peers.total(one, a)
    )

    for rows, columns in ROW_SHAPES:
        x = torch.randn(rows, columns, device="cuda", dtype=torch.bfloat16)
        out, weight = torch.empty_like(x), torch.randn_like(x[0])
        yield Problem(
            f"Softmax, bf16, {rows} x {columns}",
            "softmax",
            (out, x),
            x.float().softmax(1),
            4e-3,
            functools.partial(torch.softmax, x, 1),
            triton_peers.softmax(out, x),
        )
        yield Problem(
            f"RMSNorm, bf16, {rows} x {columns}",
            "rms_norm",
            (out, x, weight),
            functional.rms_norm(x.float(), (columns,), weight.float(), 1e-5),
            8e-3,
            functools.partial(functional.rms_norm, x, (columns,), weight, 1e-5),
            triton_peers.rms_norm(out, x, weight),
        )


def compare(problem: Problem, ours: dict[str, harness.Contender]) -> dict[str, harness.Timing]:
    tuning = harness.measure(problem.triton, rounds=20)
    best = min(tuning, key=lambda name: tuning[name].median)
    return harness.compare(
        f"{problem.title} (Triton: {best})",
        {"PyTorch": problem.pytorch, "Triton": problem.triton[best], **ours},
        expected=problem.expected,
        output=problem.tensors[0],
        tolerance=problem.tolerance,
        moved_bytes=sum(tensor.nbytes for tensor in problem.tensors),
        beside_copy=True,
    )


def main() -> None:
    library = harness.Library("bandwidth.cpp")
    harness.start()
    ratios = []
    for problem in problems():
        timings = compare(problem, {"kernelc": library.bind(problem.function, *problem.tensors)})
        peer = min(timings["PyTorch"].median, timings["Triton"].median)
        ratios.append(peer / timings["kernelc"].median)
    mean = statistics.geometric_mean(ratios)
    print(f"Against the faster peer: geometric mean {mean:.3f}, least {min(ratios):.3f}")


if __name__ == "__main__":
    main()
