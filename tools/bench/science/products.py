"""Products of matrices and vectors, against BLAS."""

from typing import Any

import numpy as np
from scipy.linalg import blas

from .case import case, spell

case(
    "2mm",
    """
kernel mm2(alpha: f64, beta: f64, a: f64[I, K], b: f64[K, J], c: f64[J, L], inout d: f64[I, L]) {
    let t[i in I, j in J] = alpha * sum(a[i, k] * b[k, j] for k in K);
    d[i, l] = sum(t[i, j] * c[j, l] for j in J) + beta * d[i, l];
}""",
    lambda r: dict(
        alpha=1.5,
        beta=1.2,
        a=r.random((600, 800)),
        b=r.random((800, 700)),
        c=r.random((700, 900)),
        d=r.random((600, 900)),
    ),
    "dgemm",
    lambda v: dict(d=blas.dgemm(v.alpha, v.c.T, (v.a @ v.b).T, v.beta, v.d.T, overwrite_c=1).T),
)

case(
    "atax",
    """
kernel atax(a: f64[M, N], x: f64[N], out y: f64[N]) {
    let t[i in M] = sum(a[i, j] * x[j] for j in N);
    y[j] = sum(a[i, j] * t[i] for i in M);
}""",
    lambda r: dict(a=r.random((3000, 3200)), x=r.random(3200)),
    "dgemv",
    lambda v: dict(y=(v.a @ v.x) @ v.a),
)


def gemver_peer(v: Any) -> Any:
    blas.dgemm(1.0, np.stack([v.v1, v.v2]).T, np.stack([v.u1, v.u2]).T, 1.0, v.a.T, trans_b=1, overwrite_c=1)
    v.x += v.beta * (v.y @ v.a) + v.z
    v.w += v.alpha * (v.a @ v.x)


case(
    "gemver",
    """
kernel gemver(alpha: f64, beta: f64, inout a: f64[N, N], u1: f64[N], v1: f64[N], u2: f64[N], v2: f64[N],
              inout w: f64[N], inout x: f64[N], y: f64[N], z: f64[N]) {
    a[i, j] += u1[i] * v1[j] + u2[i] * v2[j];
    x[i] += beta * sum(a[j, i] * y[j] for j in N) + z[i];
    w[i] += alpha * sum(a[i, j] * x[j] for j in N);
}""",
    lambda r: dict(
        alpha=1.5, beta=1.2, a=r.random((3000, 3000)), **{n: r.random(3000) for n in "u1 v1 u2 v2 w x y z".split()}
    ),
    "dgemm+dgemv",
    gemver_peer,
)


SYMM = """
kernel symm(alpha: f64, beta: f64, a: f64[M, M], b: f64[M, N], inout c: f64[M, N]) {
    c[i, j] = alpha * sum((k <= i ? a[i, k] : a[k, i]) * b[k, j] for k in M) + beta * c[i, j];
}"""
case(
    "symm",
    SYMM,
    lambda r: dict(alpha=1.5, beta=1.2, a=r.random((800, 800)), b=r.random((800, 900)), c=r.random((800, 900))),
    "dsymm",
    lambda v: dict(c=blas.dsymm(v.alpha, v.a.T, v.b.T, v.beta, v.c.T, side=1, lower=0, overwrite_c=1).T),
    spellings=spell(
        SYMM,
        minmax="c[i, j] = alpha * sum(a[max(i, k), min(i, k)] * b[k, j] for k in M) + beta * c[i, j];",
        two_sums="""c[i, j] = alpha * (sum(a[i, k] * b[k, j] for k in i + 1) + sum(a[k, i] * b[k, j] for k in i + 1..M))
              + beta * c[i, j];""",
        outer_select="c[i, j] = alpha * sum(k <= i ? a[i, k] * b[k, j] : a[k, i] * b[k, j] for k in M) + beta * c[i, j];",
    ),
)

SYR2K = """
kernel syr2k(alpha: f64, beta: f64, a: f64[N, M], b: f64[N, M], inout c: f64[N, N]) {
    c[i, j] = alpha * sum(a[i, k] * b[j, k] + b[i, k] * a[j, k] for k in M) + beta * c[i, j] if j <= i;
}"""
case(
    "syr2k",
    SYR2K,
    lambda r: dict(alpha=1.5, beta=1.2, a=r.random((900, 700)), b=r.random((900, 700)), c=r.random((900, 900))),
    "dsyr2k",
    lambda v: dict(c=blas.dsyr2k(v.alpha, v.a.T, v.b.T, v.beta, v.c.T, trans=1, lower=0, overwrite_c=1).T),
    spellings=spell(
        SYR2K,
        plus_equals="""c[i, j] *= beta for i in N, j in i + 1;
    c[i, j] += alpha * a[i, k] * b[j, k] + alpha * b[i, k] * a[j, k] for i in N, k in M, j in i + 1;""",
        select="c[i, j] = j <= i ? alpha * sum(a[i, k] * b[j, k] + b[i, k] * a[j, k] for k in M) + beta * c[i, j] : c[i, j];",
        let="""let t[i in N, j in N] = sum(a[i, k] * b[j, k] for k in M);
    c[i, j] = alpha * (t[i, j] + t[j, i]) + beta * c[i, j] for i in N, j in i + 1;""",
    ),
)


def covariance_peer(v: Any) -> Any:
    centred = v.x - v.x.mean(0)
    return dict(cov=centred.T @ centred / (v.N - 1))


case(
    "covariance",
    """
kernel covariance(x: f64[N, M], out cov: f64[M, M]) {
    let mean[j in M] = sum(x[k, j] for k in N) / N;
    cov[i, j] = sum((x[k, i] - mean[i]) * (x[k, j] - mean[j]) for k in N) / (N - 1);
}""",
    lambda r: dict(x=r.random((1400, 1000))),
    "NumPy (dsyrk)",
    covariance_peer,
)
