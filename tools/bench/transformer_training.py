"""Both passes of a layer of Llama 3 8B in `kernelc.ops`, beside PyTorch. It needs the wheel."""

import functools

import torch
from harness import normal
from llama_layer import TOKENS, WIDTH, Kernels, draw_weights, layer, make_rotation, pytorch
from passes import OURS, Race, report_speeds, run_races
from torch import Tensor

from kernelc import ops


def attention(*inputs: Tensor) -> Tensor:
    return ops.attention(*(each.transpose(1, 2) for each in inputs), causal=True).transpose(1, 2)


ours = Kernels(ops.rms_norm, ops.linear, ops.rope, attention, ops.silu_multiply)


def race(joined: bool) -> Race:
    rotation = make_rotation()
    eager = functools.partial(layer, pytorch, rotation)
    contenders = {
        OURS: functools.partial(layer, ours, rotation),
        "eager": eager,
        "compiled": functools.partial(torch.compile(layer, fullgraph=True), pytorch, rotation),
    }
    inputs = [normal(TOKENS, WIDTH), *draw_weights(joined)]
    return Race(contenders, inputs, reference=eager, tolerance=0.1, rounds=20)


def main() -> None:
    times = run_races(
        {
            "Seven matrices": functools.partial(race, joined=False),
            "Four matrices": functools.partial(race, joined=True),
        }
    )
    both = {
        name: {who: forward[who] + backward[who] for who in forward}
        for name, (forward, backward) in times.items()
    }
    report_speeds("Forward", {name: each.forward for name, each in times.items()})
    report_speeds("Both passes", both)


if __name__ == "__main__":
    main()
