"""A Llama model on the device: its weights, its cache of keys and values, and one pass over some tokens."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 of the weights' file)
import numpy as np
import oclk
from numpy.typing import NDArray
from safetensors.numpy import load_file

FORMATS = ["f32", "f16", "q8_0"]
BLOCK = 32  # weights that share a scale
MOST_AT_ONCE = 512  # tokens of a prompt in one pass, which bounds the scratch

Matrix = tuple[oclk.Array, oclk.Array]  # the weights, and the scales of their blocks


def quantise(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float16]]:
    """To q8_0, with halves rounded away from zero as GGUF's are."""
    blocks = weights.reshape(*weights.shape[:-1], -1, BLOCK)
    scales = np.abs(blocks).max(-1, keepdims=True) / 127
    scaled = blocks * np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)
    rounded = np.trunc(scaled + np.copysign(np.float32(0.5), scaled))
    return rounded.astype(np.int8).reshape(weights.shape), scales[..., 0].astype(np.float16)


def read_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
    config = {**config, **(config.get("rope_parameters") or {})}
    plain = {"model_type": "llama", "hidden_act": "silu", "rope_type": "default"}
    for key in (*plain, "rope_scaling", "rope_interleaved", "attention_bias", "mlp_bias"):
        if config.get(key) and config[key] != plain.get(key):
            raise ValueError(f"config.json has {key} = {config[key]}, and this example runs only plain Llama models")
    return config


class Model:
    """`forward` continues one sequence of up to `room` tokens. Set `length` to go back in it."""

    def __init__(self, folder: Path, weight_format: str, room: int) -> None:
        self.config = config = read_config(folder)
        self.weight_format, self.room, self.length = weight_format, room, 0
        self.epsilon = float(config["rms_norm_eps"])
        width, heads = config["hidden_size"], config["num_attention_heads"]
        groups, features = config.get("num_key_value_heads", heads), config.get("head_dim") or width // heads

        tensors = {
            name: value for path in sorted(folder.glob("*.safetensors")) for name, value in load_file(path).items()
        }

        def take(name: str) -> NDArray[np.float32]:
            if f"{name}.weight" not in tensors:
                raise ValueError(f"no .safetensors file in {folder} has {name}.weight")
            return tensors.pop(f"{name}.weight").astype(np.float32)

        self.table = self.upload(take("model.embed_tokens"))
        self.output_table = self.table if config.get("tie_word_embeddings") else self.upload(take("lm_head"))
        self.last_gain = oclk.to_device(take("model.norm"))
        self.layers = []
        cache_type = np.float32 if weight_format == "f32" else np.float16
        for layer in (f"model.layers.{number}" for number in range(config["num_hidden_layers"])):
            qkv = [take(f"{layer}.self_attn.{part}_proj").reshape(groups, -1, features, width) for part in "qkv"]
            attention = [
                oclk.to_device(take(f"{layer}.input_layernorm")),
                *self.upload(np.concatenate(qkv, axis=1)),
                oclk.zeros((groups, room, features), cache_type),
                oclk.zeros((groups, room, features), cache_type),
            ]
            dense = [
                *self.upload(take(f"{layer}.self_attn.o_proj")),
                oclk.to_device(take(f"{layer}.post_attention_layernorm")),
                *self.upload(take(f"{layer}.mlp.gate_proj")),
                *self.upload(take(f"{layer}.mlp.up_proj")),
                *self.upload(take(f"{layer}.mlp.down_proj")),
            ]
            self.layers.append((attention, dense))

        angles = np.outer(np.arange(room), config.get("rope_theta", 1e4) ** (-np.arange(0, features, 2) / features))
        self.turn = oclk.to_device(np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32))
        self.at_once = min(room, MOST_AT_ONCE)
        self.x = oclk.empty((self.at_once, width), np.float32)
        self.o = oclk.empty((self.at_once, groups, heads // groups, features), np.float32)
        # One token has plans of its own, since a product with one row is another kind of work.
        self.load_kernels()
        self.for_token = self.plan(1)
        self.for_prompt = self.plan(self.at_once)

    def upload(self, weights: NDArray[np.float32]) -> Matrix:
        if self.weight_format == "q8_0":
            if weights.shape[-1] % BLOCK:
                raise ValueError(f"q8_0 needs rows of whole blocks of {BLOCK}, and one has {weights.shape[-1]} weights")
            values, scales = quantise(weights)
            return oclk.to_device(values), oclk.to_device(scales)
        unread = oclk.empty((*weights.shape[:-1], weights.shape[-1] // BLOCK), np.float16)
        return oclk.to_device(weights.astype(np.float16 if self.weight_format == "f16" else np.float32)), unread

    def load_kernels(self) -> None:
        files = ["layers.oclk", "q8_0.oclk" if self.weight_format == "q8_0" else "float.oclk"]
        source = "".join(Path(__file__).with_name(name).read_text() for name in files)
        self.kernels = [oclk.Kernel(source, name) for name in ("embed", "attend", "feed_forward")]
        last = self.epsilon, self.x[:1], self.last_gain, *self.output_table
        self.predict = oclk.Kernel(source, "predict").plan(*last, ranges={"S": (1, 1)})

    def plan(self, most: int) -> tuple[oclk.Plan, oclk.Plan, oclk.Plan]:
        """For passes of up to so many tokens, anywhere in the sequence. Nothing is compiled after this."""
        embed, attend, feed_forward = self.kernels
        x, o, tokens = self.x[:most], self.o[:most], {"S": (min(2, most), most)}
        anywhere = {**tokens, "past": (0, self.room - 1)}
        return (
            embed.plan(oclk.empty(most, np.int32), *self.table, x, ranges=tokens),
            attend.plan(0, self.epsilon, x, self.turn, *self.layers[0][0], o, ranges=anywhere),
            feed_forward.plan(self.epsilon, o.reshape(most, -1), *self.layers[0][1], x, ranges=tokens),
        )

    def forward(self, tokens: list[int]) -> NDArray[np.float32]:
        """Appends tokens to the sequence, and returns the logits of the next one."""
        if not tokens or self.length + len(tokens) > self.room:
            raise ValueError(f"a pass takes from 1 to {self.room - self.length} tokens, and was given {len(tokens)}")
        for start in range(0, len(tokens), self.at_once):
            some = np.array(tokens[start : start + self.at_once], np.int32)
            x, o = self.x[: len(some)], self.o[: len(some)]
            found = o.reshape(len(some), -1)
            embed, attend, feed_forward = self.for_token if len(some) == 1 else self.for_prompt
            embed(oclk.to_device(some), *self.table, x)
            for attention, dense in self.layers:
                attend(self.length, self.epsilon, x, self.turn, *attention, o)
                feed_forward(self.epsilon, found, *dense, x)
            self.length += len(some)
        logits: oclk.Array = self.predict(self.epsilon, x[-1:], self.last_gain, *self.output_table)
        return logits[0].numpy()
