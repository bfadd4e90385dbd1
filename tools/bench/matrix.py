"""The library's bf16 GEMM against cuBLAS, and its attention against cuDNN and FlashAttention-2."""

import functools

import harness
import torch
from torch.nn import attention, functional

GEMM_SHAPES = ((2048, 2048, 2048), (4096, 4096, 4096), (8192, 8192, 8192), (4096, 14336, 4096))
ROUNDS = 20


def randn(*extents: int) -> torch.Tensor:
    return torch.randn(*extents, device="cuda", dtype=torch.bfloat16)


def compare_gemm(library: harness.Library, m: int, n: int, k: int) -> None:
    a, b, c = randn(m, k), randn(k, n), randn(m, n)
    harness.compare(
        f"GEMM, bf16, {m} x {n} x {k}",
        {"cuBLAS": lambda: torch.mm(a, b, out=c), "kernelc": library.bind("gemm", c, a, b)},
        expected=a.float() @ b.float(),
        output=c,
        tolerance=8e-3,
        flops=2 * m * n * k,
        rounds=ROUNDS,
    )


def compare_attention(library: harness.Library, causal: bool) -> None:
    batch, heads, length, size = 4, 16, 4096, 128
    q, k, v, out = (randn(batch, heads, length, size) for _ in range(4))

    def pytorch(backend: attention.SDPBackend, *operands: torch.Tensor) -> torch.Tensor:
        with attention.sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(*operands, is_causal=causal)

    backends = attention.SDPBackend
    harness.compare(
        f"Attention, bf16, {batch} x {heads} x {length} x {size}{', causal' if causal else ''}",
        {
            "cuDNN": functools.partial(pytorch, backends.CUDNN_ATTENTION, q, k, v),
            "FlashAttention-2": functools.partial(pytorch, backends.FLASH_ATTENTION, q, k, v),
            "kernelc": library.bind("attention", out, q, k, v, int(causal)),
        },
        expected=pytorch(backends.MATH, q.float(), k.float(), v.float()),
        output=out,
        tolerance=8e-2,
        flops=(2 if causal else 4) * batch * heads * length * length * size,
        rounds=ROUNDS,
    )


def main() -> None:
    library = harness.Library("matrix.cpp")
    harness.start()
    for shape in GEMM_SHAPES:
        compare_gemm(library, *shape)
    for causal in False, True:
        compare_attention(library, causal)


if __name__ == "__main__":
    main()
