"""The library on drawn shapes, beside the fastest peer. Its arguments are a seed and a pattern."""

import contextlib
import functools
import random
import re
import statistics
import sys
from collections.abc import Callable

import harness
import shapes
import torch
from harness import Contender, integers, normal
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

library = harness.Library("library.cpp")


def race(
    problem: object,
    ours: Contender,
    out: Tensor,
    peers: list[Callable[[], Tensor]],
    tolerance: float = 0.04,
) -> float:
    """Checks ours against the first peer, and gives its speed relative to the fastest."""
    expected = peers[0]().clone()
    out.fill_(torch.nan)
    ours()
    harness.verify(f"kernelc at {problem}", out, expected.view_as(out), tolerance)
    return relative_speed(problem, ours, list(peers))


def relative_speed(problem: object, ours: Contender, peers: list[Contender]) -> float:
    timings = harness.measure({str(i): each for i, each in enumerate([ours, *peers])}, rounds=15)
    own, *others = (each.median for each in timings.values())
    print(f"  {problem}: {own:.1f} us, peer {min(others):.1f}, speed {min(others) / own:.2f}")
    return min(others) / own


def gemm(rng: random.Random, dtype: torch.dtype = torch.bfloat16) -> float:
    batch, m, n, k, layout = problem = shapes.draw_product(rng)
    if dtype != torch.bfloat16 and batch * m * n * k > 2**36:
        return gemm(rng, dtype)
    left, right = (each == "T" for each in layout)
    a = normal(batch, *((k, m) if left else (m, k))).to(dtype)
    b = normal(batch, *((n, k) if right else (k, n))).to(dtype)
    c = a.new_empty(batch, m, n)
    x, y, z = (
        (each[0] if batch == 1 else each) for each in (a.mT if left else a, b.mT if right else b, c)
    )
    ours = library.bind(f"gemm_{str(dtype).removeprefix('torch.')}", c, a, b, left, right)
    return race(problem, ours, c, [functools.partial(torch.matmul, x, y, out=z)])


def attention_peers(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> list[Callable[[], Tensor]]:
    def attend(backend: SDPBackend) -> Tensor:
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(
                q, k, v, is_causal=causal, enable_gqa=True
            )

    peers: list[Callable[[], Tensor]] = []
    for backend in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION):
        # A backend refuses the sizes that it lacks.
        with contextlib.suppress(RuntimeError):
            attend(backend)
            peers.append(functools.partial(attend, backend))
    return peers


def attention_inputs(problem: shapes.Attention) -> tuple[Tensor, Tensor, Tensor]:
    batch, heads, key_heads, queries, keys, size, _ = problem
    k, v = (normal(batch, key_heads, keys, size) for _ in range(2))
    return normal(batch, heads, queries, size), k, v


def attention(
    rng: random.Random, draw: Callable[[random.Random], shapes.Attention] = shapes.draw_attention
) -> float:
    q, k, v = attention_inputs(problem := draw(rng))
    out = torch.empty_like(q)
    ours = library.bind("attention", out, q, k, v, problem.causal)
    return race(problem, ours, out, attention_peers(q, k, v, problem.causal), tolerance=0.25)


