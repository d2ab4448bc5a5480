"""The examples in Python, against NumPy. The language model is a tiny one of random weights."""

import json
import os
import subprocess
import sys
import zlib

import ml_dtypes
import numpy as np
import oclk
import pytest
from examples import fluid
from model import Model
from numpy.testing import assert_allclose
from programs import ROOT
from safetensors.numpy import save_file

CONFIG = dict(model_type="llama", hidden_size=64, intermediate_size=96, num_hidden_layers=2, num_attention_heads=4)
CONFIG |= dict(num_key_value_heads=2, rms_norm_eps=1e-5, rope_theta=1000, tie_word_embeddings=True, eos_token_id=[])
WORDS = 40
LAYER = {"self_attn.q_proj": (64, 64), "self_attn.k_proj": (32, 64), "self_attn.v_proj": (32, 64)}
LAYER |= {"self_attn.o_proj": (64, 64), "mlp.gate_proj": (96, 64), "mlp.up_proj": (96, 64), "mlp.down_proj": (64, 96)}
LAYER |= {"input_layernorm": (64,), "post_attention_layernorm": (64,)}


def run(script, *words, status=0):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tools/python")}
    words = [sys.executable, ROOT / "tools/examples" / script, *map(str, words)]
    done = subprocess.run(words, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture
def weights(tmp_path, rng):
    """Writes the model. Each block's greatest weight is 127 / 512, so every format holds them all."""
    shapes = {f"layers.{n}.{name}": shape for n in range(2) for name, shape in LAYER.items()}
    made = {}
    for name, shape in {"embed_tokens": (WORDS, 64), "norm": (64,), **shapes}.items():
        made[name] = rng.integers(-127, 128, shape) / 512 + (len(shape) == 1)
        made[name][..., ::32] = 127 / 512
        made[name] = made[name].astype(ml_dtypes.bfloat16)
    save_file({f"model.{name}.weight": value for name, value in made.items()}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    return {name: value.astype(float) for name, value in made.items()}


def logits_of(weights, tokens):
    """After each token, all at once and with no cache."""

    def normed(x, name):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5) * weights[name]

    def turned(x):
        z = (x[..., :8] + 1j * x[..., 8:]) * np.exp(1j * np.outer(range(len(tokens)), 1000 ** (-np.arange(8) / 8)))
        return np.concatenate([z.real, z.imag], -1)

    x = weights["embed_tokens"][tokens]
    for layer in ("layers.0.", "layers.1."):
        h = normed(x, layer + "input_layernorm")
        q, k, v = ((h @ weights[f"{layer}self_attn.{n}_proj"].T).reshape(len(x), -1, 16).swapaxes(0, 1) for n in "qkv")
        p = np.tril(np.exp(turned(q) @ turned(k).repeat(2, 0).swapaxes(1, 2) / 4))
        x = x + np.hstack(p / p.sum(-1, keepdims=True) @ v.repeat(2, 0)) @ weights[layer + "self_attn.o_proj"].T
        h = normed(x, layer + "post_attention_layernorm")
        gate, up = (h @ weights[f"{layer}mlp.{name}_proj"].T for name in ("gate", "up"))
        x = x + gate / (1 + np.exp(-gate)) * up @ weights[layer + "mlp.down_proj"].T
    return normed(x, "norm") @ weights["embed_tokens"].T


# f16 and q8_0 keep their keys and values in f16.
@pytest.mark.parametrize(
    ("weight_format", "tolerance"),
    [
        pytest.param("f32", 1e-4, marks=pytest.mark.long),
        pytest.param("f16", 1e-2, marks=pytest.mark.long),
        ("q8_0", 1e-2),
    ],
)
def test_the_model_gives_numpys_logits(tmp_path, weights, rng, monkeypatch, weight_format, tolerance):
    monkeypatch.setattr("model.MOST_AT_ONCE", 8)
    model, tokens = Model(tmp_path, weight_format, room=24), rng.integers(0, WORDS, 24).tolist()
    wanted = logits_of(weights, tokens)
    for end in (11, 12, 13, 18, 23, 24):
        assert_allclose(model.forward(tokens[model.length : end]), wanted[end - 1], atol=tolerance)
    with pytest.raises(ValueError, match="from 1 to 0 tokens"):
        model.forward([1])


def write_tokenizer(folder):
    vocabulary = {f"w{number}": number for number in range(WORDS)}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "w0"}
    parts = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(parts))


@pytest.mark.long
def test_generating_from_a_folder(tmp_path, weights):
    write_tokenizer(tmp_path)
    tokens = [3, 1, 4]
    for _ in range(5):
        tokens.append(logits_of(weights, tokens)[-1].argmax())
    printed = run("llama/generate.py", "w3 w1 w4", "--model", tmp_path, "--weights", "f32", "--tokens", 5)
    assert [int(number) for number in printed.split("w")[1:]] == tokens[3:]


def test_a_model_that_cannot_run_says_why(tmp_path, weights):
    write_tokenizer(tmp_path)
    for change, words in [
        ({"rope_scaling": {"factor": 2}}, "rope_scaling"),
        ({"num_hidden_layers": 3}, "model.layers.2.self_attn.q_proj.weight"),
    ]:
        (tmp_path / "config.json").write_text(json.dumps(CONFIG | change), encoding="utf-8-sig")
        assert words in run("llama/generate.py", "w1", "--model", tmp_path, status=1)


def test_the_fluid_moves_as_numpys_does():
    dx, dy = np.array([[0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]])[..., None, None]
    share, back = 4 / 9 / 4 ** (dx**2 + dy**2), [0, 3, 4, 1, 2, 7, 8, 5, 6]

    def equilibrium(density, u, v):
        return density * share * (1 + 3 * (dx * u + dy * v) + 4.5 * (dx * u + dy * v) ** 2 - 1.5 * (u * u + v * v))

    solid, _ = fluid.cylinder(30)
    f = equilibrium(np.ones(solid.shape), fluid.SPEED, fluid.SPEED / 3)
    for _ in range(50):
        shifts = list(zip(dy.flat, dx.flat, strict=True))
        blocked = np.array([np.roll(solid, shift, (0, 1)) for shift in shifts])
        f = np.where(blocked, f[back], [np.roll(part, shift, (0, 1)) for part, shift in zip(f, shifts, strict=True)])
        density = f.sum(0)
        f += (equilibrium(density, (dx * f).sum(0) / density, (dy * f).sum(0) / density) - f) / 0.56
        f[:, [0, -1]] = f[:, :, [0, -1]] = equilibrium(1, fluid.SPEED, 0)
    assert_allclose(fluid.simulate(oclk.to_device(solid), 0.02, 50).numpy(), f, atol=1e-5)


def test_the_fluid_writes_its_picture_unless_it_blows_up(tmp_path):
    path = tmp_path / "flow.png"
    run("fluid.py", path, "--height", 30, "--steps", 500, "--reynolds", 20)
    written = path.read_bytes()
    rows = np.frombuffer(zlib.decompress(written[written.index(b"IDAT") + 4 :]), np.uint8).reshape(30, -1)
    red, _, blue = rows[:, 1:].reshape(30, 90, 3).T.astype(int)
    # The cylinder is grey, and the fluid turns in opposite ways on its two sides.
    assert red[15, 15] == 64 and (red - blue)[15, 11] * (red - blue)[15, 19] < 0
    assert "unstable" in run("fluid.py", path, "--height", 30, "--steps", 3000, "--reynolds", 1e9, status=1)
    assert path.read_bytes() == written
