"""Untuned kernels of many shapes, beside the same in Triton with several configurations."""

import functools

import harness
import torch
import variety_peers
from harness import integers, normal
from torch import Tensor
from torch.nn import functional

ops = harness.load("variety_ops.cpp")

# The width of a tile, the warps and the stages.
PRODUCTS = ((256, 8, 3), (256, 8, 4), (128, 4, 4), (128, 8, 5))
ATTENTION = ((128, 8, 2), (128, 8, 3), (64, 4, 3), (64, 8, 3))


def compare(
    name: str,
    expected: Tensor,
    inputs: tuple[object, ...],
    sizes: tuple[int, ...],
    grid: tuple[int, int],
    choices: tuple[tuple[int, int, int], ...] = PRODUCTS,
    *,
    divides: bool = True,
) -> None:
    """Only Triton takes `sizes`. If its tiles' width `divides`, it does so to `grid[0]`."""
    out = torch.empty(expected.shape, device="cuda", dtype=torch.bfloat16)
    contenders: dict[str, harness.Contender] = {
        f"Triton {width, warps, stages}": functools.partial(
            getattr(variety_peers, name)[grid[0] // width if divides else grid[0], grid[1]],
            *(out, *inputs, *sizes, width),
            num_warps=warps,
            num_stages=stages,
        )
        for width, warps, stages in choices
    }
    contenders["kernelc"] = functools.partial(getattr(ops, name), out, *inputs)
    timings = harness.compare(
        name, contenders, expected=expected, output=out, tolerance=0.04, rounds=30
    )
    ours = timings.pop("kernelc").median
    print(f"  {min(each.median for each in timings.values()) / ours:.3f} of Triton's best")


def convolution(images: int = 32, side: int = 64, channels: int = 256) -> None:
    x, w = normal(images, side, side, channels), normal(9, channels, channels, scale=0.02)
    filters = w.view(3, 3, channels, channels).permute(2, 3, 0, 1)
    expected = functional.conv2d(x.permute(0, 3, 1, 2), filters, padding=1).permute(0, 2, 3, 1)
    compare("convolution", expected, (x, w), (side, channels), (channels, images * side**2 // 128))


def attention(heads: int = 128, tokens: int = 4096, window: int = 1024) -> None:
    q, k, v = (normal(heads, tokens, 128) for _ in range(3))
    slopes, scale = torch.rand(heads, device="cuda") / 64, 0.125
    steps = torch.arange(tokens, device="cuda")
    distance = steps[:, None] - steps
    linear, windowed = torch.empty_like(q), torch.empty_like(q)
    for head in range(heads):
        scores = q[head].float() @ k[head].float().T
        linear[head] = scores.tril() @ v[head].float()
        exponents = (scores * scale - distance * slopes[head]) * 0.6931472
        hidden = (distance < 0) | (distance >= window)
        windowed[head] = exponents.masked_fill(hidden, -torch.inf).softmax(-1) @ v[head].float()
    compare("linear_attention", linear, (q, k, v), (tokens,), (128, heads), ATTENTION)
    inputs, grid = (q, k, v, slopes, window, scale), (tokens // 128, heads)
    compare("window_attention", windowed, inputs, (tokens,), grid, ATTENTION, divides=False)


def block_sparse(size: int = 8192) -> None:
    present = torch.rand(size // 128, size // 64, device="cuda") < 0.25
    a, b = normal(size // 128, size // 64, 128, 64) * present[..., None, None], normal(size, size)
    starts = functional.pad(present.sum(1).cumsum(0), (1, 0)).int()
    inputs = (a[present], starts, present.nonzero()[:, 1].int().contiguous(), b)
    expected = a.transpose(1, 2).reshape(size, size) @ b
    compare("block_sparse", expected, inputs, (size,), (size, size // 128))


def linear_layers(rows: int = 8192, size: int = 4096) -> None:
    x, w, down, up = (
        normal(rows, size),
        normal(size, size),
        normal(32, size),
        normal(size, 32, scale=0.2),
    )
    expected = (x @ w.T).float() + x @ down.T @ up.T
    compare("low_rank", expected, (x, w, down, up), (size,), (size, rows // 128))
    x, w = (integers(-127, 128, count, size).to(torch.int8) for count in (rows, size))
    x_scales, w_scales = torch.rand(rows, device="cuda"), torch.rand(size, device="cuda")
    expected = x.float() @ w.float().T * x_scales[:, None] * w_scales
    compare("quantized", expected, (x, w, x_scales, w_scales), (size,), (size, rows // 128))


def embedding_bag(bags: int = 16384, count: int = 64, size: int = 256) -> None:
    table, ids = normal(2**21, size), integers(0, 2**21, bags, count)
    expected = table[ids].float().sum(1)
    compare(
        "embedding_bag",
        expected,
        (table, ids),
        (count, size),
        (size, bags),
        ((256, 4, 1), (256, 2, 3), (128, 2, 1)),
    )


harness.start()
convolution()
attention()
block_sparse()
linear_layers()
embedding_bag()
