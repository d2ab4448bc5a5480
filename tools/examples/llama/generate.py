#!/usr/bin/env python3
"""Continues a prompt with a Llama model, such as SmolLM2, that runs on oclk's kernels alone."""

import argparse
import itertools
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import oclk
from model import FORMATS, Model
from safetensors import SafetensorError
from tokenizers import Tokenizer

CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def find_model(name: str) -> Path:
    """A folder, or else a name on Hugging Face."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=["config.json", "tokenizer.json", "*.safetensors"]))
    except Exception as error:
        raise ValueError(f"{name} is not a folder, and Hugging Face does not give it: {error}") from None


def sample(model: Model, prompt: list[int], temperature: float, seed: int) -> Iterator[int]:
    """Tokens, until the model ends its text."""
    rng, ends = np.random.default_rng(seed), np.atleast_1d(model.config.get("eos_token_id", -1))
    logits = model.forward(prompt)
    while True:
        # Adding Gumbel noise and taking the greatest draws from the softmax.
        token = int(np.argmax(logits + temperature * rng.gumbel(size=len(logits)) if temperature else logits))
        if token in ends:
            return
        yield token
        logits = model.forward([token])


def generate(options: argparse.Namespace) -> None:
    folder = find_model(options.model)
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8-sig")).compile()
    prompt = list(tokenizer.encode(CHAT.format(options.prompt) if options.chat else options.prompt).ids)
    if not prompt or options.tokens < 1 or options.temperature < 0:
        raise ValueError("the prompt must not be empty, --tokens must be positive, and --temperature not negative")
    # The cache's size is part of the plans, so round sizes let later runs find their programs compiled.
    model = Model(folder, options.weights, room=-(-(len(prompt) + options.tokens) // 2048) * 2048)

    stream, times = tokenizer.decode_stream(prompt), [time.perf_counter()]
    for token in itertools.islice(sample(model, prompt, options.temperature, options.seed), options.tokens):
        times.append(time.perf_counter())
        print(stream.step(token) or "", end="", flush=True)
    print()
    if len(times) > 2:
        rates = len(prompt) / (times[1] - times[0]), (len(times) - 2) / (times[-1] - times[1])
        print("{:.0f} tokens a second for the prompt, then {:.1f}".format(*rates), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("prompt")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="a folder, or a name on Hugging Face")
    parser.add_argument("--weights", choices=FORMATS, default="f16", help="how the device stores them")
    parser.add_argument("--chat", action="store_true", help="put the prompt as a question, for an Instruct model")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    parser.add_argument("--temperature", type=float, default=0, help="0 takes the likeliest token")
    parser.add_argument("--seed", type=int, default=0, help="for a temperature above 0")
    # Short launches are slow when Linux moves PoCL's threads about. Its pinning suits a process with all the cores.
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) == os.cpu_count():
        os.environ.setdefault("POCL_AFFINITY", "1")
    try:
        generate(parser.parse_args())
    except KeyError as error:
        sys.exit(f"error: config.json has no {error}")
    except (OSError, ValueError, SafetensorError, oclk.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
