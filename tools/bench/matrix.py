"""The library's GEMM against cuBLAS and cuBLASLt, and its attention against cuDNN."""

import functools
import itertools
import statistics
from collections.abc import Mapping, Sequence

import harness
import torch
from torch.nn import attention, functional

GEMM_SHAPES = (
    (2048, 2048, 2048),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (4096, 14336, 4096),
    (8192, 8192, 512),
    (128, 8192, 8192),
    (5000, 3000, 4104),
)
SMALL_OUTPUT_SHAPES = ((256, 256, 16384), (16, 4096, 4096))
# Each problem has this many tokens, and this many elements in all heads of a token.
TOKENS, WIDTH = 16384, 2048
ROUNDS = 30


def randn(*extents: int) -> torch.Tensor:
    return torch.randn(*extents, device="cuda", dtype=torch.bfloat16)


def against_fastest_peer(timings: Mapping[str, harness.Timing]) -> float:
    peer = min(timing.median for name, timing in timings.items() if name != "kernelc")
    return peer / timings["kernelc"].median


def summarize(title: str, ratios: Sequence[float]) -> None:
    mean = statistics.geometric_mean(ratios)
    print(f"{title}: geometric mean {mean:.3f}, from {min(ratios):.3f} to {max(ratios):.3f}\n")


def compare_gemm(library: harness.Library, m: int, n: int, k: int) -> float:
    a, b, c = randn(m, k), randn(k, n), randn(m, n)
    timings = harness.compare(
        f"GEMM, bf16, {m} x {n} x {k}",
        {"cuBLAS": lambda: torch.mm(a, b, out=c), "kernelc": library.bind("gemm", c, a, b)},
        expected=a.float() @ b.float(),
        output=c,
        tolerance=1e-2,
        flops=2 * m * n * k,
        rounds=ROUNDS,
    )
    return against_fastest_peer(timings)


def linear_gelu(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.gelu(torch.addmm(bias, a, b), approximate="tanh")


def compare_fused(library: harness.Library, m: int, n: int, k: int) -> float:
    a, b, bias, c = randn(m, k), randn(k, n) / k**0.5, randn(n), randn(m, n)
    compiled = torch.compile(linear_gelu, dynamic=False)
    timings = harness.compare(
        f"GEMM with bias and GELU, bf16, {m} x {n} x {k}",
        {
            "cuBLASLt": lambda: torch._addmm_activation(bias, a, b, use_gelu=True, out=c),
            "torch.compile": lambda: compiled(a, b, bias),
            "kernelc": library.bind("gemm_bias_gelu", c, a, b, bias),
        },
        expected=linear_gelu(a.float(), b.float(), bias.float()),
        output=c,
        tolerance=2e-2,
        flops=2 * m * n * k,
        rounds=ROUNDS,
    )
    return against_fastest_peer(timings)


def compare_fp8(library: harness.Library, size: int, narrow: bool) -> None:
    a, b = (randn(size, size).to(torch.float8_e4m3fn) for _ in range(2))
    c, one = randn(size, size), torch.ones((), device="cuda")
    harness.compare(
        f"GEMM, FP8 E4M3 with {'narrow' if narrow else 'full'} sums, {size} x {size} x {size}",
        {
            "cuBLASLt": lambda: torch._scaled_mm(
                a, b.t(), one, one, out_dtype=c.dtype, use_fast_accum=narrow, out=c
            ),
            "kernelc": library.bind("gemm_fp8_narrow" if narrow else "gemm_fp8", c, a, b),
        },
        expected=a.float() @ b.float().t(),
        output=c,
        tolerance=5e-2 if narrow else 1e-2,
        flops=2 * size**3,
        rounds=ROUNDS,
    )


def compare_attention(
    library: harness.Library, size: int, length: int, causal: bool, group: int
) -> float:
    batch, heads = TOKENS // length, WIDTH // size
    q, out = (randn(batch, heads, length, size) for _ in range(2))
    k, v = (randn(batch, heads // group, length, size) for _ in range(2))

    def pytorch(backend: attention.SDPBackend, *operands: torch.Tensor) -> torch.Tensor:
        with attention.sdpa_kernel(backend):
            grouped = operands[0].shape != operands[1].shape
            return functional.scaled_dot_product_attention(
                *operands, is_causal=causal, enable_gqa=grouped
            )

    backends = attention.SDPBackend
    wide = (x.float().repeat_interleave(heads // x.shape[1], 1) for x in (q, k, v))
    timings = harness.compare(
        f"Attention, bf16, {batch} x {heads} x {length} x {size}"
        f"{', causal' if causal else ''}{f', groups of {group}' if group > 1 else ''}",
        {
            "cuDNN": functools.partial(pytorch, backends.CUDNN_ATTENTION, q, k, v),
            "kernelc": library.bind("attention", out, q, k, v, int(causal)),
        },
        expected=pytorch(backends.EFFICIENT_ATTENTION, *wide),
        output=out,
        # A causal sequence's first rows are far larger than the typical one.
        tolerance=0.2 if causal else 3e-2,
        flops=(2 if causal else 4) * batch * heads * length * length * size,
        rounds=ROUNDS,
    )
    return against_fastest_peer(timings)


def main() -> None:
    library = harness.Library("matrix.cpp")
    harness.start()
    summarize("GEMM", [compare_gemm(library, *shape) for shape in GEMM_SHAPES])
    summarize("Small outputs", [compare_gemm(library, *shape) for shape in SMALL_OUTPUT_SHAPES])
    summarize("With bias and GELU", [compare_fused(library, *shape) for shape in GEMM_SHAPES])
    for narrow in False, True:
        compare_fp8(library, 8192, narrow)
    problems = itertools.product((64, 128), (1024, 4096, 16384), (False, True), (1, 4))
    summarize("Attention", [compare_attention(library, *problem) for problem in problems])


if __name__ == "__main__":
    main()
