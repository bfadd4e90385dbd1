"""Seeded draws of the problems that public models pose."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple


class Model(NamedTuple):
    width: int
    hidden: int
    heads: int
    key_heads: int
    head_size: int
    vocabulary: int


MODELS = (
    Model(576, 1536, 9, 3, 64, 49152),  # SmolLM2 135M
    Model(768, 3072, 12, 12, 64, 50304),  # GPT-2
    Model(896, 4864, 14, 2, 64, 151936),  # Qwen2.5 0.5B
    Model(1024, 4096, 16, 16, 64, 30528),  # BERT large
    Model(1536, 8960, 12, 2, 128, 151936),  # Qwen2.5 1.5B
    Model(2048, 8192, 32, 8, 64, 128256),  # Llama 3.2 1B
    Model(2304, 9216, 8, 4, 256, 256000),  # Gemma 2 2B
    Model(2560, 10240, 32, 32, 80, 51200),  # Phi-2
    Model(3072, 8192, 32, 32, 96, 32064),  # Phi-3 mini
    Model(3584, 18944, 28, 4, 128, 152064),  # Qwen2.5 7B
    Model(3584, 14336, 16, 8, 256, 256000),  # Gemma 2 9B
    Model(4096, 11008, 32, 32, 128, 32000),  # Llama 2 7B
    Model(4096, 14336, 32, 8, 128, 128256),  # Llama 3 8B
    Model(5120, 13824, 40, 40, 128, 32000),  # Llama 2 13B
    Model(8192, 28672, 64, 8, 128, 128256),  # Llama 3 70B
)


# The experts, and each one's outputs and inputs: of Mixtral, Qwen3, DeepSeek-V2-Lite and OLMoE.
EXPERTS = (
    (8, 14336, 4096),
    (8, 4096, 14336),
    (128, 1536, 2048),
    (128, 2048, 768),
    (64, 2816, 2048),
    (64, 2048, 1024),
)


class Product(NamedTuple):
    """`layout` has a T for each operand that is stored transposed, and else an N."""

    batch: int
    m: int
    n: int
    k: int
    layout: str


class Attention(NamedTuple):
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    size: int
    causal: bool


def draw_count(rng: random.Random, least: int, most: int) -> int:
    """Every order of magnitude is as likely, and half are powers of two."""
    exponent = rng.uniform(math.log2(least), math.log2(most))
    return 2 ** round(exponent) if rng.random() < 0.5 else round(2**exponent)


def draw_product(rng: random.Random) -> Product:
    model, tokens = rng.choice(MODELS), draw_count(rng, 1, 32768)
    width, projected = model.width, (model.heads + 2 * model.key_heads) * model.head_size
    inputs, outputs = rng.choice(
        [(width, each) for each in (projected, width, model.hidden, 2 * model.hidden)]
        + [(model.hidden, width), (width, model.vocabulary)]
    )
    layout = rng.choice(["NT"] * 4 + ["NN"] * 3 + ["TN"] * 2 + ["TT"])
    if layout[0] == "T":
        tokens = -(-tokens // 8) * 8
    # A weight's gradient sums over the tokens.
    sizes = [outputs, inputs, tokens] if layout == "TN" else [tokens, outputs, inputs]
    if rng.random() < 0.1:
        sizes = [max(each + rng.choice([-1, 1, 3]), 1) for each in sizes]
    product = Product(
        rng.choice([2, 4, 8, 32]) if rng.random() < 0.1 else 1, sizes[0], sizes[1], sizes[2], layout
    )
    batch, m, n, k, _ = product
    fits = batch * m * n * k < 2**41 and batch * (m * n + m * k + n * k) < 2**30
    return product if fits else draw_product(rng)


def draw_attention(rng: random.Random) -> Attention:
    model, length = rng.choice(MODELS), draw_count(rng, 256, 16384)
    batch = max(draw_count(rng, 2048, 32768) // length, 1)
    heads = model.heads, model.key_heads
    return Attention(batch, *heads, length, length, model.head_size, rng.random() < 0.7)


def draw_decoding(rng: random.Random) -> Attention:
    model, keys = rng.choice(MODELS), draw_count(rng, 16, 1024) * 32
    batch = min(draw_count(rng, 1, 256), 2**29 // (keys * model.key_heads * model.head_size))
    return Attention(batch, model.heads, model.key_heads, 1, keys, model.head_size, causal=False)


def draw_rows(rng: random.Random, usual: Sequence[int], widest: int) -> tuple[int, int]:
    """Tokens and a width, which half of the time is a usual one. A tenth are unaligned."""
    width = rng.choice(usual) if rng.random() < 0.5 else 8 * draw_count(rng, 8, widest // 8)
    if rng.random() < 0.1:
        width += rng.choice([-1, 1, 3])
    return draw_count(rng, 1, min(32768, 2**27 // width)), width
