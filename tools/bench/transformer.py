"""A layer of Llama 3 8B in PyTorch with the library's kernels, and the time to load those."""

import functools
import statistics
import subprocess
import sys
from pathlib import Path

import harness
import torch
from llama_layer import (
    BATCH,
    SEQUENCE,
    TOKENS,
    WIDTH,
    Kernels,
    draw_weights,
    layer,
    make_rotation,
    pytorch,
)
from torch import Tensor
from torch.nn import functional

import kernelc

ops = harness.load("transformer_ops.cpp")


def like_first(x: Tensor, *_: Tensor) -> Tensor:
    return x.new_empty(x.shape)


ours = Kernels(
    *(
        kernelc.torch_op(
            f"bench::{name}",
            getattr(ops, name),
            outputs=(lambda x, w: x.new_empty(len(x), len(w))) if name == "linear" else like_first,
        )
        for name in Kernels._fields
    )
)


def time_load() -> None:
    """Each round is a new process, so it also loads the package's native code."""
    program = (
        "import time; start = time.perf_counter(); import kernelc; imported = time.perf_counter(); "
        f"kernelc.load('transformer_ops.cpp', flags={harness.LOAD_FLAGS}).attention; "
        "print(imported - start, time.perf_counter() - imported)"
    )
    command = [sys.executable, "-c", program]
    rounds = [
        subprocess.check_output(command, cwd=Path(__file__).parent).split() for _ in range(11)
    ]
    imports, loads = (statistics.median(map(float, column)) for column in zip(*rounds, strict=True))
    print(f"import kernelc: {imports * 1e3:.1f} ms; a cached load: {loads * 1e3:.1f} ms")


harness.start()
time_load()
torch.set_grad_enabled(False)
x, weights, rotation = harness.normal(TOKENS, WIDTH), draw_weights(joined=True), make_rotation()

layers = {
    "eager PyTorch": functools.partial(layer, pytorch),
    "torch.compile": functools.partial(torch.compile(layer, fullgraph=True), pytorch),
    "kernelc": functools.partial(layer, ours),
    "kernelc, torch.compile": functools.partial(torch.compile(layer, fullgraph=True), ours),
    "kernelc, with cuBLAS": functools.partial(layer, ours._replace(linear=functional.linear)),
}
exact = layer(pytorch, rotation, *(each.float() for each in (x, *weights)))
eager = layers["eager PyTorch"](rotation, x, *weights)
for name, run in layers.items():
    result = run(rotation, x, *weights).float()
    errors = [float((result - other).norm() / other.norm()) for other in (exact, eager.float())]
    print(f"{name}: off by {errors[0]:.2%} from float32, and by {errors[1]:.2%} from eager PyTorch")
harness.compare(
    f"A layer, {BATCH} x {SEQUENCE} tokens",
    {name: functools.partial(run, rotation, x, *weights) for name, run in layers.items()},
    expected=eager,
    output=torch.empty_like(x),
    tolerance=0.05,
    rounds=30,
)
