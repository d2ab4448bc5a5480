"""Stencils, recurrences along lines and dynamic programs, against C with OpenMP."""

from dataclasses import replace
from typing import Any

import numpy as np

from .case import CASES, case, spell


def jacobi1d_reference(v: Any) -> Any:
    for _ in range(2 * v.steps):
        v.a[1:-1] = (v.a[:-2] + v.a[1:-1] + v.a[2:]) * 0.33333


case(
    "jacobi1d",
    """
kernel jacobi1d(steps: i32, inout a: f64[N], inout b: f64[N]) {
    repeat t in steps {
        b[i] = (a[i - 1] + a[i] + a[i + 1]) * 0.33333 for i in 1..N - 1;
        a[i] = (b[i - 1] + b[i] + b[i + 1]) * 0.33333 for i in 1..N - 1;
    }
}""",
    lambda r: (lambda a: dict(steps=800, a=a, b=a.copy()))(r.random(32000)),
    "C",
    """
    #pragma omp parallel
    for (int t = 0; t < steps; t++) {
        #pragma omp for
        for (long i = 1; i < N - 1; i++) b[i] = (a[i - 1] + a[i] + a[i + 1]) * 0.33333;
        #pragma omp for
        for (long i = 1; i < N - 1; i++) a[i] = (b[i - 1] + b[i] + b[i + 1]) * 0.33333;
    }""",
    jacobi1d_reference,
    view=lambda o: dict(a=o["a"]),
)


def jacobi2d_reference(v: Any) -> Any:
    a = v.a
    for _ in range(2 * v.steps):
        a[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1])


JACOBI2D = """
kernel jacobi2d(steps: i32, inout a: f64[N, N], inout b: f64[N, N]) {
    repeat t in steps {
        b[i, j] = 0.2 * (a[i, j] + a[i, j - 1] + a[i, j + 1] + a[i - 1, j] + a[i + 1, j]) for i in 1..N - 1, j in 1..N - 1;
        a[i, j] = 0.2 * (b[i, j] + b[i, j - 1] + b[i, j + 1] + b[i - 1, j] + b[i + 1, j]) for i in 1..N - 1, j in 1..N - 1;
    }
}"""
FIVE = "0.2 * (a[i, j] + a[i, j - 1] + a[i, j + 1] + a[i - 1, j] + a[i + 1, j])"
FIVE_B = FIVE.replace("a[", "b[")
INSIDE = "i > 0 && i < N - 1 && j > 0 && j < N - 1"
case(
    "jacobi2d",
    JACOBI2D,
    lambda r: (lambda a: dict(steps=20, a=a, b=a.copy()))(r.random((1000, 1000))),
    "C",
    """
    for (int t = 0; t < steps; t++) {
        #pragma omp parallel for
        for (long i = 1; i < N - 1; i++) for (long j = 1; j < N - 1; j++)
            b[i][j] = 0.2 * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i - 1][j] + a[i + 1][j]);
        #pragma omp parallel for
        for (long i = 1; i < N - 1; i++) for (long j = 1; j < N - 1; j++)
            a[i][j] = 0.2 * (b[i][j] + b[i][j - 1] + b[i][j + 1] + b[i - 1][j] + b[i + 1][j]);
    }""",
    jacobi2d_reference,
    view=lambda o: dict(a=o["a"]),
    spellings=spell(
        JACOBI2D,
        in_place=f"repeat t in 2 * steps {{ a[i, j] = {FIVE} for i in 1..N - 1, j in 1..N - 1; }}",
        condition=f"repeat t in steps {{ b[i, j] = {FIVE} if {INSIDE}; a[i, j] = {FIVE_B} if {INSIDE}; }}",
        transposed=f"""repeat t in steps {{
        b[i, j] = {FIVE} for j in 1..N - 1, i in 1..N - 1;
        a[i, j] = {FIVE_B} for j in 1..N - 1, i in 1..N - 1;
    }}""",
        mask=f"""let m[i in N, j in N] = f64({INSIDE});
    repeat t in steps {{
        b[i, j] = m[i, j] * {FIVE} + (1 - m[i, j]) * a[i, j];
        a[i, j] = m[i, j] * {FIVE_B} + (1 - m[i, j]) * b[i, j];
    }}""",
    ),
)


CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1], np.int32)
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1], np.int32)
WEIGHTS = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36


def lbm_reference(v: Any) -> Any:
    s = np.stack([np.roll(v.f[q], (CY[q], CX[q]), (0, 1)) for q in range(9)])
    rho = s.sum(0)
    ux, uy = np.tensordot(CX, s, 1) / rho, np.tensordot(CY, s, 1) / rho
    cu = CX[:, None, None] * ux + CY[:, None, None] * uy
    return dict(
        g=s + v.omega * (WEIGHTS[:, None, None] * rho * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * (ux * ux + uy * uy)) - s)
    )


LBM = """
kernel lbm(omega: f64, cx: i32[9], cy: i32[9], w: f64[9], f: f64[9, Y, X], out g: f64[9, Y, X]) {
    let s[q in 9, y in Y, x in X] = f[q, mod(y - cy[q], Y), mod(x - cx[q], X)];
    let rho[y in Y, x in X] = sum(s[q, y, x] for q in 9);
    let ux[y in Y, x in X] = sum(cx[q] * s[q, y, x] for q in 9) / rho[y, x];
    let uy[y in Y, x in X] = sum(cy[q] * s[q, y, x] for q in 9) / rho[y, x];
    let cu[q in 9, y in Y, x in X] = cx[q] * ux[y, x] + cy[q] * uy[y, x];
    g[q, y, x] = s[q, y, x] + omega * (w[q] * rho[y, x] * (1 + 3 * cu[q, y, x] + 4.5 * cu[q, y, x] * cu[q, y, x]
                 - 1.5 * (ux[y, x] * ux[y, x] + uy[y, x] * uy[y, x])) - s[q, y, x]);
}"""
LBM_BY_HAND = """
fn relax(s: f64, w: f64, rho: f64, cu: f64, uu: f64, omega: f64) -> f64 {
    return s + omega * (w * rho * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * uu) - s);
}
fn collide(omega: f64, %s) -> (%s) {
    let rho = s0 + s1 + s2 + s3 + s4 + s5 + s6 + s7 + s8;
    let ux = (s1 - s3 + s5 - s6 - s7 + s8) / rho;
    let uy = (s2 - s4 + s5 + s6 - s7 - s8) / rho;
    let uu = ux * ux + uy * uy;
    return (%s);
}
kernel lbm(omega: f64, cx: i32[9], cy: i32[9], w: f64[9], f: f64[9, Y, X], out g: f64[9, Y, X]) {
    (%s) = collide(omega, %s);
}""" % (
    ", ".join(f"s{q}: f64" for q in range(9)),
    ", ".join(["f64"] * 9),
    ", ".join(f"relax(s{q}, {float(WEIGHTS[q])!r}, rho, ({CX[q]}) * ux + ({CY[q]}) * uy, uu, omega)" for q in range(9)),
    ", ".join(f"g[{q}, y, x]" for q in range(9)),
    ", ".join(f"f[{q}, mod(y - ({CY[q]}), Y), mod(x - ({CX[q]}), X)]" for q in range(9)),
)
case(
    "lbm",
    LBM,
    lambda r: dict(omega=1.2, cx=CX, cy=CY, w=WEIGHTS, f=1 + r.random((9, 700, 1000))),
    "C",
    """
    static const int ex[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, ey[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    #pragma omp parallel for
    for (long y = 0; y < Y; y++) for (long x = 0; x < X; x++) {
        long ys[3] = {y + 1 < Y ? y + 1 : 0, y, y ? y - 1 : Y - 1}, xs[3] = {x + 1 < X ? x + 1 : 0, x, x ? x - 1 : X - 1};
        double s[9], rho = 0, ux = 0, uy = 0;
        for (int q = 0; q < 9; q++) { s[q] = f[q][ys[ey[q] + 1]][xs[ex[q] + 1]]; rho += s[q]; ux += ex[q] * s[q]; uy += ey[q] * s[q]; }
        ux /= rho, uy /= rho;
        for (int q = 0; q < 9; q++) {
            double cu = ex[q] * ux + ey[q] * uy;
            g[q][y][x] = s[q] + omega * (w[q] * rho * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * (ux * ux + uy * uy)) - s[q]);
        }
    }""",
    lbm_reference,
    spellings=dict(by_hand=LBM_BY_HAND),
)


