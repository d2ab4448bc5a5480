"""Factorisations and triangular solves, against LAPACK."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from .case import case, dominant, spell

CHOLESKY = """
kernel cholesky(inout a: f64[N, N]) {
    repeat k in N {
        a[k, k] = sqrt(a[k, k]);
        a[i, k] = a[i, k] / a[k, k] for i in k + 1..N;
        a[i, j] -= a[i, k] * a[j, k] for i in k + 1..N, j in k + 1..i + 1;
    }
}"""
case(
    "cholesky",
    CHOLESKY,
    lambda r: dict(a=dominant(r, 700)),
    "dpotrf",
    lambda v: dict(a=lapack.dpotrf(v.a.T, lower=0, clean=0, overwrite_a=1)[0].T),
    view=lambda o: dict(a=np.tril(o["a"])),
    spellings=spell(
        CHOLESKY,
        left_looking="""repeat j in N {
        let s[i in j..N] = a[i, j] - sum(a[i, k] * a[j, k] for k in j);
        a[i, j] = s[i] / sqrt(s[j]) for i in j..N;
    }""",
        condition="""repeat k in N {
        a[i, k] = a[i, k] / sqrt(a[k, k]) if i >= k;
        a[i, j] = a[i, j] - a[i, k] * a[j, k] if j > k && j <= i;
    }""",
        let_column="""repeat k in N {
        let l[i in k..N] = a[i, k] / sqrt(a[k, k]);
        a[i, k] = l[i] for i in k..N;
        a[i, j] -= l[i] * l[j] for i in k + 1..N, j in k + 1..i + 1;
    }""",
        blocked="""repeat b in (N + 63) / 64 {
        let lo = 64 * b;
        let hi = min(lo + 64, N);
        let t[i in lo..N, j in lo..hi] = a[i, j] - sum(a[i, k] * a[j, k] for k in lo);
        repeat j in lo..hi {
            let s[i in j..N] = t[i, j] - sum(a[i, k] * a[j, k] for k in lo..j);
            a[i, j] = s[i] / sqrt(s[j]) for i in j..N;
        }
    }""",
    ),
)


TRISOLV = """
kernel trisolv(l: f64[N, N], inout x: f64[N]) {
    repeat i in N { x[i] = (x[i] - sum(l[i, j] * x[j] for j in i)) / l[i, i]; }
}"""
case(
    "trisolv",
    TRISOLV,
    lambda r: dict(l=dominant(r, 3000), x=r.random(3000)),
    "dtrsv",
    lambda v: dict(x=blas.dtrsv(v.l.T, v.x, lower=0, trans=1, overwrite_x=1)),
)

TRSM = """
kernel trsm(l: f64[M, M], inout b: f64[M, N]) {
    repeat i in M { b[i, j] = (b[i, j] - sum(l[i, k] * b[k, j] for k in i)) / l[i, i]; }
}"""
case(
    "trsm",
    TRSM,
    lambda r: dict(l=dominant(r, 700), b=r.random((700, 700))),
    "dtrsm",
    lambda v: dict(b=blas.dtrsm(1.0, v.l.T, v.b.T, side=1, lower=0, overwrite_b=1).T),
    spellings=spell(
        TRSM,
        let="""repeat i in M {
        let s[j in N] = sum(l[i, k] * b[k, j] for k in i);
        b[i, j] = (b[i, j] - s[j]) / l[i, i];
    }""",
        right_looking="""repeat k in M {
        b[k, j] = b[k, j] / l[k, k];
        b[i, j] -= l[i, k] * b[k, j] for i in k + 1..M, j in N;
    }""",
    ),
)


def qr_peer(v: Any) -> Any:
    q, r = scipy.linalg.qr(v.a, mode="economic", check_finite=False)
    return dict(a=q, r=r)


def qr_view(o: Any) -> Any:
    sign = np.sign(np.diag(o["r"]))
    return dict(a=o["a"] * sign, r=o["r"] * sign[:, None])


case(
    "gramschmidt",
    """
kernel gramschmidt(inout a: f64[M, N], out r: f64[N, N]) {
    repeat k in N {
        r[k, k] = sqrt(sum(a[i, k] * a[i, k] for i in M));
        a[i, k] = a[i, k] / r[k, k];
        r[k, j] = sum(a[i, k] * a[i, j] for i in M) for j in k + 1..N;
        a[i, j] -= a[i, k] * r[k, j] for i in M, j in k + 1..N;
    }
}""",
    lambda r: dict(a=r.standard_normal((600, 400))),
    "LAPACK QR",
    qr_peer,
    view=qr_view,
)
