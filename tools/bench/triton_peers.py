"""Triton's kernels for bandwidth.py, each in several configurations. Sizes must divide evenly."""

# mypy: disallow-untyped-decorators=False
import functools

import torch
import triton
import triton.language as tl
from harness import Contender

Configurations = dict[str, Contender]


@triton.jit
def _add(out: tl.tensor, a: tl.tensor, b: tl.tensor, width: tl.constexpr) -> None:
    at = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(out + at, tl.load(a + at) + tl.load(b + at))


@triton.jit
def _sum(out: tl.tensor, x: tl.tensor, width: tl.constexpr, steps: tl.constexpr) -> None:
    at = tl.program_id(0) * (width * steps) + tl.arange(0, width)
    totals = tl.zeros([width], tl.float32)
    for step in range(steps):
        totals += tl.load(x + at + step * width)
    tl.atomic_add(out, tl.sum(totals), sem="relaxed")


@triton.jit
def _softmax(out: tl.tensor, x: tl.tensor, rows: tl.constexpr, width: tl.constexpr) -> None:
    at = (tl.program_id(0) * rows + tl.arange(0, rows))[:, None] * width + tl.arange(0, width)
    values = tl.load(x + at).to(tl.float32)
    powers = tl.exp(values - tl.max(values, 1, keep_dims=True))
    tl.store(out + at, powers * (1 / tl.sum(powers, 1, keep_dims=True)))


@triton.jit
def _rms_norm(
    out: tl.tensor, x: tl.tensor, weight: tl.tensor, rows: tl.constexpr, width: tl.constexpr
) -> None:
    at = (tl.program_id(0) * rows + tl.arange(0, rows))[:, None] * width + tl.arange(0, width)
    values = tl.load(x + at).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, 1, keep_dims=True) / width + 1e-5)
    tl.store(out + at, values * scale * tl.load(weight + tl.arange(0, width)).to(tl.float32))


def add(out: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> Configurations:
    return {
        f"{width}, {warps} warps": functools.partial(
            _add[(a.numel() // width,)], out, a, b, width, num_warps=warps
        )
        for width, warps in ((1024, 4), (1024, 8), (4096, 8))
    }


def total(out: torch.Tensor, x: torch.Tensor) -> Configurations:
    def run(width: int, steps: int, warps: int) -> None:
        out.zero_()
        _sum[(x.numel() // (width * steps),)](out, x, width, steps, num_warps=warps)

    return {
        f"{steps} x {width}, {warps} warps": functools.partial(run, width, steps, warps)
        for width, steps, warps in ((4096, 4, 8), (4096, 16, 8), (8192, 16, 16))
    }


def _by_rows(kernel: triton.JITFunction, *tensors: torch.Tensor) -> Configurations:
    """Gives each thread 16, 32 or 64 elements, in blocks of 4 to 32 warps."""
    count, width = tensors[0].shape
    configurations: Configurations = {}
    for each in 16, 32, 64:
        rows = max(1, 128 * each // width)
        warps = min(rows * width // (32 * each), 32)
        configurations[f"{rows} x {width}, {warps} warps"] = functools.partial(
            kernel[(count // rows,)], *tensors, rows, width, num_warps=warps
        )
    return configurations


softmax = functools.partial(_by_rows, _softmax)
rms_norm = functools.partial(_by_rows, _rms_norm)
