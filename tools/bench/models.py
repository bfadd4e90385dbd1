"""The kernels of language models as plain tile code, beside PyTorch's."""

import functools

import harness
import torch
from harness import integers, normal
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import kernelc

ops = harness.load("models_ops.cpp")
compare = functools.partial(harness.compare, tolerance=0.04, rounds=30)


def attention_backward(heads: int = 64, tokens: int = 4096) -> None:
    q, k, v = (normal(1, heads, tokens, 128).requires_grad_() for _ in range(3))
    upstream, scale = normal(1, heads, tokens, 128), 128**-0.5
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        out = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    inputs = [each.detach()[0] for each in (q, k, v, upstream)]
    hidden = torch.ones(tokens, tokens, device="cuda", dtype=torch.bool).triu(1)
    scores = (a.float() @ b.float().T * scale for a, b in zip(*inputs[:2], strict=True))
    logsumexp = torch.stack([each.masked_fill(hidden, -torch.inf).logsumexp(1) for each in scores])
    dk, dv, dq = (torch.empty_like(inputs[0]) for _ in range(3))
    sums = torch.empty_like(dq, dtype=torch.float32)
    find_delta = torch.compile(lambda a, b: (a.float() * b.float()).sum(-1))

    def ours() -> None:
        delta = find_delta(out.detach()[0], inputs[3])
        ops.attention_backward(dk, dv, sums.zero_(), *inputs, logsumexp, delta, scale)
        dq.copy_(sums)

    def peer() -> Tensor:
        return torch.autograd.grad(out, (q, k, v), upstream, retain_graph=True)[0][0]

    # A causal sequence's first rows are far larger than the typical one.
    contenders: dict[str, harness.Contender] = {"cuDNN": peer, "kernelc": ours}
    compare("Attention backward", contenders, expected=peer(), output=dq, tolerance=0.25)
    gradients = torch.autograd.grad(out, (k, v), upstream)
    for name, got, expected in zip(("dk", "dv"), (dk, dv), gradients, strict=True):
        harness.verify(name, got, expected[0], 0.25)


def paged_decode(sequences: int = 64, tokens: int = 4096, heads: int = 8, group: int = 4) -> None:
    q = normal(sequences, heads, group, 128)
    caches = [normal(sequences * tokens // 16, heads, 16, 128) for _ in range(2)]
    pages = torch.randperm(len(caches[0]), device="cuda", dtype=torch.int32).view(sequences, -1)
    k, v = (cache[pages].transpose(1, 2).flatten(2, 3) for cache in caches)
    out = torch.empty_like(q)

    def peer() -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            queries = q.view(sequences, -1, 1, 128)
            result = functional.scaled_dot_product_attention(queries, k, v, enable_gqa=True)
        return result.view_as(q)

    arguments = (out.flatten(0, 1), q.flatten(0, 1), *caches, pages, 128**-0.5)
    contenders: dict[str, harness.Contender] = {
        "cuDNN, unpaged": peer,
        "kernelc": lambda: ops.paged_decode(*arguments),
    }
    compare("Paged decoding", contenders, expected=peer(), output=out)


def ragged_experts(experts: int = 32, rows: int = 32768, size: int = 2048) -> None:
    x, w = normal(rows, size), normal(experts, size, size)
    ends = integers(0, experts, rows).bincount().cumsum(0).int()
    y, grid = torch.empty_like(x), kernelc.Grid(size // 256, rows // 128 + experts)
    peer = functools.partial(torch._grouped_mm, x, w.mT, ends)
    contenders: dict[str, harness.Contender] = {
        "PyTorch": peer,
        "kernelc": lambda: ops.ragged_experts(grid, y, x, w, ends),
    }
    compare("Ragged experts", contenders, expected=peer(), output=y)


def block_scaled(rows: int = 4096, size: int = 8192) -> None:
    a, b = (normal(count, size).to(torch.float8_e4m3fn) for count in (rows, size))
    a_scales, b_scales = (torch.rand(size // 128, n, device="cuda") for n in (rows, size // 128))
    c = normal(rows, size)
    peer = functools.partial(torch._scaled_mm, a, b.T, a_scales.T, b_scales.T, out_dtype=c.dtype)
    contenders: dict[str, harness.Contender] = {
        "cuBLAS": peer,
        "kernelc": lambda: ops.block_scaled(c, a, b, a_scales, b_scales),
    }
    compare("FP8 with block scales", contenders, expected=peer(), output=c)


def four_bit(rows: int = 2048, size: int = 8192) -> None:
    x, y, scales = normal(rows, size), normal(rows, size), normal(size // 128, size)
    words = integers(-(2**31), 2**31 - 1, size // 8, size)
    digits = words[:, None] >> torch.arange(0, 32, 4, device="cuda")[:, None] & 15
    w = (digits.view(size, size) - 8).bfloat16() * scales.repeat_interleave(128, 0)
    contenders: dict[str, harness.Contender] = {
        "cuBLAS, bf16": lambda: x @ w,
        "kernelc": lambda: ops.four_bit(y, x, words, scales),
    }
    compare("Four-bit weights", contenders, expected=x @ w, output=y)


def in_place(rows: int = 8192, size: int = 4096, depth: int = 1024) -> None:
    """These add to their outputs, so they are checked once and then timed."""
    x, w, y = normal(rows, depth), normal(size, depth), normal(rows, size)
    expected = y.addmm(x, w.T)
    ops.add_product(y, x, w)
    harness.verify("kernelc", y, expected, 0.04)
    adders = {"cuBLAS": lambda: y.addmm_(x, w.T), "kernelc": lambda: ops.add_product(y, x, w)}
    harness.report("GEMM with a residual", harness.measure(adders, 30), 0, 0)

    x, y, places = normal(rows, size).float(), normal(rows, size).float(), integers(0, rows, rows)
    expected = y.index_add(0, places, x)
    ours = functools.partial(ops.add_rows, kernelc.Grid(size // 1024, rows // 4), y, x, places)
    ours()
    harness.verify("kernelc", y, expected, 1e-4)
    adders = {"PyTorch": lambda: y.index_add_(0, places, x), "kernelc": ours}
    harness.report("Rows added", harness.measure(adders, 30), 0, 0)


def loss_gradient(rows: int = 8192, words: int = 50257) -> None:
    logits, targets = normal(rows, words), integers(0, words, rows)
    gradient, columns = torch.empty_like(logits), torch.arange(words, device="cuda")

    @torch.compile  # type: ignore[untyped-decorator]
    def peer() -> Tensor:
        return (logits.float().softmax(1) - (columns == targets[:, None]).float()).bfloat16()

    ours = functools.partial(ops.loss_gradient, gradient, logits, targets)
    contenders: dict[str, harness.Contender] = {"torch.compile": peer, "kernelc": ours}
    compare("Cross-entropy's gradient", contenders, expected=peer(), output=gradient)


harness.start()
attention_backward()
paged_decode()
ragged_experts()
block_scaled()
four_bit()
in_place()
loss_gradient()
