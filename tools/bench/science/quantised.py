"""Products with weights in GGUF's q8_0 and q4_0 formats, against ggml. Each block of 32 weights has a scale."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .case import case, spell

LIBRARY = "libggml-cpu.so"
N, BLOCKS = 4096, 128
F32, Q4_0, Q8_0 = 0, 2, 8  # ggml's numbers for them


class InitParams(ctypes.Structure):
    _fields_ = (("mem_size", ctypes.c_size_t), ("mem_buffer", ctypes.c_void_p), ("no_alloc", ctypes.c_bool))


class Ggml:
    """A graph of one ggml_mul_mat(), which is built at the first call."""

    def __init__(self, weight_type: int) -> None:
        self.weight_type = weight_type
        self.compute: Callable[[], Any] | None = None

    def call(self, name: str, *arguments: Any) -> Any:
        function = getattr(self.library, name)
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*[ctypes.c_int64(a) if isinstance(a, int) else a for a in arguments]))

    def tensor(self, context: Any, kind: int, data: Any) -> Any:
        made = self.call("ggml_new_tensor_2d", context, kind, 32 * BLOCKS, len(data))
        ctypes.memmove(self.call("ggml_get_data", made), data.ctypes.data, data.nbytes)
        return made

    def build(self, v: Any) -> Callable[[], Any]:
        os.environ.setdefault("OMP_PROC_BIND", "true")
        threads = len(os.sched_getaffinity(0))
        self.library = ctypes.CDLL(LIBRARY)
        self.call("ggml_cpu_init")
        # Each call takes its working memory from the context, and gives none back.
        context = self.call("ggml_init", InitParams(1 << 32, None, False))
        blocks = np.concatenate([v.d[..., None].view(np.uint8), v.q.view(np.uint8)], 2)
        weights, x = self.tensor(context, self.weight_type, blocks), self.tensor(context, F32, v.x)
        product, graph = self.call("ggml_mul_mat", context, weights, x), self.call("ggml_new_graph", context)
        self.call("ggml_build_forward_expand", graph, product)
        data = ctypes.cast(self.call("ggml_get_data", product), ctypes.POINTER(ctypes.c_float))
        self.y = np.ctypeslib.as_array(data, (len(v.x), N))
        return lambda: self.call("ggml_graph_compute_with_ctx", context, graph, threads)

    def __call__(self, v: Any) -> dict[str, Any]:
        self.compute = self.compute or self.build(v)
        self.compute()
        return dict(y=self.y)


def inputs(r: Any, rows: int, q: Any) -> dict[str, Any]:
    """Rounding these activations to bytes is exact, so every spelling has the same result."""
    x = r.integers(-127, 128, (rows, BLOCKS, 32))
    x[..., 0] = 127
    return dict(x=np.float32(x / 128), d=r.uniform(0.001, 0.01, (N, BLOCKS)).astype(np.float16), q=q)


def product(v: Any, weights: Any) -> dict[str, Any]:
    return dict(
        y=v.x.reshape(len(v.x), -1) @ (v.d.astype(np.float32)[..., None] * np.float32(weights)).reshape(N, -1).T
    )


ROUNDED = """let s[m in M, b in B] = max(abs(x[m, b, j]) for j in 32) / 127;
    var a: i8[M, B, 32];
    a[m, b, j] = round(x[m, b, j] / s[m, b]);
    y[m, n] = sum(d[n, b] * s[m, b] * sum(%s * a[m, b, j] for j in 32) for b in B);"""
BYTES = """
kernel q8_0(x: f32[M, B, 32], d: f16[N, B], q: i8[N, B, 32], out y: f32[M, N]) {
    y[m, n] = sum(d[n, k / 32] * q[n, k / 32, k % 32] * x[m, k / 32, k % 32] for k in 32 * B);
}"""
NIBBLE = "(((q[n, b, j % 16] >> (j / 16 * 4)) & 15) - 8)"
NIBBLES = f"""
kernel q4_0(x: f32[M, B, 32], d: f16[N, B], q: u8[N, B, 16], out y: f32[M, N]) {{
    y[m, n] = sum(d[n, b] * {NIBBLE} * x[m, b, j] for b in B, j in 32);
}}"""


def add(rows: int) -> None:
    case(
        f"q8_0_{rows}",
        BYTES,
        lambda r: inputs(r, rows, r.integers(-127, 128, (N, BLOCKS, 32), np.int8)),
        "ggml",
        Ggml(Q8_0),
        lambda v: product(v, v.q),
        tolerance=2e-5,
        spellings=spell(BYTES, bytes=ROUNDED % "q[n, b, j]"),
        needs=LIBRARY,
    )
    case(
        f"q4_0_{rows}",
        NIBBLES,
        lambda r: inputs(r, rows, r.integers(0, 256, (N, BLOCKS, 16), np.uint8)),
        "ggml",
        Ggml(Q4_0),
        lambda v: product(v, np.concatenate([v.q & 15, v.q >> 4], 2).astype(np.int8) - 8),
        tolerance=2e-5,
        spellings=spell(
            NIBBLES,
            pairs="""y[m, n] = sum(d[n, b] * (((q[n, b, j] & 15) - 8) * x[m, b, j] + ((q[n, b, j] >> 4) - 8) * x[m, b, j + 16])
        for b in B, j in 16);""",
            halves="""y[m, n] = sum(d[n, b] * (((q[n, b, j] >> (4 * h)) & 15) - 8) * x[m, b, 16 * h + j]
        for b in B, h in 2, j in 16);""",
            bytes=ROUNDED % NIBBLE,
        ),
        needs=LIBRARY,
    )


add(1)
add(128)
