"""A layer of Llama 3 8B, for any set of kernels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from harness import normal
from torch import Tensor
from torch.nn import functional

BATCH, SEQUENCE = 2, 2048
WIDTH, HIDDEN, HEADS, KEY_HEADS, HEAD = 4096, 14336, 32, 8, 128
TOKENS = BATCH * SEQUENCE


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


pytorch = Kernels(
    lambda x, weight: functional.rms_norm(x, [WIDTH], weight, 1e-5),
    functional.linear,
    torch_rope,
    torch_attention,
    lambda gate, up: functional.silu(gate) * up,
)


def rotation_tables(positions: int, size: int) -> tuple[Tensor, Tensor]:
    steps = torch.arange(positions, device="cuda")
    angles = steps[:, None] * 500_000 ** -(torch.arange(0, size, 2, device="cuda") / size)
    return angles.cos(), angles.sin()


def make_rotation() -> tuple[Tensor, Tensor, Tensor]:
    """What `rope` takes after its input."""
    return *rotation_tables(SEQUENCE, HEAD), torch.arange(SEQUENCE, device="cuda").repeat(BATCH)


def draw_weights(joined: bool) -> list[Tensor]:
    """If `joined`, the projections that share an input are one matrix."""
    shared = [[HEADS * HEAD, KEY_HEADS * HEAD, KEY_HEADS * HEAD], [HIDDEN, HIDDEN]]
    outputs = [size for sizes in shared for size in ([sum(sizes)] if joined else sizes)]
    matrices = [(WIDTH, WIDTH), (WIDTH, HIDDEN), *((size, WIDTH) for size in outputs)]
    return [
        *(1 + normal(WIDTH, scale=0.1) for _ in range(2)),
        *(normal(rows, columns, scale=columns**-0.5) for rows, columns in matrices),
    ]


def layer(kernels: Kernels, rotation: Sequence[Tensor], x: Tensor, *weights: Tensor) -> Tensor:
    first_norm, second_norm, from_heads, from_hidden, *projections = weights
    joined = len(projections) == 2
    normed = kernels.rms_norm(x, first_norm)
    if joined:
        heads = kernels.linear(normed, projections[0]).view(TOKENS, -1, HEAD)
        unturned, v = heads.split([HEADS + KEY_HEADS, KEY_HEADS], 1)
        q, k = kernels.rope(unturned, *rotation).split([HEADS, KEY_HEADS], 1)
    else:
        q, k, v = (kernels.linear(normed, each).view(TOKENS, -1, HEAD) for each in projections[:3])
        q, k = kernels.rope(q, *rotation), kernels.rope(k, *rotation)
    attended = kernels.attention(*(each.unflatten(0, (BATCH, SEQUENCE)) for each in (q, k, v)))
    x = x + kernels.linear(attended.reshape(TOKENS, WIDTH), from_heads)
    normed = kernels.rms_norm(x, second_norm)
    if joined:
        gate, up = kernels.linear(normed, projections[1]).chunk(2, -1)
    else:
        gate, up = (kernels.linear(normed, each) for each in projections[3:])
    return x + kernels.linear(kernels.silu_multiply(gate, up), from_hidden)
