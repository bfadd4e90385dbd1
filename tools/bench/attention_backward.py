"""Attention's backward pass on drawn shapes, beside cuDNN's. Its argument is a seed.

It needs the wheel.
"""

import functools
import random
import sys

import shapes
import torch
from harness import normal
from passes import OURS, Race, report_speeds, run_races
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from kernelc import ops

SHAPES = 16


def attention(problem: shapes.Attention) -> Race:
    batch, heads, key_heads, queries, keys, size, causal = problem
    k, v = (normal(batch, key_heads, keys, size) for _ in range(2))
    inputs = normal(batch, heads, queries, size), k, v

    def attend(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(
                q, k, v, is_causal=causal, enable_gqa=True
            )

    cudnn = functools.partial(attend, SDPBackend.CUDNN_ATTENTION)
    flash = functools.partial(attend, SDPBackend.FLASH_ATTENTION)
    try:
        out = cudnn(*(leaves := [each.detach().requires_grad_() for each in inputs]))
        torch.autograd.grad(out, leaves, out)
        peer = {"cuDNN": cudnn}
    except RuntimeError:  # It refuses the sizes that it lacks.
        peer = {"FlashAttention": flash}
    contenders = {OURS: functools.partial(ops.attention, causal=causal), **peer}
    # No backend has the memory for these sizes in float32. The first causal queries' gradients are
    # small differences of terms that come from the rounded result.
    return Race(contenders, inputs, flash, tolerance=0.3, exact_dtype=torch.float16, rounds=7)


def main() -> None:
    rng = random.Random(f"{sys.argv[1] if len(sys.argv) > 1 else 10} Attention backward")
    problems = sorted((shapes.draw_attention(rng) for _ in range(SHAPES)), key=lambda p: p.size)
    times = run_races({str(each): functools.partial(attention, each) for each in problems})
    report_speeds("Attention backward", {name: each.backward for name, each in times.items()})


if __name__ == "__main__":
    main()
