"""A layer of Llama 3 8B in PyTorch with the library's kernels, and the time to load those."""

import functools
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import harness
import torch
from torch import Tensor
from torch.nn import functional

import kernelc

BATCH, SEQUENCE = 2, 2048
WIDTH, HIDDEN, HEADS, KEY_HEADS, HEAD = 4096, 14336, 32, 8, 128
TOKENS = BATCH * SEQUENCE

ops = harness.load("transformer_ops.cpp")


class Kernels(NamedTuple):
    rms_norm: Callable[..., Tensor]
    linear: Callable[..., Tensor]
    rope: Callable[..., Tensor]
    attention: Callable[..., Tensor]
    silu_multiply: Callable[..., Tensor]


def torch_rope(x: Tensor, cosines: Tensor, sines: Tensor, positions: Tensor) -> Tensor:
    cos, sin = (table[positions, None].to(x.dtype) for table in (cosines, sines))
    low, high = x.chunk(2, -1)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


def torch_attention(*inputs: Tensor) -> Tensor:
    heads_first = (each.transpose(1, 2) for each in inputs)
    out = functional.scaled_dot_product_attention(*heads_first, is_causal=True, enable_gqa=True)
    return out.transpose(1, 2)


def like_first(x: Tensor, *_: Tensor) -> Tensor:
    return x.new_empty(x.shape)


pytorch = Kernels(
    lambda x, weight: functional.rms_norm(x, [WIDTH], weight, 1e-5),
    functional.linear,
    torch_rope,
    torch_attention,
    lambda gate, up: functional.silu(gate) * up,
)
ours = Kernels(
    *(
        kernelc.torch_op(
            f"bench::{name}",
            getattr(ops, name),
            outputs=(lambda x, w: x.new_empty(len(x), len(w))) if name == "linear" else like_first,
        )
        for name in Kernels._fields
    )
)


def layer(kernels: Kernels, x: Tensor, weights: list[Tensor]) -> Tensor:
    first_norm, to_heads, from_heads, second_norm, to_hidden, from_hidden = weights
    heads = kernels.linear(kernels.rms_norm(x, first_norm), to_heads).view(TOKENS, -1, HEAD)
    turned = kernels.rope(heads[:, : HEADS + KEY_HEADS], cosines, sines, positions)
    q, k, v = (
        part.unflatten(0, (BATCH, SEQUENCE))
        for part in (turned[:, :HEADS], turned[:, HEADS:], heads[:, HEADS + KEY_HEADS :])
    )
    x = x + kernels.linear(kernels.attention(q, k, v).reshape(TOKENS, WIDTH), from_heads)
    gate, up = kernels.linear(kernels.rms_norm(x, second_norm), to_hidden).chunk(2, -1)
    return x + kernels.linear(kernels.silu_multiply(gate, up), from_hidden)


def time_load() -> None:
    """Each round is a new process, so it also loads the package's native code."""
    program = (
        "import time; start = time.perf_counter(); import kernelc; imported = time.perf_counter(); "
        f"kernelc.load('transformer_ops.cpp', flags={harness.LOAD_FLAGS}).attention; "
        "print(imported - start, time.perf_counter() - imported)"
    )
    command = [sys.executable, "-c", program]
    rounds = [
        subprocess.check_output(command, cwd=Path(__file__).parent).split() for _ in range(11)
    ]
    imports, loads = (statistics.median(map(float, column)) for column in zip(*rounds, strict=True))
    print(f"import kernelc: {imports * 1e3:.1f} ms; a cached load: {loads * 1e3:.1f} ms")


def matrix(rows: int, columns: int) -> Tensor:
    return (torch.randn(rows, columns, device="cuda") / columns**0.5).bfloat16()


def norm_weight() -> Tensor:
    return (1 + torch.randn(WIDTH, device="cuda") / 10).bfloat16()


harness.start()
time_load()
torch.set_grad_enabled(False)
x = torch.randn(TOKENS, WIDTH, device="cuda").bfloat16()
weights = [
    *(norm_weight(), matrix((HEADS + 2 * KEY_HEADS) * HEAD, WIDTH), matrix(WIDTH, WIDTH)),
    *(norm_weight(), matrix(2 * HIDDEN, WIDTH), matrix(WIDTH, HIDDEN)),
]
steps = torch.arange(SEQUENCE, device="cuda")
angles = steps[:, None] * 500_000 ** -(torch.arange(0, HEAD, 2, device="cuda") / HEAD)
cosines, sines, positions = angles.cos(), angles.sin(), steps.repeat(BATCH)

layers = {
    "eager PyTorch": functools.partial(layer, pytorch),
    "torch.compile": functools.partial(torch.compile(layer, fullgraph=True), pytorch),
    "kernelc": functools.partial(layer, ours),
    "kernelc, torch.compile": functools.partial(torch.compile(layer, fullgraph=True), ours),
    "kernelc, with cuBLAS": functools.partial(layer, ours._replace(linear=functional.linear)),
}
exact = layer(pytorch, x.float(), [weight.float() for weight in weights])
eager = layers["eager PyTorch"](x, weights)
for name, run in layers.items():
    result = run(x, weights).float()
    errors = [float((result - other).norm() / other.norm()) for other in (exact, eager.float())]
    print(f"{name}: off by {errors[0]:.2%} from float32, and by {errors[1]:.2%} from eager PyTorch")
harness.compare(
    f"A layer, {BATCH} x {SEQUENCE} tokens",
    {name: functools.partial(run, x, weights) for name, run in layers.items()},
    expected=eager,
    output=torch.empty_like(x),
    tolerance=0.05,
    rounds=30,
)
