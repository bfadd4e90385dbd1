"""Continues a text with a Llama from Hugging Face. PyTorch only holds the tensors."""

import argparse
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import kernelc

steps = kernelc.load(Path(__file__).with_name("llama.cpp"))
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def find_frequencies(config: Mapping[str, Any], size: int) -> Tensor:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    frequencies = rope.get("rope_theta", config.get("rope_theta", 1e4)) ** (
        -torch.arange(0, size, 2) / size
    )
    if (kind := rope.get("rope_type", rope.get("type", "default"))) == "default":
        return frequencies
    if kind != "llama3":
        raise SystemExit(f"this example lacks the rotary embedding '{kind}'")
    turns = frequencies * rope["original_max_position_embeddings"] / (2 * math.pi)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    return torch.lerp(
        frequencies / rope["factor"], frequencies, ((turns - low) / (high - low)).clamp(0, 1)
    )


class Llama:
    """One sequence of up to `places` tokens."""

    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, Tensor], places: int
    ) -> None:
        def join(prefix: str, *names: str) -> Tensor:
            return torch.cat([weights[f"{prefix}{name}.weight"] for name in names]).to(
                DEVICE, torch.bfloat16
            )

        heads = config["num_attention_heads"]
        size = config.get("head_dim") or config["hidden_size"] // heads
        cache = 1, places, config.get("num_key_value_heads", heads), size
        self.epsilon = config["rms_norm_eps"]
        self.table, self.norm = join("model.", "embed_tokens"), join("model.", "norm")
        self.head = join("", "lm_head") if "lm_head.weight" in weights else self.table
        angles = torch.outer(torch.arange(places), find_frequencies(config, size)).to(DEVICE)
        self.tables = angles.cos(), angles.sin()
        self.logits = self.table.new_empty(1, len(self.head))
        self.layers = []
        for prefix in (f"model.layers.{i}." for i in range(config["num_hidden_layers"])):
            attention = (
                self.table.new_empty(cache),
                self.table.new_empty(cache),
                join(prefix, "input_layernorm"),
                join(f"{prefix}self_attn.", "q_proj", "k_proj", "v_proj"),
                join(f"{prefix}self_attn.", "o_proj"),
            )
            feed_forward = (
                join(prefix, "post_attention_layernorm"),
                join(f"{prefix}mlp.", "gate_proj", "up_proj"),
                join(f"{prefix}mlp.", "down_proj"),
            )
            self.layers.append((attention, feed_forward))

    def step(self, tokens: Tensor, positions: Tensor, length: Tensor, temperature: float) -> Tensor:
        """Gives the next token, and leaves its logits in `self.logits`."""
        x, token = self.table.new_empty(len(tokens), self.table.size(1)), tokens.new_empty(1)
        calls: list[tuple[object, ...]] = [(steps.embed, x, self.table, tokens)]
        for attention, feed_forward in self.layers:
            calls.append(
                (steps.attend, x, *attention, *self.tables, positions, length, self.epsilon)
            )
            calls.append((steps.feed_forward, x, *feed_forward, self.epsilon))
        last = self.norm, self.head, length, self.epsilon, temperature
        kernelc.launch_sequence([*calls, (steps.predict, token, self.logits, x, *last)])
        return token

    def generate(self, prompt: list[int], temperature: float = 0) -> Iterator[int]:
        counts = torch.arange(len(self.tables[0]) + 1, dtype=torch.int32, device=DEVICE)
        tokens = counts.new_tensor(prompt)
        for end in range(len(prompt), len(counts)):
            tokens = self.step(
                tokens, counts[end - len(tokens) : end], counts[end : end + 1], temperature
            )
            yield int(tokens)


def download(name: str) -> tuple[dict[str, Any], dict[str, Tensor], Any]:
    """Gives the configuration, the weights and the tokenizer."""
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file
    from tokenizers import Tokenizer

    folder = Path(
        snapshot_download(
            name, allow_patterns=["config.json", "tokenizer.json", "model*.safetensors"]
        )
    )
    weights = {
        key: value
        for file in folder.glob("*.safetensors")
        for key, value in load_file(file).items()
    }
    return (
        json.loads((folder / "config.json").read_bytes()),
        weights,
        Tokenizer.from_file(str(folder / "tokenizer.json")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=32, help="the most to add")
    parser.add_argument("--temperature", type=float, default=0)
    options = parser.parse_args()
    config, weights, tokenizer = download(options.model)
    if not (prompt := tokenizer.encode(options.prompt).ids):
        parser.error("the prompt is empty")
    ends, added = torch.tensor(config["eos_token_id"]), []
    for token in Llama(config, weights, len(prompt) + options.tokens - 1).generate(
        prompt, options.temperature
    ):
        if token in ends:
            break
        added.append(token)
    print(tokenizer.decode(prompt + added))


if __name__ == "__main__":
    main()