def thomas(a: Any, b: Any, c: Any, d: Any) -> Any:
    """Solves along the first axis."""
    c, x = c.copy(), d.copy()
    c[0], x[0] = c[0] / b[0], x[0] / b[0]
    for k in range(1, len(x)):
        m = 1 / (b[k] - a[k] * c[k - 1])
        c[k], x[k] = c[k] * m, (x[k] - a[k] * x[k - 1]) * m
    for k in range(len(x) - 2, -1, -1):
        x[k] -= c[k] * x[k + 1]
    return x


def tridiagonal(r: Any, *shape: Any) -> Any:
    return dict(a=r.random(shape), b=3 + r.random(shape), c=r.random(shape), d=r.random(shape))


case(
    "adi_rows",
    """
kernel adi_rows(a: f64[B, N], b: f64[B, N], c: f64[B, N], d: f64[B, N], out x: f64[B, N]) {
    var p: f64[B, N];
    p[s, 0] = c[s, 0] / b[s, 0];
    x[s, 0] = d[s, 0] / b[s, 0];
    repeat k in 1..N {
        let m[s in B] = 1 / (b[s, k] - a[s, k] * p[s, k - 1]);
        p[s, k] = c[s, k] * m[s];
        x[s, k] = (d[s, k] - a[s, k] * x[s, k - 1]) * m[s];
    }
    repeat back in 1..N {
        let k = N - 1 - back;
        x[s, k] -= p[s, k] * x[s, k + 1];
    }
}""",
    lambda r: tridiagonal(r, 1000, 1000),
    "C",
    """
    #pragma omp parallel for
    for (long s = 0; s < B; s++) {
        double p[N];
        p[0] = c[s][0] / b[s][0], x[s][0] = d[s][0] / b[s][0];
        for (long k = 1; k < N; k++) {
            double m = 1 / (b[s][k] - a[s][k] * p[k - 1]);
            p[k] = c[s][k] * m, x[s][k] = (d[s][k] - a[s][k] * x[s][k - 1]) * m;
        }
        for (long k = N - 2; k >= 0; k--) x[s][k] -= p[k] * x[s][k + 1];
    }""",
    lambda v: dict(x=thomas(v.a.T, v.b.T, v.c.T, v.d.T).T),
)


def floyd_reference(v: Any) -> Any:
    for k in range(v.N):
        np.minimum(v.d, v.d[:, k, None] + v.d[k], out=v.d)


FLOYD = """
kernel floyd(inout d: i32[N, N]) {
    repeat k in N { d[i, j] = min(d[i, j], d[i, k] + d[k, j]); }
}"""
case(
    "floyd",
    FLOYD,
    lambda r: dict(d=r.integers(1, 1000, (800, 800), np.int32)),
    "C",
    """
    #pragma omp parallel
    for (long k = 0; k < N; k++)
        #pragma omp for
        for (long i = 0; i < N; i++) {
            if (i == k) continue;
            int via = d[i][k];
            #pragma omp simd
            for (long j = 0; j < N; j++) { int t = via + d[k][j], old = d[i][j]; d[i][j] = t < old ? t : old; }
        }""",
    floyd_reference,
    spellings=spell(
        FLOYD,
        min_equals="repeat k in N { d[i, j] min= d[i, k] + d[k, j]; }",
        condition="repeat k in N { d[i, j] = d[i, k] + d[k, j] if d[i, k] + d[k, j] < d[i, j]; }",
        let="""repeat k in N {
        let to[i in N] = d[i, k];
        let from[j in N] = d[k, j];
        d[i, j] = min(d[i, j], to[i] + from[j]);
    }""",
    ),
)


