"""`kernelc.ops`: a call's cost, and both passes beside PyTorch's. It needs the wheel."""

import functools
import time
from collections.abc import Callable

import torch
from harness import Timing, compare, integers, normal, report, start, take_turns
from torch import Tensor
from torch.nn import functional

import kernelc
from kernelc import ops

BATCH = 200
PLAIN = """#include <kc/kernels/norm.h>
void rms_norm(kc::Stream &stream, kc::Tensor<kc::bf16, 2> &out, const kc::Tensor<kc::bf16, 2> &x,
              const kc::Tensor<kc::bf16> &weight) {
  kc::kernels::rms_norm(stream, out, x, weight);
}"""


def time_calls() -> None:
    x, weight, plain = normal(4, 1024), normal(1024), kernelc.load(text=PLAIN).rms_norm
    out, trained = torch.empty_like(x), torch.nn.Parameter(weight)
    contenders: dict[str, Callable[[], object]] = {
        "a plain call": lambda: plain(out, x, weight),
        "with a new output": lambda: plain(torch.empty_like(x), x, weight),
        "kernelc.ops": lambda: ops.rms_norm(x, weight),
        "kernelc.ops, for a gradient": lambda: ops.rms_norm(x, trained),
        "PyTorch": lambda: functional.rms_norm(x, [1024], weight),
        "PyTorch, for a gradient": lambda: functional.rms_norm(x, [1024], trained),
    }

    def run(name: str) -> float:
        call, begin = contenders[name], time.perf_counter()
        for _ in range(BATCH):
            call()
        taken = time.perf_counter() - begin
        torch.cuda.synchronize()
        return taken * 1e6 / BATCH

    samples = take_turns(list(contenders), run, rounds=50)
    report("RMSNorm, on the host", {name: Timing.of(times) for name, times in samples.items()})


def time_passes(
    title: str, ours: Callable[..., Tensor], eager: Callable[..., Tensor], *inputs: Tensor
) -> None:
    """In CUDA graphs, so that the host's share does not count."""
    upstream = torch.randn_like(eager(*inputs))

    def both(function: Callable[..., Tensor], *given: Tensor) -> Tensor:
        leaves = [each.detach().requires_grad_() for each in given]
        result = function(*leaves)
        return torch.autograd.grad(result, leaves, upstream.to(result.dtype))[0]

    def capture(function: Callable[..., Tensor]) -> Callable[[], Tensor]:
        both(function, *inputs)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            result = both(function, *inputs)

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay

    expected = both(eager, *(each.float() for each in inputs))
    functions = {
        "eager": eager,
        "torch.compile": torch.compile(eager, dynamic=False),
        "kernelc": ours,
    }
    contenders = {name: capture(function) for name, function in functions.items()}
    compare(
        title,
        contenders,
        expected=expected,
        output=torch.empty_like(expected),
        tolerance=0.25,
        rounds=20,
    )


start()
time_calls()
x, weight, targets = normal(16384, 4096), normal(4096), integers(0, 128256, 2048).long()
time_passes(
    "RMSNorm, 16384x4096",
    ops.rms_norm,
    lambda x, w: functional.rms_norm(x, [4096], w, 1e-5),
    x,
    weight,
)
time_passes(
    "LayerNorm, 16384x4096",
    ops.layer_norm,
    lambda x, w, b: functional.layer_norm(x, [4096], w, b),
    x,
    weight,
    weight,
)
time_passes("Softmax, 16384x4096", ops.softmax, lambda x: x.softmax(-1), x / 4)
time_passes(
    "SiLU-multiply, 16384x4096",
    ops.silu_multiply,
    lambda a, b: functional.silu(a) * b,
    x,
    x.flip(0),
)
time_passes(
    "Cross-entropy, 2048x128256",
    functools.partial(ops.cross_entropy, targets=targets),
    lambda logits: functional.cross_entropy(logits.float(), targets),
    normal(2048, 128256),
)
time_passes("Linear, 16384x4096x4096", ops.linear, functional.linear, x, normal(4096, 4096))
for size in (64, 128):
    time_passes(
        f"Causal attention, 4x16x4096x{size}",
        functools.partial(ops.attention, causal=True),
        functools.partial(functional.scaled_dot_product_attention, is_causal=True),
        *(normal(4, 16, 4096, size, scale=0.5) for _ in range(3)),
    )
