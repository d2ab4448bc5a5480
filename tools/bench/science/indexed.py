"""Indexed and strided work of neural networks, against PyTorch."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .case import case, spell


def normal(r: Any, *shape: int) -> Any:
    return r.standard_normal(shape, np.float32)


def torch_case(name: str, kernel: str, make: Callable[[Any], Any], peer: Callable[..., Any], **named: Any) -> None:
    """`peer` takes the module and the arrays by name, as tensors, and returns the outputs that it has not updated."""

    def run(v: Any) -> dict[str, Any]:
        torch = importlib.import_module("torch")
        tensors = {n: torch.from_numpy(a) for n, a in vars(v).items() if isinstance(a, np.ndarray)}
        return {n: tensor.numpy() for n, tensor in peer(torch, **tensors).items()}

    case(name, kernel, make, "PyTorch", run, tolerance=2e-5, needs="torch", **named)


torch_case(
    "embedding_gradient",
    "kernel f(t: i64[S], dy: f32[S, D], inout dw: f32[V, D]) { dw[t[s], d] += dy[s, d] for s in S; }",
    lambda r: dict(t=r.integers(0, 49152, 4096), dy=normal(r, 4096, 576), dw=normal(r, 49152, 576)),
    lambda _, t, dy, dw: dict(dw=dw.index_add_(0, t, dy)),
)


def segments_peer(torch: Any, x: Any, start: Any, w: Any, y: Any) -> dict[str, Any]:
    bounds = start.tolist()
    for e in range(len(w)):
        torch.mm(x[bounds[e] : bounds[e + 1]], w[e].T, out=y[bounds[e] : bounds[e + 1]])
    return {}


torch_case(
    "experts_segments",
    """
kernel f(x: f32[S, D], start: i64[X + 1], w: f32[X, N, D], out y: f32[S, N]) {
    y[s, n] = sum(x[s, d] * w[e, n, d] for d in D) for e in X, s in start[e]..start[e + 1];
}""",
    lambda r: dict(
        x=normal(r, 1024, 1024), start=np.r_[0, r.multinomial(1024, [1 / 8] * 8).cumsum()], w=normal(r, 8, 1024, 1024)
    ),
    segments_peer,
)

torch_case(
    "experts_gathered",
    """
kernel f(x: f32[S, D], row: i64[X, C], w: f32[X, N, D], out y: f32[X, C, N]) {
    y[e, c, n] = sum(x[row[e, c], d] * w[e, n, d] for d in D);
}""",
    lambda r: dict(x=normal(r, 512, 1024), row=r.integers(0, 512, (8, 128)), w=normal(r, 8, 1024, 1024)),
    lambda torch, x, row, w, y: dict(y=torch.bmm(x[row], w.transpose(1, 2), out=y)),
)


def rotary_peer(torch: Any, x: Any, c: Any, s: Any, y: Any) -> dict[str, Any]:
    pairs = [torch.view_as_complex(a.unflatten(2, (-1, 2))) for a in (x, y)]
    torch.mul(pairs[0], torch.complex(c, s)[:, None], out=pairs[1])
    return {}


torch_case(
    "rotary",
    """
kernel rope(x: f32[S, H, E], c: f32[S, E / 2], s: f32[S, E / 2], out y: f32[S, H, E]) {
    y[t, h, e] = x[t, h, e] * c[t, e / 2] + (e % 2 == 0 ? -x[t, h, e + 1] : x[t, h, e - 1]) * s[t, e / 2];
}""",
    lambda r: dict(x=normal(r, 512, 32, 128), c=normal(r, 512, 64), s=normal(r, 512, 64)),
    rotary_peer,
)


def backward(torch: Any, dy: Any, x: Any, w: Any, stride: int, wanted: int) -> Any:
    """The gradient of a padded convolution for its input, 0, or its weights, 1."""
    mask = [k == wanted for k in range(3)]
    gradients = torch.ops.aten.convolution_backward
    return gradients(dy, x, w, None, [stride] * 2, [1, 1], [1, 1], False, [0, 0], 1, mask)[wanted]


INPUT_GRADIENT = """
kernel f(w: f32[O, C, 3, 3], dy: f32[B, O, P, Q], out dx: f32[B, C, H, W]) {
    dx[b, c, i, j] = sum(dy[b, o, i - r + 1, j - s + 1] * w[o, c, r, s] for o in O, r in 3, s in 3);
}"""
torch_case(
    "input_gradient",
    INPUT_GRADIENT,
    lambda r: dict(H=28, W=28, w=normal(r, 128, 64, 3, 3), dy=normal(r, 8, 128, 28, 28)),
    lambda torch, w, dy, dx: dict(dx=backward(torch, dy, dx, w, 1, 0)),
)

STRIDED = spell(
    INPUT_GRADIENT,
    remainders="""dx[b, c, i, j] = sum(dy[b, o, (i - r + 1) / 2, (j - s + 1) / 2] * w[o, c, r, s]
        for o in O, r in 3, s in 3 if (i - r + 1) % 2 == 0 && (j - s + 1) % 2 == 0);""",
    plus_equals="""dx[b, c, 2 * p + r - 1, 2 * q + s - 1] += dy[b, o, p, q] * w[o, c, r, s]
        for o in O, p in P, q in Q, r in 3, s in 3;""",
)
torch_case(
    "strided_gradient",
    STRIDED.pop("remainders"),
    lambda r: dict(H=56, W=56, w=normal(r, 128, 64, 3, 3), dy=normal(r, 8, 128, 28, 28)),
    lambda torch, w, dy, dx: dict(dx=backward(torch, dy, dx, w, 2, 0)),
    spellings=STRIDED,
)

torch_case(
    "weight_gradient",
    """
kernel f(x: f32[B, C, H, W], dy: f32[B, O, P, Q], out dw: f32[O, C, 3, 3]) {
    dw[o, c, r, s] = sum(dy[b, o, i, j] * x[b, c, 2 * i + r - 1, 2 * j + s - 1] for b in B, i in P, j in Q);
}""",
    lambda r: dict(x=normal(r, 8, 64, 56, 56), dy=normal(r, 8, 128, 28, 28)),
    lambda torch, x, dy, dw: dict(dw=backward(torch, dy, x, dw, 2, 1)),
)
