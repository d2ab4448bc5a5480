#!/usr/bin/env python3
"""Times the example beside llama.cpp, on the same weights and all the cores. Needs llama-cpp-python and gguf.

The two take turns. A ratio is the median of llama.cpp's time over oclk's, so above 1 oclk is faster.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from generate import find_model
from model import FORMATS, Model, read_config
from safetensors.numpy import load_file

PROMPT, TOKENS, ROOM = 512, 32, 2048


def write_gguf(folder: Path, weight_format: str, path: Path) -> None:
    """With no vocabulary, since both sides are given token numbers."""
    config, writer = read_config(folder), gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, stored in load_file(folder / "model.safetensors").items():
        weights = stored.astype(np.float32)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp turns neighbouring features together.
            weights = weights.reshape(-1, 2, half, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType[weight_format.upper() if weights.ndim == 2 else "F32"]
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Peer:
    """llama.cpp with its default options, behind the interface of Model."""

    def __init__(self, path: Path) -> None:
        llama_cpp.llama_backend_init()
        self.model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = ROOM
        options.n_threads = options.n_threads_batch = os.cpu_count()
        self.context, self.length = llama_cpp.llama_init_from_model(self.model, options), 0
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.model))

    def forward(self, tokens: list[int]) -> Any:
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self.context), 0, self.length, -1)
        numbers = (llama_cpp.llama_token * len(tokens))(*tokens)
        if llama_cpp.llama_decode(self.context, llama_cpp.llama_batch_get_one(numbers, len(tokens))):
            raise RuntimeError("llama_decode failed")
        self.length += len(tokens)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self.context, -1), (self.vocabulary,)).copy()


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    time.sleep(0.05)  # until the other side's threads have stopped spinning
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def turn(side: Model | Peer, tokens: list[int]) -> tuple[tuple[float, float], Any]:
    """The seconds for the prompt and for each token after it, and the logits that follow each."""
    side.length = 0
    prompt_seconds, first = timed(lambda: side.forward(tokens[:PROMPT]))
    token_seconds, rest = timed(lambda: [side.forward([token]) for token in tokens[PROMPT:]])
    return (prompt_seconds, token_seconds / TOKENS), [first, *rest]


def probabilities(logits: Any) -> Any:
    powers = np.exp(logits.astype(float) - logits.max())
    return powers / powers.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", choices=FORMATS)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    os.environ.setdefault("POCL_AFFINITY", "1")
    folder = find_model(options.model)
    with tempfile.TemporaryDirectory() as room:
        write_gguf(folder, options.weights, Path(room, "model.gguf"))
        sides: list[Model | Peer] = [Model(folder, options.weights, ROOM), Peer(Path(room, "model.gguf"))]
        tokens = np.random.default_rng(0).integers(100, 2000, PROMPT + TOKENS).tolist()
        ours, theirs = (map(probabilities, turn(side, tokens)[1]) for side in sides)
        divergence = np.mean([np.sum(p * np.log(p / q)) for p, q in zip(theirs, ours, strict=True)])
        print(f"the mean KL divergence between the two sides is {divergence:.2g}")
        if not divergence < 0.02:
            raise SystemExit("error: they disagree")
        seconds = np.array([[turn(side, tokens)[0] for side in sides] for _ in range(options.rounds)])
    for k, name in enumerate([f"a prompt of {PROMPT} tokens", "each token after it"]):
        ratios, (own, peer) = seconds[:, 1, k] / seconds[:, 0, k], np.median(seconds[:, :, k], 0) * 1e3
        print(
            f"{options.weights}, {name}: oclk {own:.4g} ms, llama.cpp {peer:.4g} ms, "
            f"ratio {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
        )


if __name__ == "__main__":
    main()
