"""Both passes of the row kernels on drawn shapes, beside eager and compiled PyTorch.

Its arguments are a seed and a pattern. It needs the wheel.
"""

import functools
import random
import re
import sys
from collections.abc import Callable

import shapes
import torch
from harness import integers, normal
from llama_layer import rotation_tables, torch_rope
from passes import OURS, Function, Race, report_speeds, run_races, summarise
from torch import Tensor
from torch.nn import functional

from kernelc import ops

SHAPES = 10
WIDTHS = [each.width for each in shapes.MODELS]
HIDDEN = [each.hidden for each in shapes.MODELS]
VOCABULARIES = [each.vocabulary for each in shapes.MODELS]


def race(ours: Function, eager: Function, *inputs: Tensor) -> Race:
    contenders = {OURS: ours, "eager": eager, "compiled": torch.compile(eager, dynamic=False)}
    return Race(contenders, inputs, reference=eager, tolerance=0.02, captures=8)


def softmax(rows: int, width: int) -> Race:
    return race(ops.softmax, lambda x: x.softmax(-1), normal(rows, width))


def rms_norm(rows: int, width: int) -> Race:
    def eager(x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, [width], weight, 1e-5)

    return race(ops.rms_norm, eager, normal(rows, width), normal(width))


def layer_norm(rows: int, width: int) -> Race:
    def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return functional.layer_norm(x, [width], weight, bias)

    return race(ops.layer_norm, eager, normal(rows, width), normal(width), normal(width))


def silu_multiply(rows: int, width: int) -> Race:
    gate, up = normal(rows, width), normal(rows, width)
    return race(ops.silu_multiply, lambda gate, up: functional.silu(gate) * up, gate, up)


def rope(tokens: int, heads: int, size: int) -> Race:
    cosines, sines = rotation_tables(tokens, size)
    positions = torch.arange(tokens, device="cuda")
    return race(
        lambda x: ops.rope(x, cosines, sines, positions),
        lambda x: torch_rope(x, cosines, sines, positions),
        normal(tokens, heads, size),
    )


def cross_entropy(rows: int, width: int) -> Race:
    targets = integers(0, width, rows).long()
    return race(
        lambda logits: ops.cross_entropy(logits, targets, "none"),
        lambda logits: functional.cross_entropy(logits.float(), targets, reduction="none"),
        normal(rows, width),
    )


def draw_heads(rng: random.Random) -> tuple[int, int, int]:
    model = rng.choice(shapes.MODELS)
    heads = rng.choice([model.heads, model.heads + model.key_heads])
    size = model.head_size + (2 if rng.random() < 0.1 else 0)
    return shapes.draw_count(rng, 1, min(32768, 2**27 // (heads * size))), heads, size


def widths(usual: list[int], widest: int) -> Callable[[random.Random], tuple[int, int]]:
    return functools.partial(shapes.draw_rows, usual=usual, widest=widest)


WORK: list[tuple[str, Callable[..., Race], Callable[[random.Random], tuple[int, ...]]]] = [
    ("Softmax", softmax, widths(WIDTHS + HIDDEN, 131072)),
    ("RMSNorm", rms_norm, widths(WIDTHS, 16384)),
    ("LayerNorm", layer_norm, widths(WIDTHS, 16384)),
    ("SiLU-multiply", silu_multiply, widths(HIDDEN, 32768)),
    ("RoPE", rope, draw_heads),
    ("Cross-entropy", cross_entropy, widths(VOCABULARIES, 262144)),
]


def main() -> None:
    seed, pattern = [*sys.argv[1:], *["10", ""][len(sys.argv) - 1 :]]
    drawn: dict[str, dict[str, Callable[[], Race]]] = {}
    for title, make, draw in WORK:
        rng = random.Random(f"{seed} {title}")
        while re.search(pattern, title) and len(drawn.setdefault(title, {})) < SHAPES:
            shape = draw(rng)
            drawn[title][f"{title} {shape}"] = functools.partial(make, *shape)
    times = run_races({name: make for each in drawn.values() for name, make in each.items()})
    speeds = []
    for title, names in drawn.items():
        speeds += report_speeds(f"{title}, forward", {each: times[each].forward for each in names})
        speeds += report_speeds(
            f"{title}, backward", {each: times[each].backward for each in names}
        )
    summarise("All", speeds)


if __name__ == "__main__":
    main()