def paged(rng: random.Random) -> float:
    """Beside cuDNN, which has the same keys without pages."""
    q, k, v = attention_inputs(problem := shapes.draw_decoding(rng))
    order = torch.randperm(problem.batch * problem.keys // 16, device="cuda")
    caches = [
        each.transpose(1, 2).reshape(-1, 16, problem.key_heads, problem.size)[order].contiguous()
        for each in (k, v)
    ]
    pages, out = order.argsort().int().view(problem.batch, -1), torch.empty_like(q)
    lengths = pages.new_full([problem.batch], problem.keys)
    ours = library.bind("paged", out, q, *caches, pages, lengths)
    return race(problem, ours, out, attention_peers(q, k, v, causal=False)[:1], tolerance=0.1)


def grouped(rng: random.Random) -> float:
    experts, n, k = rng.choice(shapes.EXPERTS)
    rows = shapes.draw_count(rng, 64, 65536)
    a, weights, c = normal(rows, k), normal(experts, n, k), normal(rows, n)
    offsets = (integers(0, experts, rows) + 1).bincount(minlength=experts + 1).cumsum(0).int()
    peer = functools.partial(torch._grouped_mm, a, weights.mT, offsets[1:].clone())
    return race((experts, rows, n, k), library.bind("grouped", c, a, weights, offsets), c, [peer])


def draw_layer(rng: random.Random) -> tuple[int, int]:
    model = rng.choice(
        [each for each in shapes.MODELS if each.width % 512 == 0 and each.hidden % 512 == 0]
    )
    return rng.choice(
        [(model.width, model.hidden), (2 * model.hidden, model.width), (model.width, model.width)]
    )


def scaled(rng: random.Random) -> float:
    m, (n, k) = shapes.draw_count(rng, 1, 4096) * 4, draw_layer(rng)
    a, b = (normal(count, k).to(torch.float8_e4m3fn) for count in (m, n))
    a_scales, b_scales = (
        torch.rand(*each, device="cuda") for each in ((k // 128, m), (n // 128, k // 128))
    )
    c = normal(m, n)
    peer = functools.partial(torch._scaled_mm, a, b.T, a_scales.T, b_scales.T, out_dtype=c.dtype)
    return race((m, n, k), library.bind("scaled", c, a, b, a_scales, b_scales), c, [peer])


def four_bit(rng: random.Random) -> float:
    """With 16 tokens, beside a sum that just reads the weights."""
    n, k = draw_layer(rng)
    a, c, scales, words = (
        normal(16, k),
        normal(16, n),
        normal(k // 128, n),
        integers(-(2**31), 2**31 - 1, k // 8, n),
    )
    digits = (
        words[:, None] >> torch.arange(0, 32, 4, device="cuda", dtype=torch.int32)[:, None] & 15
    )
    ours = library.bind("four_bit", c, a, words, scales)
    ours()
    harness.verify(
        "kernelc",
        c,
        a @ ((digits.view(k, n) - 8).bfloat16() * scales.repeat_interleave(128, 0)),
        0.04,
    )
    return relative_speed((16, n, k), ours, [words.view(torch.float32).sum])


def sample(rng: random.Random) -> float:
    """With a top_k of 50, beside topk and multinomial."""
    rows, words = shapes.draw_count(rng, 1, 256), rng.choice(shapes.MODELS).vocabulary
    logits, tokens, counters = (
        normal(rows, words).float() * 3,
        integers(0, 1, rows),
        integers(0, 99, rows),
    )
    ours = library.bind("sample", tokens, logits, counters, 50, 1.0)
    ours()
    likelier = (logits > logits.gather(1, tokens[:, None].long())).sum(1)
    harness.verify("kernelc", likelier.clamp(max=49), likelier, 0)

    def peer() -> Tensor:
        values, places = logits.topk(50)
        return places.gather(1, values.softmax(1).multinomial(1))

    return relative_speed((rows, words), ours, [peer])


WORK: list[tuple[str, Callable[[random.Random], float], int]] = [
    ("GEMM in bf16", gemm, 60),
    ("GEMM in float", functools.partial(gemm, dtype=torch.float32), 20),
    ("GEMM in double", functools.partial(gemm, dtype=torch.float64), 20),
    ("Attention", attention, 30),
    ("Decoding", functools.partial(attention, draw=shapes.draw_decoding), 16),
    ("Paged decoding", paged, 40),
    ("Grouped GEMM", grouped, 12),
    ("FP8 with block scales", scaled, 40),
    ("W4A16", four_bit, 24),
    ("Sampling", sample, 6),
]

harness.start()
seed, pattern = [*sys.argv[1:], *["10", ""][len(sys.argv) - 1 :]]
for title, run, count in WORK:
    if re.search(pattern, title):
        rng = random.Random(f"{seed} {title}")
        speeds = [run(rng) for _ in range(count)]
        mean = statistics.geometric_mean(speeds)
        print(
            f"{title}: geometric mean {mean:.3f}, from {min(speeds):.2f} to {max(speeds):.2f}",
            flush=True,
        )
