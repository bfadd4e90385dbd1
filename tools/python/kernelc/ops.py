"""The kernel library as PyTorch functions with gradients.

They work under torch.compile and in CUDA graphs. Each is compiled when it first meets a dtype.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._arguments import Error, Output
from ._autograd import torch_function
from ._library import library_function

__all__ = [
    "attention",
    "cross_entropy",
    "embedding",
    "layer_norm",
    "linear",
    "matmul",
    "rms_norm",
    "rope",
    "silu_multiply",
    "softmax",
]

_CONTIGUOUS = torch.contiguous_format
_Pass = Callable[..., None]


def _like_first(x: Tensor, *_: object) -> Tensor:
    return (
        torch.empty_like(x) if x.is_contiguous() else torch.empty_like(x, memory_format=_CONTIGUOUS)
    )


def _join(
    name: str, forward: _Pass, backward: _Pass, outputs: Callable[..., object] = _like_first
) -> Any:  # noqa: ANN401
    return torch_function(f"kernelc::{name}", forward, backward, outputs=outputs)


def _rows(x: Tensor) -> Tensor:
    """`x`, or a copy if its rows are not dense and evenly spaced."""
    if x.is_contiguous():
        return x
    is_even = all(x.stride(i) == x.stride(i + 1) * x.size(i + 1) for i in range(x.ndim - 2))
    return x if is_even and x.stride(-1) == 1 else x.contiguous()


def _matrix(x: Any) -> Tensor:  # noqa: ANN401
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _autocast(*tensors: Tensor) -> tuple[Tensor, ...]:
    """As PyTorch's own products and attention do."""
    device = "cuda" if tensors[0].is_cuda else "cpu"
    if not torch.is_autocast_enabled(device):
        return tensors
    dtype = torch.get_autocast_dtype(device)
    return tuple(each if each.dtype == torch.float64 else each.to(dtype) for each in tensors)


def _define_softmax() -> Any:  # noqa: ANN401
    run = library_function("softmax", "softmax", "!out x")
    run_backward = library_function("softmax_backward", "softmax_backward", "!d_x out d_out")

    def forward(out: Output, x: Tensor) -> None:
        run(out, _rows(x))

    def backward(d_x: Output, out: Tensor, d_out: Tensor) -> None:
        run_backward(d_x, out, _rows(d_out))

    return _join("softmax", forward, backward)


def _for_each_row(x: Tensor, *count: int) -> Tensor:
    """Memory for so many numbers, of the type in which `x` is computed."""
    dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
    return x.new_empty((*x.shape[:-1], *count), dtype=dtype)


def _define_rms_norm() -> Any:  # noqa: ANN401
    run = library_function("norm", "rms_norm", "!out !statistics x weight", "double epsilon")
    run_backward = library_function(
        "norm_backward", "rms_norm_backward", "!d_x !d_weight x weight statistics d_out"
    )

    def forward(out: Output, statistics: Output, x: Tensor, weight: Tensor, epsilon: float) -> None:
        run(out, statistics, _rows(x), weight, epsilon)

    def backward(
        d_x: Output, d_weight: Output, x: Tensor, weight: Tensor, statistics: Tensor, d_out: Tensor
    ) -> None:
        run_backward(d_x, d_weight, _rows(x), weight, statistics, _rows(d_out))

    return _join("rms_norm", forward, backward, lambda x, *_: (_like_first(x), _for_each_row(x, 1)))


def _define_layer_norm() -> Any:  # noqa: ANN401
    run = library_function("norm", "layer_norm", "!out !statistics x weight bias", "double epsilon")
    run_backward = library_function(
        "norm_backward", "layer_norm_backward", "!d_x !d_weight !d_bias x weight statistics d_out"
    )

    def forward(
        out: Output, statistics: Output, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float
    ) -> None:
        run(out, statistics, _rows(x), weight, bias, epsilon)

    def backward(
        d_x: Output,
        d_weight: Output,
        d_bias: Output,
        x: Tensor,
        weight: Tensor,
        statistics: Tensor,
        d_out: Tensor,
    ) -> None:
        run_backward(d_x, d_weight, d_bias, _rows(x), weight, statistics, _rows(d_out))

    return _join(
        "layer_norm", forward, backward, lambda x, *_: (_like_first(x), _for_each_row(x, 2))
    )


