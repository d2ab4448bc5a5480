"""Attention, against PyTorch's scaled_dot_product_attention."""

from functools import partial
from typing import Any

import numpy as np

from .indexed import normal, torch_case

CAUSAL = """
kernel attn(q: f32[{queries}, S, E], k: f32[{keys}, S, E], v: f32[{keys}, S, E], out o: f32[{queries}, S, E]) {{
    let s[{ranges}, i in S, j in S] = sum(q[{h}, i, e] * k[{g}, j, e] for e in E) * rsqrt(E);
    let top[{ranges}, i in S] = max(s[{h}, i, j] for j in i + 1);
    let total[{ranges}, i in S] = sum(exp(s[{h}, i, j] - top[{h}, i]) for j in i + 1);
    o[{h}, i, e] = sum(exp(s[{h}, i, j] - top[{h}, i]) * v[{g}, j, e] for j in i + 1) / total[{h}, i];
}}"""
# The kernel, and the heads of its queries and of its keys.
SPELLINGS = {
    "causal": (CAUSAL.format(queries="H", keys="H", ranges="h in H", h="h", g="h"), (8,), 8),
    "divided": (CAUSAL.format(queries="H", keys="G", ranges="h in H", h="h", g="h / (H / G)"), (8,), 2),
    "grouped": (CAUSAL.format(queries="G, R", keys="G", ranges="g in G, r in R", h="g, r", g="g"), (2, 4), 2),
}
DECODING = """
kernel attn(q: f32[G, R, E], {cache}, out o: f32[G, R, E]) {{
    let s[g in G, r in R, j in L] = sum(q[g, r, e] * k[{at}, e] for e in E) * rsqrt(E);
    let top[g in G, r in R] = max(s[g, r, j] for j in L);
    let total[g in G, r in R] = sum(exp(s[g, r, j] - top[g, r]) for j in L);
    o[g, r, e] = sum(exp(s[g, r, j] - top[g, r]) * v[{at}, e] for j in L) / total[g, r];
}}"""
PAGED = "page: i64[L / 16], k: f32[NP, G, 16, E], v: f32[NP, G, 16, E], len: f32[L]"
LENGTH, WINDOW = 8192, 1024


def inputs(heads: tuple[int, ...], groups: int, length: int, r: Any) -> dict[str, Any]:
    return dict(q=normal(r, *heads, length, 64), k=normal(r, groups, length, 64), v=normal(r, groups, length, 64))


def attend(torch: Any, q: Any, k: Any, v: Any, o: Any, **options: Any) -> dict[str, Any]:
    queries = q.reshape(1, -1, *q.shape[-2:])
    attention = torch.nn.functional.scaled_dot_product_attention
    return dict(o=attention(queries, k[None], v[None], enable_gqa=True, **options).reshape(o.shape))


for label, (kernel, heads, groups) in SPELLINGS.items():
    for length in (512, 2048, LENGTH):
        torch_case(f"{label}_{length}", kernel, partial(inputs, heads, groups, length), partial(attend, is_causal=True))

kept: dict[str, Any] = {}  # what a peer is given besides the kernel's arguments, made in its first call


def window_peer(torch: Any, **arrays: Any) -> dict[str, Any]:
    if not kept:
        kept["mask"] = torch.ones(LENGTH, LENGTH, dtype=torch.bool).tril().triu(1 - WINDOW)
    return attend(torch, **arrays, attn_mask=kept["mask"])


def paged_inputs(r: Any) -> dict[str, Any]:
    pages = dict(k=normal(r, LENGTH // 16, 2, 16, 64), v=normal(r, LENGTH // 16, 2, 16, 64))
    return dict(q=normal(r, 2, 4, 64), page=r.permutation(LENGTH // 16), len=np.zeros(LENGTH, np.float32), **pages)


def paged_peer(torch: Any, q: Any, page: Any, k: Any, v: Any, o: Any, **_: Any) -> dict[str, Any]:
    """It has the cache in one piece."""
    if not kept:
        kept.update({n: a[page].transpose(0, 1).reshape(2, LENGTH, 64).contiguous() for n, a in dict(k=k, v=v).items()})
    return attend(torch, q, kept["k"], kept["v"], o)


torch_case(
    "window",
    SPELLINGS["causal"][0].replace("j in i + 1", f"j in max(0, i - {WINDOW - 1})..i + 1"),
    partial(inputs, (8,), 8, LENGTH),
    window_peer,
)
torch_case(
    "decoding",
    DECODING.format(cache="k: f32[G, L, E], v: f32[G, L, E]", at="g, j"),
    lambda r: dict(q=normal(r, 2, 4, 64), k=normal(r, 2, LENGTH, 64), v=normal(r, 2, LENGTH, 64)),
    attend,
)
torch_case("paged", DECODING.format(cache=PAGED, at="page[j / 16], g, j % 16"), paged_inputs, paged_peer)
torch_case(
    "two_layers",
    """
kernel f(x: f32[B, D], w1: f32[D, F], w2: f32[F, D], out y: f32[B, D]) {
    let h[b in B, f in F] = max(sum(x[b, d] * w1[d, f] for d in D), 0);
    y[b, d] = sum(h[b, f] * w2[f, d] for f in F);
}""",
    lambda r: dict(x=normal(r, 40000, 64), w1=normal(r, 64, 512), w2=normal(r, 512, 64)),
    lambda _, x, w1, w2, y: dict(y=(x @ w1).relu_() @ w2),
)
