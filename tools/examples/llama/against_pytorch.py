#!/usr/bin/env python3
"""Compares the example's logits with those of PyTorch in float32. Needs torch and transformers."""

import argparse

import numpy as np
import torch
import transformers
from generate import find_model
from model import FORMATS, Model

TEXT = "A compiler turns index notation into programs for any device, and a tuner then times them. "
PROMPT, TOKENS = 100, 20
# On the greatest difference of a logit. The narrow formats also round the cache, and q8_0 changes the weights.
TOLERANCES = {"f32": 1e-3, "f16": 0.1, "q8_0": 3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", choices=FORMATS, nargs="+")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    options = parser.parse_args()
    folder = find_model(options.model)
    tokens = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json")).encode(TEXT * 10)[
        : PROMPT + TOKENS
    ]
    with torch.no_grad():
        peer = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        wanted = peer(torch.tensor([tokens])).logits[0, PROMPT - 1 :].numpy()
    for weight_format in options.weights:
        model = Model(folder, weight_format, room=2048)
        logits = np.array([model.forward(tokens[:PROMPT]), *[model.forward([token]) for token in tokens[PROMPT:]]])
        difference, agreed = np.abs(logits - wanted).max(), np.sum(logits.argmax(1) == wanted.argmax(1))
        print(
            f"{weight_format}: logits differ by at most {difference:.2g}; {agreed} of {len(logits)} best tokens agree"
        )
        if not difference < TOLERANCES[weight_format]:
            raise SystemExit("error: that is too much")


if __name__ == "__main__":
    main()