def _define_silu_multiply() -> Any:  # noqa: ANN401
    run = library_function("map", "silu_multiply", "!out gate up")
    run_backward = library_function("map", "silu_multiply_backward", "!d_gate !d_up gate up d_out")

    def forward(out: Output, gate: Tensor, up: Tensor) -> None:
        run(out, _rows(gate), _rows(up))

    def backward(d_gate: Output, d_up: Output, gate: Tensor, up: Tensor, d_out: Tensor) -> None:
        run_backward(d_gate, d_up, _rows(gate), _rows(up), _rows(d_out))

    return _join("silu_multiply", forward, backward)


def _define_rope(pairing: str) -> Callable[..., Tensor]:
    how = f"<kc::kernels::Pairing::{pairing}>"
    tables = "cosines sines positions"
    run = library_function("rope", f"rope{how}", f"!out x {tables}")
    run_backward = library_function("rope", f"rope_backward{how}", f"!d_x d_out {tables}")
    run_and_keep = library_function("rope", f"rope{how}", f"!out !rotations x {tables}")
    run_from_kept = library_function("rope", f"rope_backward{how}", "!d_x rotations d_out")

    def forward(out: Output, x: Tensor, cosines: Tensor, sines: Tensor, positions: Tensor) -> None:
        run(out, _tokens(x), cosines, sines, positions.contiguous())

    def backward(
        d_x: Output, d_out: Tensor, cosines: Tensor, sines: Tensor, positions: Tensor
    ) -> None:
        run_backward(d_x, _tokens(d_out), cosines, sines, positions.contiguous())

    def forward_and_keep(
        out: Output, rotations: Output, x: Tensor, cosines: Tensor, sines: Tensor, positions: Tensor
    ) -> None:
        run_and_keep(out, rotations, _tokens(x), cosines, sines, positions.contiguous())

    def backward_from_kept(d_x: Output, rotations: Tensor, d_out: Tensor) -> None:
        run_from_kept(d_x, rotations, _tokens(d_out))

    def outputs(x: Tensor, cosines: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        return _like_first(x), cosines.new_empty(*x.shape[:-2], 2, x.size(-1) // 2)

    plain = _join(f"rope_{pairing}", forward, backward)
    keeping = _join(f"rope_{pairing}_keeping", forward_and_keep, backward_from_kept, outputs)

    def choose(x: Tensor, *rest: Tensor) -> Any:  # noqa: ANN401
        keeps = x.requires_grad and x.ndim >= 3
        return keeping(x, *rest)[0] if keeps else plain(x, *rest)

    return choose


def _tokens(x: Tensor) -> Tensor:
    """`x`, or a copy if the tokens of its batch are not evenly spaced. That saves launches."""
    return x if x.ndim != 4 or x.stride(0) == x.stride(1) * x.size(1) else x.contiguous()


def _define_embedding() -> Any:  # noqa: ANN401
    run = library_function("embedding", "embedding", "!out table ids")
    run_backward = library_function(
        "embedding_backward", "embedding_backward", "!d_table d_out ids"
    )

    def forward(out: Output, ids: Tensor, table: Tensor) -> None:
        run(out, table, ids.contiguous())

    def backward(d_table: Output, d_out: Tensor, ids: Tensor) -> None:
        run_backward(d_table, _rows(d_out), ids.contiguous())

    return _join(
        "embedding",
        forward,
        backward,
        lambda ids, table: table.new_empty(*ids.shape, table.size(-1)),
    )


def _define_cross_entropy() -> Any:  # noqa: ANN401
    run = library_function("cross_entropy", "cross_entropy", "!losses !normalisers logits targets")
    run_backward = library_function(
        "cross_entropy", "cross_entropy_backward", "!d_logits logits targets normalisers d_losses"
    )

    def forward(losses: Output, normalisers: Output, logits: Tensor, targets: Tensor) -> None:
        run(losses, normalisers, _rows(logits), targets.contiguous())

    def backward(
        d_logits: Output, logits: Tensor, targets: Tensor, normalisers: Tensor, d_losses: Tensor
    ) -> None:
        run_backward(
            d_logits, _rows(logits), targets.contiguous(), normalisers, d_losses.contiguous()
        )

    def outputs(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return _for_each_row(logits), _for_each_row(logits, 2)

    return _join("cross_entropy", forward, backward, outputs)


_gemm = library_function("gemm", "gemm", "!c a b")


def _define_matmul() -> Any:  # noqa: ANN401
    def forward(c: Output, a: Tensor, b: Tensor) -> None:
        _gemm(c, a, b)

    def backward(d_a: Output | None, d_b: Output | None, a: Tensor, b: Tensor, d_c: Tensor) -> None:
        if d_a is not None:
            _gemm(d_a, d_c, b.mT)
        if d_b is not None:
            _gemm(d_b, a.mT, d_c)

    return _join("matmul", forward, backward, lambda a, b: a.new_empty(*a.shape[:-1], b.size(-1)))


def _define_linears() -> tuple[Any, Any]:
    gemm_with_bias = library_function("gemm", "gemm", "!c a b bias")
    sum_columns = library_function("sum", "sum_columns", "!out x")

    def forward(out: Output, x: Tensor, weight: Tensor) -> None:
        _gemm(_matrix(out), _matrix(x), weight.mT)

    def backward(
        d_x: Output | None, d_weight: Output | None, x: Tensor, weight: Tensor, d_out: Tensor
    ) -> None:
        if d_x is not None:
            _gemm(_matrix(d_x), _matrix(d_out), weight)
        if d_weight is not None:
            _gemm(d_weight, _matrix(d_out).mT, _matrix(x))

    def forward_with_bias(out: Output, x: Tensor, weight: Tensor, bias: Tensor) -> None:
        gemm_with_bias(_matrix(out), _matrix(x), weight.mT, bias)

    def backward_with_bias(
        d_x: Output | None,
        d_weight: Output | None,
        d_bias: Output | None,
        x: Tensor,
        weight: Tensor,
        d_out: Tensor,
    ) -> None:
        backward(d_x, d_weight, x, weight, d_out)
        if d_bias is not None:
            sum_columns(d_bias, _matrix(d_out))

    def outputs(x: Tensor, weight: Tensor, *_: Tensor) -> Tensor:
        return x.new_empty(*x.shape[:-1], weight.size(0))

    return (
        _join("linear", forward, backward, outputs),
        _join("linear_with_bias", forward_with_bias, backward_with_bias, outputs),
    )


def _define_attention() -> Any:  # noqa: ANN401
    numbers = "bool causal, float scale, kc::Index window"
    options = "kc::kernels::AttentionOptions{causal, scale, window}"
    run = library_function("attention", "attention", "!out !logsumexp q k v", numbers, options)
    run_backward = library_function(
        "attention_backward",
        "attention_backward",
        "!d_q !d_k !d_v q k v out logsumexp d_out",
        numbers,
        options,
    )

    def forward(
        out: Output,
        logsumexp: Output,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        causal: bool,
        scale: float,
        window: int,
    ) -> None:
        run(out, logsumexp, q, k, v, causal, scale, window)

    def backward(
        d_q: Output,
        d_k: Output,
        d_v: Output,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        out: Tensor,
        logsumexp: Tensor,
        d_out: Tensor,
        causal: bool,
        scale: float,
        window: int,
    ) -> None:
        run_backward(d_q, d_k, d_v, q, k, v, out, logsumexp, d_out, causal, scale, window)

    def outputs(q: Tensor, k: Tensor, v: Tensor, *_: object) -> tuple[Tensor, Tensor]:
        # With the layout of `q`, joining the heads afterwards needs no copy.
        is_alike = q.stride(-1) == 1 and q.size(-1) == v.size(-1)
        out = torch.empty_like(q) if is_alike else q.new_empty(*q.shape[:-1], v.size(-1))
        return out, q.new_empty(q.shape[:-1], dtype=torch.float32)

    return _join("attention", forward, backward, outputs)


_softmax, _rms_norm, _layer_norm = _define_softmax(), _define_rms_norm(), _define_layer_norm()
_rope_halves, _rope_interleaved = _define_rope("halves"), _define_rope("interleaved")
_silu_multiply, _embedding = _define_silu_multiply(), _define_embedding()
_matmul, (_linear, _linear_with_bias) = _define_matmul(), _define_linears()
_attention, _cross_entropy = _define_attention(), _define_cross_entropy()


def softmax(x: Tensor) -> Tensor:
    """Along the last axis."""
    return _softmax(x)


def rms_norm(x: Tensor, weight: Tensor, epsilon: float = 1e-5) -> Tensor:
    """`x / sqrt(mean(x * x) + epsilon) * weight`, along the last axis."""
    return _rms_norm(x, weight, epsilon)[0]


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None, epsilon: float = 1e-5) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias`, along the last axis."""
    return _layer_norm(x, weight, torch.zeros_like(weight) if bias is None else bias, epsilon)[0]


def silu_multiply(gate: Tensor, up: Tensor) -> Tensor:
    """`silu(gate) * up`"""
    return _silu_multiply(gate, up)


def rope(
    x: Tensor, cosines: Tensor, sines: Tensor, positions: Tensor, *, interleaved: bool = False
) -> Tensor:
    """Rotates `x`, which is [(batch,) tokens, heads, d], by the tables' rows at `positions`."""
    return (_rope_interleaved if interleaved else _rope_halves)(x, cosines, sines, positions)


def embedding(ids: Tensor, table: Tensor) -> Tensor:
    """Those rows of the table, and zeros for a negative id."""
    return _embedding(ids, table) if ids.ndim else _embedding(ids[None], table)[0]


def cross_entropy(logits: Tensor, targets: Tensor, reduction: str = "mean") -> Tensor:
    """Of logits whose last axis has the classes. A negative target does not count."""
    if reduction not in ("mean", "sum", "none"):
        raise Error(f"cross_entropy: 'reduction' is 'mean', 'sum' or 'none', not {reduction!r}")
    if targets.ndim == 0:
        return cross_entropy(logits[None], targets[None], reduction).squeeze()
    losses = _cross_entropy(logits, targets)[0]
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.sum() / (targets >= 0).sum()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`"""
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:]:
        raise Error(f"linear: 'x' of {list(x.shape)} does not fit 'weight' of {list(weight.shape)}")
    if bias is None:
        return _linear(*_autocast(x, weight))
    return _linear_with_bias(*_autocast(x, weight, bias))


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, of two batches of matrices, or of any `a` and a matrix."""
    if b.ndim == 2:
        return linear(a, b.mT)
    if a.ndim != 3 or b.ndim != 3:
        raise Error(f"matmul takes two batches or a matrix 'b', not ranks {a.ndim} and {b.ndim}")
    return _matmul(*_autocast(a, b))


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    window: int | None = None,
) -> Tensor:
    """`softmax(q @ k.mT * scale) @ v`, on [batch, heads, sequence, d] of 16-bit floats.

    `k` and `v` may have fewer heads. If `causal`, the last query belongs with the last key.
    A query sees no key that is `window` or more before its own.
    """
    factor = max(q.size(-1), 1) ** -0.5 if scale is None else scale
    return _attention(*_autocast(q, k, v), causal, factor, 2**30 if window is None else window)[0]
