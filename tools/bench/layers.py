"""The rest of the library's memory-bound kernels, against eager PyTorch and a plain copy."""

import harness
import torch
from torch.nn import functional

ours = harness.Library("layers.cpp")


def randn(*extents: int) -> torch.Tensor:
    return torch.randn(*extents, device="cuda", dtype=torch.bfloat16)


def compare(
    name: str, pytorch: harness.Contender, *inputs: torch.Tensor | int, tolerance: float = 0
) -> None:
    """PyTorch's result is the reference. The bytes moved are those of the result and one input."""
    expected, first = torch.as_tensor(pytorch()), torch.as_tensor(inputs[0])
    out = torch.empty_like(expected)
    options = "".join(f", {value}" for value in inputs if isinstance(value, int))
    harness.compare(
        f"{name}, {first.dtype}, {' x '.join(map(str, first.shape))}{options}",
        {"PyTorch": pytorch, "kernelc": ours.bind(f"run_{name}", out, *inputs)},
        expected=expected,
        output=out,
        tolerance=tolerance,
        moved_bytes=out.nbytes + first.nbytes,
        rounds=20,
        beside_copy=True,
    )


def layer_norm(rows: int, columns: int) -> None:
    x, weight, bias = randn(rows, columns), randn(columns), randn(columns)

    def pytorch() -> torch.Tensor:
        return functional.layer_norm(x, (columns,), weight, bias)

    compare("layer_norm", pytorch, x, weight, bias, tolerance=1e-2)


def softmax(rows: int, columns: int) -> None:
    x = randn(rows, columns)
    compare("softmax", lambda: x.softmax(1), x, tolerance=1e-2)


def silu_multiply(rows: int, columns: int) -> None:
    both = randn(rows, 2 * columns)
    gate, up = both.chunk(2, 1)
    compare("silu_multiply", lambda: functional.silu(gate) * up, both, tolerance=2e-2)


def transpose(rows: int, columns: int) -> None:
    x = randn(rows, columns)
    compare("transpose", lambda: x.T.contiguous(), x)


def scan(rows: int, columns: int) -> None:
    x = torch.randint(-9, 10, (rows, columns), device="cuda", dtype=torch.int32)
    compare("scan", lambda: x.cumsum(1, dtype=torch.int32), x)


def argmax(rows: int, columns: int) -> None:
    x = randn(rows, columns)
    compare("argmax", lambda: x.argmax(1), x)


def embedding(rows: int, columns: int) -> None:
    table, ids = randn(rows, columns), torch.randperm(rows, device="cuda")
    compare("embedding", lambda: functional.embedding(ids, table), table, ids)


def rope(tokens: int, heads: int, size: int, interleaved: bool) -> None:
    x, positions = randn(tokens, heads, size), torch.randperm(tokens, device="cuda")
    angles = randn(tokens, size // 2).float()
    cosines, sines = angles.cos(), angles.sin()

    def pytorch() -> torch.Tensor:
        cos, sin = cosines[positions, None], sines[positions, None]
        a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, 2)
        turned = (a * cos - b * sin).bfloat16(), (b * cos + a * sin).bfloat16()
        return torch.stack(turned, 3 if interleaved else 2).flatten(2)

    compare("rope", pytorch, x, cosines, sines, positions, interleaved, tolerance=1e-2)


def update_kv_cache(tokens: int, heads: int, size: int) -> None:
    both, slots = randn(2 * tokens, heads, size), torch.randperm(tokens, device="cuda")
    places, caches = torch.cat((slots, slots + tokens)), torch.empty_like(both)

    def pytorch() -> torch.Tensor:
        return caches.index_put_((places,), both).view(-1, 16, heads, size)

    compare("update_kv_cache", pytorch, both, slots)


def main() -> None:
    harness.start()
    layer_norm(32768, 4096)
    for shape in (262144, 256), (65536, 2048), (32768, 5120), (8192, 12288), (1024, 131072):
        softmax(*shape)
    silu_multiply(8192, 14336)
    transpose(16384, 8192)
    scan(16384, 4096)
    scan(1, 2**26)
    argmax(1024, 131072)
    embedding(32768, 4096)
    embedding(2**20, 128)
    for interleaved in False, True:
        rope(32768, 32, 128, interleaved)
    update_kv_cache(65536, 8, 128)


if __name__ == "__main__":
    main()
