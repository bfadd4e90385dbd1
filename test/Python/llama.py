# REQUIRES: torch
# RUN: %pytest %s
"""Runs the Llama of docs/examples on a tiny random configuration."""

import runpy
import unittest
from pathlib import Path

import torch
from torch.nn import functional

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/llama/llama.py"))
CONFIG = {
    "hidden_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
}
SHAPES = {
    "input_layernorm": (64,),
    "self_attn.q_proj": (64, 64),
    "self_attn.k_proj": (32, 64),
    "self_attn.v_proj": (32, 64),
    "self_attn.o_proj": (64, 64),
    "post_attention_layernorm": (64,),
    "mlp.gate_proj": (96, 64),
    "mlp.up_proj": (96, 64),
    "mlp.down_proj": (64, 96),
}


def make_weights():
    shapes = {f"layers.{i}.{name}": shape for i in range(2) for name, shape in SHAPES.items()}
    shapes |= {"embed_tokens": (101, 64), "norm": (64,)}
    return {
        f"model.{name}.weight": (torch.randn(shape) / 8 + (len(shape) == 1)).bfloat16().float()
        for name, shape in shapes.items()
    }


def find_logits(weights, tokens):
    """Of the token after the last, with no cache."""
    angles = torch.outer(torch.arange(len(tokens)), 100 ** (-torch.arange(8) / 8)).repeat(1, 2)

    def apply(name, x):
        weight = weights[f"model.{name}.weight"]
        return x @ weight.T if weight.ndim == 2 else functional.rms_norm(x, [64], weight, 1e-5)

    def rotate(x):
        return x * angles.cos() + torch.cat([-x[..., 8:], x[..., :8]], -1) * angles.sin()

    x = weights["model.embed_tokens.weight"][tokens]
    for layer in ("layers.0.", "layers.1."):
        y = apply(f"{layer}input_layernorm", x)
        q, k, v = (
            apply(f"{layer}self_attn.{each}_proj", y).unflatten(1, (-1, 16)).transpose(0, 1)
            for each in "qkv"
        )
        y = functional.scaled_dot_product_attention(
            rotate(q), rotate(k), v, is_causal=True, enable_gqa=True
        )
        x = x + apply(f"{layer}self_attn.o_proj", y.transpose(0, 1).flatten(1))
        y = apply(f"{layer}post_attention_layernorm", x)
        y = functional.silu(apply(f"{layer}mlp.gate_proj", y)) * apply(f"{layer}mlp.up_proj", y)
        x = x + apply(f"{layer}mlp.down_proj", y)
    return apply("embed_tokens", apply("norm", x[-1]))


class Llama(unittest.TestCase):
    def test_generation(self):
        torch.manual_seed(1)
        weights, tokens = make_weights(), [5, 100, 0, 17, 5]
        model = EXAMPLE["Llama"](CONFIG, weights, places=8)
        for token in model.generate(tokens.copy()):
            logits = model.logits[0].float().cpu()
            torch.testing.assert_close(logits, find_logits(weights, tokens), atol=0.06, rtol=0.02)
            self.assertEqual(token, logits.argmax())
            tokens.append(token)
        self.assertEqual(len(tokens), 9)


unittest.main()