def nw_reference(v: Any) -> Any:
    ramp = v.gap * np.arange(v.N + 1)
    h = np.zeros((v.M + 1, v.N + 1), np.int32)
    h[0] = -ramp
    for i in range(1, v.M + 1):
        best = np.r_[-v.gap * i, np.maximum(h[i - 1, :-1] + v.score[v.a[i - 1], v.b], h[i - 1, 1:] - v.gap)]
        h[i] = np.maximum.accumulate(best + ramp) - ramp
    return dict(h=h)


NEEDLEMAN = """
kernel needleman(gap: i32, score: i32[S, S], a: i32[M], b: i32[N], out h: i32[M + 1, N + 1]) {
    h[i, 0] = -gap * i;
    h[0, j] = -gap * j;
    repeat w in 2..M + N + 1 {
        h[i, w - i] = max(h[i - 1, w - i - 1] + score[a[i - 1], b[w - i - 1]], max(h[i - 1, w - i], h[i, w - i - 1]) - gap)
            for i in max(1, w - N)..min(M + 1, w);
    }
}"""
case(
    "needleman",
    NEEDLEMAN,
    lambda r: dict(
        gap=10,
        score=r.integers(-4, 9, (24, 24), np.int32),
        a=r.integers(0, 24, 2000, np.int32),
        b=r.integers(0, 24, 2000, np.int32),
    ),
    "C, 1 core",
    """
    for (long j = 0; j <= N; j++) h[0][j] = -gap * j;
    for (long i = 1; i <= M; i++) {
        h[i][0] = -gap * i;
        for (long j = 1; j <= N; j++) h[i][j] = MAX(h[i - 1][j - 1] + score[a[i - 1]][b[j - 1]], MAX(h[i - 1][j], h[i][j - 1]) - gap);
    }""",
    nw_reference,
    spellings=spell(
        NEEDLEMAN,
        let="""h[i, 0] = -gap * i;
    h[0, j] = -gap * j;
    repeat w in 2..M + N + 1 {
        let front[i in max(1, w - N)..min(M + 1, w)] =
            max(h[i - 1, w - i - 1] + score[a[i - 1], b[w - i - 1]], max(h[i - 1, w - i], h[i, w - i - 1]) - gap);
        h[i, w - i] = front[i] for i in max(1, w - N)..min(M + 1, w);
    }""",
        var="""var front: i32[M + 1];
    h[i, 0] = -gap * i;
    h[0, j] = -gap * j;
    repeat w in 2..M + N + 1 {
        front[i] = max(h[i - 1, w - i - 1] + score[a[i - 1], b[w - i - 1]], max(h[i - 1, w - i], h[i, w - i - 1]) - gap)
            for i in max(1, w - N)..min(M + 1, w);
        h[i, w - i] = front[i] for i in max(1, w - N)..min(M + 1, w);
    }""",
    ),
)


case(
    "jacobi2d_large",
    JACOBI2D,
    lambda r: (lambda a: dict(steps=50, a=a, b=a.copy()))(r.random((4000, 4000))),
    "C",
    CASES["jacobi2d"].peer,
    jacobi2d_reference,
    view=lambda o: dict(a=o["a"]),
)


def tenfold(name: str, make: Any) -> None:
    """The case at ten times its work. Its C, which NumPy checks at the smaller size, is the reference."""
    CASES[f"{name}_x10"] = replace(CASES[name], name=f"{name}_x10", make=make, reference=None, spellings={})


tenfold("jacobi1d", lambda r: (lambda a: dict(steps=800, a=a, b=a.copy()))(r.random(320000)))
tenfold("jacobi2d", lambda r: (lambda a: dict(steps=20, a=a, b=a.copy()))(r.random((3162, 3162))))
tenfold("adi_rows", lambda r: tridiagonal(r, 3162, 3162))
tenfold("floyd", lambda r: dict(d=r.integers(1, 1000, (1724, 1724), np.int32)))
tenfold("needleman", lambda r: CASES["needleman"].make(r) | {n: r.integers(0, 24, 6325, np.int32) for n in "ab"})
tenfold("inverse8x8", lambda r: dict(a=r.random((500000, 8, 8)) + 8 * np.eye(8)))
