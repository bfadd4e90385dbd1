"""A token of Llama 3.2 1B in a CUDA graph: the manual's example beside torch.compile.

It needs the wheel.
"""

import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from harness import measure, normal, report, start, verify
from torch import Tensor
from torch.nn import functional

CACHED = 1024
WIDTH, HIDDEN, HEADS, KEY_HEADS, SIZE, LAYERS, WORDS = 2048, 8192, 32, 8, 64, 16, 128256
CONFIG = {
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_HEADS,
    "num_hidden_layers": LAYERS,
    "rms_norm_eps": 1e-5,
}


def draw_weights() -> dict[str, Tensor]:
    matrices = {
        "self_attn.q_proj": (WIDTH, WIDTH),
        "self_attn.k_proj": (KEY_HEADS * SIZE, WIDTH),
        "self_attn.v_proj": (KEY_HEADS * SIZE, WIDTH),
        "self_attn.o_proj": (WIDTH, WIDTH),
        "mlp.gate_proj": (HIDDEN, WIDTH),
        "mlp.up_proj": (HIDDEN, WIDTH),
        "mlp.down_proj": (WIDTH, HIDDEN),
    }
    weights = {"model.embed_tokens": normal(WORDS, WIDTH), "model.norm": normal(WIDTH)}
    for prefix in (f"model.layers.{i}." for i in range(LAYERS)):
        for name, shape in matrices.items():
            weights[prefix + name] = normal(*shape, scale=0.3 * shape[1] ** -0.5)
        for name in "input_layernorm", "post_attention_layernorm":
            weights[prefix + name] = normal(WIDTH)
    return {f"{name}.weight": weight for name, weight in weights.items()}


def load_example() -> Any:  # noqa: ANN401
    folder = os.environ.get("KC_LLAMA", Path(__file__).parents[2] / "docs/examples/llama")
    spec = importlib.util.spec_from_file_location("example", Path(folder, "llama.py"))
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def attend_by_sums(q: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
    """For the compiler to fuse."""
    scores = (q.view(KEY_HEADS, -1, 1, SIZE).float() * keys.permute(2, 0, 1, 3)).sum(-1)
    weights = (scores * SIZE**-0.5).masked_fill(~visible, -torch.inf).softmax(-1)
    return (weights[..., None] * values.permute(2, 0, 1, 3)).sum(-2).bfloat16()


def attend_by_library(q: Tensor, keys: Tensor, values: Tensor, _: Tensor) -> Tensor:
    """It needs no mask, as the cache is full."""
    return functional.scaled_dot_product_attention(
        q[None, :, None], keys.transpose(1, 2), values.transpose(1, 2), enable_gqa=True
    )


def step_in_pytorch(
    model: Any,  # noqa: ANN401
    token: Tensor,
    position: Tensor,
    attend: Callable[..., Tensor],
) -> Tensor:
    """The same step on the same weights and caches. Gives the logits."""
    cosines, sines = (table[position] for table in model.tables)
    visible = torch.arange(CACHED + 1, device="cuda") <= position

    def normalise(x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, [WIDTH], weight, model.epsilon)

    def rotate(x: Tensor) -> Tensor:
        a, b = x.float().chunk(2, -1)
        return torch.cat([a * cosines - b * sines, b * cosines + a * sines], -1).bfloat16()

    x = model.table[token]
    for (keys, values, norm, to_qkv, to_out), (second_norm, gate_and_up, down) in model.layers:
        qkv = functional.linear(normalise(x, norm), to_qkv).view(-1, SIZE)
        q, k, v = qkv.split([HEADS, KEY_HEADS, KEY_HEADS])
        keys[0, position], values[0, position] = rotate(k)[None], v[None]
        mixed = attend(rotate(q), keys, values, visible)
        x = x + functional.linear(mixed.reshape(1, WIDTH), to_out)
        gate, up = functional.linear(normalise(x, second_norm), gate_and_up).chunk(2, -1)
        x = x + functional.linear(functional.silu(gate) * up, down)
    return functional.linear(normalise(x, model.norm), model.head)


def capture(work: Callable[[], object]) -> torch.cuda.CUDAGraph:
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph


def prepare() -> tuple[Any, Tensor, Tensor, Tensor]:
    model = load_example().Llama(CONFIG, draw_weights(), CACHED + 1)
    for (keys, values, *_), _ in model.layers:
        keys.normal_()
        values.normal_()
    token, position, length = (
        torch.tensor([each], dtype=torch.int32, device="cuda") for each in (7, CACHED, CACHED + 1)
    )
    return model, token, position, length


def main() -> None:
    start()
    model, token, position, length = prepare()
    torch._inductor.config.coordinate_descent_tuning = True
    compiled = torch.compile(lambda how: step_in_pytorch(model, token, position, how).argmax(-1))
    contenders = {
        "torch.compile, with sums": capture(lambda: compiled(attend_by_sums)).replay,
        "torch.compile, with SDPA": capture(lambda: compiled(attend_by_library)).replay,
        "kernelc": capture(lambda: model.step(token, position, length, temperature=0)).replay,
    }
    model.logits.fill_(torch.nan)
    contenders["kernelc"]()
    for attend in attend_by_sums, attend_by_library:
        expected = step_in_pytorch(model, token, position, attend)
        verify("kernelc", model.logits, expected, 0.1)
    report(f"A token of Llama 3.2 1B after {CACHED}", measure(contenders, 50))


if __name__ == "__main__":
    main()
