"""Particles, finance and images, against C with OpenMP."""

from typing import Any

import numpy as np
import scipy.ndimage
import scipy.special

from .case import case, spell


def nbody_reference(v: Any) -> Any:
    acc = np.empty((v.N, 3))
    for lo in range(0, v.N, 200):
        d = v.pos - v.pos[lo : lo + 200, None]
        r2 = np.einsum("ijc,ijc->ij", d, d) + v.eps
        acc[lo : lo + 200] = np.einsum("ijc,ij->ic", d, v.mass / (r2 * np.sqrt(r2)))
    return dict(acc=acc)


NBODY = """
fn pull(dx: f64, dy: f64, dz: f64, m: f64, eps: f64) -> (f64, f64, f64) {
    let r2 = dx * dx + dy * dy + dz * dz + eps;
    let s = m / (r2 * sqrt(r2));
    return (s * dx, s * dy, s * dz);
}
kernel nbody(eps: f64, pos: f64[N, 3], mass: f64[N], out acc: f64[N, 3]) {
    let r2[i in N, j in N] = sum((pos[j, c] - pos[i, c]) * (pos[j, c] - pos[i, c]) for c in 3) + eps;
    acc[i, c] = sum(mass[j] * (pos[j, c] - pos[i, c]) / (r2[i, j] * sqrt(r2[i, j])) for j in N);
}"""
case(
    "nbody",
    NBODY,
    lambda r: dict(eps=0.01, pos=r.random((3000, 3)), mass=r.random(3000)),
    "C",
    """
    #pragma omp parallel for
    for (long i = 0; i < N; i++) {
        double ax = 0, ay = 0, az = 0;
        #pragma omp simd reduction(+ : ax, ay, az)
        for (long j = 0; j < N; j++) {
            double dx = pos[j][0] - pos[i][0], dy = pos[j][1] - pos[i][1], dz = pos[j][2] - pos[i][2];
            double r2 = dx * dx + dy * dy + dz * dz + eps, s = mass[j] / (r2 * sqrt(r2));
            ax += s * dx, ay += s * dy, az += s * dz;
        }
        acc[i][0] = ax, acc[i][1] = ay, acc[i][2] = az;
    }""",
    nbody_reference,
    spellings=spell(
        NBODY,
        tuple="""(acc[i, 0], acc[i, 1], acc[i, 2]) =
        sum(pull(pos[j, 0] - pos[i, 0], pos[j, 1] - pos[i, 1], pos[j, 2] - pos[i, 2], mass[j], eps) for j in N);""",
        pow="""let d[i in N, j in N, c in 3] = pos[j, c] - pos[i, c];
    acc[i, c] = sum(mass[j] * d[i, j, c] * pow(sum(pow(d[i, j, e], 2) for e in 3) + eps, -1.5) for j in N);""",
        plus_equals="""let r2[i in N, j in N] = sum((pos[j, c] - pos[i, c]) * (pos[j, c] - pos[i, c]) for c in 3) + eps;
    let s[i in N, j in N] = mass[j] / (r2[i, j] * sqrt(r2[i, j]));
    acc[i, c] += s[i, j] * (pos[j, c] - pos[i, c]) for i in N, j in N, c in 3;""",
    ),
)


def black_scholes_reference(v: Any) -> Any:
    spread = v.vol * np.sqrt(v.t)
    d1 = (np.log(v.s / v.k) + (v.rate + 0.5 * v.vol**2) * v.t) / spread
    strike = v.k * np.exp(-v.rate * v.t)
    call = v.s * scipy.special.ndtr(d1) - strike * scipy.special.ndtr(d1 - spread)
    return dict(call=call, put=call - v.s + strike)


case(
    "black_scholes",
    """
fn normal(x: f64) -> f64 { return 0.5 * (1 + erf(x * 0.7071067811865476)); }
fn price(s: f64, k: f64, t: f64, rate: f64, vol: f64) -> (f64, f64) {
    let spread = vol * sqrt(t);
    let d1 = (log(s / k) + (rate + 0.5 * vol * vol) * t) / spread;
    let strike = k * exp(-rate * t);
    let call = s * normal(d1) - strike * normal(d1 - spread);
    return (call, call - s + strike);
}
kernel black_scholes(rate: f64, vol: f64, s: f64[N], k: f64[N], t: f64[N], out call: f64[N], out put: f64[N]) {
    (call[i], put[i]) = price(s[i], k[i], t[i], rate, vol);
}""",
    lambda r: dict(
        rate=0.02, vol=0.3, s=r.uniform(5, 30, 10**6), k=r.uniform(1, 100, 10**6), t=r.uniform(0.25, 10, 10**6)
    ),
    "C",
    """
    #pragma omp parallel for
    for (long i = 0; i < N; i++) {
        double spread = vol * sqrt(t[i]), d1 = (log(s[i] / k[i]) + (rate + 0.5 * vol * vol) * t[i]) / spread;
        double strike = k[i] * exp(-rate * t[i]);
        call[i] = s[i] * 0.5 * (1 + erf(d1 * M_SQRT1_2)) - strike * 0.5 * (1 + erf((d1 - spread) * M_SQRT1_2));
        put[i] = call[i] - s[i] + strike;
    }""",
    black_scholes_reference,
)


def mandelbrot_reference(v: Any) -> Any:
    c = (v.re + 1j * v.im[:, None]).ravel()
    z, live, count = np.zeros_like(c), np.arange(c.size), np.zeros(c.size, np.int32)
    for _ in range(v.limit):
        z = z * z + c
        count[live] += 1
        keep = z.real**2 + z.imag**2 < 4
        z, c, live = z[keep], c[keep], live[keep]
    return dict(count=count.reshape(v.H, v.W))


case(
    "mandelbrot",
    """
fn escape(re: f64, im: f64, limit: i32) -> i32 {
    var x = 0.0; var y = 0.0; var steps = 0;
    repeat n in limit while x * x + y * y < 4 { (x, y) = (x * x - y * y + re, 2 * x * y + im); steps += 1; }
    return steps;
}
kernel mandelbrot(limit: i32, re: f64[W], im: f64[H], out count: i32[H, W]) { count[i, j] = escape(re[j], im[i], limit); }""",
    lambda r: dict(limit=200, re=np.linspace(-2, 0.5, 700), im=np.linspace(-1.25, 1.25, 600)),
    "C",
    """
    #pragma omp parallel for schedule(dynamic)
    for (long i = 0; i < H; i++) for (long j = 0; j < W; j++) {
        double x = 0, y = 0;
        int n = 0;
        for (; n < limit && x * x + y * y < 4; n++) { double t = x * x - y * y + re[j]; y = 2 * x * y + im[i], x = t; }
        count[i][j] = n;
    }""",
    mandelbrot_reference,
    view=lambda o: dict(rows=o["count"].sum(1) * 1.0),
    tolerance=1e-3,
)


case(
    "gaussian_blur",
    """
kernel blur(w: f32[9], x: f32[H, W], out y: f32[H, W]) {
    let t[i in H, j in W] = sum(w[r] * x[clamp(i + r - 4, 0, H - 1), j] for r in 9);
    y[i, j] = sum(w[r] * t[i, clamp(j + r - 4, 0, W - 1)] for r in 9);
}""",
    lambda r: dict(w=np.float32(np.exp(-(np.arange(-4, 5) ** 2) / 8) / 5), x=r.random((3000, 4000), np.float32)),
    "C",
    """
    #pragma omp parallel for
    for (long i = 0; i < H; i++) {
        float t[W + 8];
        const float *row[9];
        for (int r = 0; r < 9; r++) row[r] = x[MIN(MAX(i + r - 4, 0), H - 1)];
        #pragma omp simd
        for (long j = 0; j < W; j++) { float s = 0; for (int r = 0; r < 9; r++) s += w[r] * row[r][j]; t[j + 4] = s; }
        for (int r = 0; r < 4; r++) t[r] = t[4], t[W + 4 + r] = t[W + 3];
        #pragma omp simd
        for (long j = 0; j < W; j++) { float s = 0; for (int r = 0; r < 9; r++) s += w[r] * t[j + r]; y[i][j] = s; }
    }""",
    lambda v: dict(
        y=scipy.ndimage.correlate1d(scipy.ndimage.correlate1d(v.x, v.w, 0, mode="nearest"), v.w, 1, mode="nearest")
    ),
    tolerance=1e-5,
)


case(
    "bilinear_warp",
    """
kernel warp(m: f64[2, 3], x: f64[H, W], out y: f64[H, W]) {
    let u[i in H, j in W] = m[0, 0] * i + m[0, 1] * j + m[0, 2];
    let v[i in H, j in W] = m[1, 0] * i + m[1, 1] * j + m[1, 2];
    let p[i in H, j in W] = i32(floor(u[i, j]));
    let q[i in H, j in W] = i32(floor(v[i, j]));
    let s[i in H, j in W] = u[i, j] - p[i, j];
    let t[i in H, j in W] = v[i, j] - q[i, j];
    y[i, j] = (1 - s[i, j]) * ((1 - t[i, j]) * x[p[i, j], q[i, j]] + t[i, j] * x[p[i, j], q[i, j] + 1])
            + s[i, j] * ((1 - t[i, j]) * x[p[i, j] + 1, q[i, j]] + t[i, j] * x[p[i, j] + 1, q[i, j] + 1]);
}""",
    lambda r: dict(m=np.array([[0.98, 0.17, -100.3], [-0.17, 0.98, 120.6]]), x=r.random((1500, 2000))),
    "C",
    """
    #define AT(p, q) ((unsigned long)(p) < H && (unsigned long)(q) < W ? x[p][q] : 0)
    #pragma omp parallel for
    for (long i = 0; i < H; i++) for (long j = 0; j < W; j++) {
        double u = m[0][0] * i + m[0][1] * j + m[0][2], v = m[1][0] * i + m[1][1] * j + m[1][2];
        long p = floor(u), q = floor(v);
        double s = u - p, t = v - q;
        y[i][j] = (1 - s) * ((1 - t) * AT(p, q) + t * AT(p, q + 1)) + s * ((1 - t) * AT(p + 1, q) + t * AT(p + 1, q + 1));
    }""",
    lambda v: dict(y=scipy.ndimage.affine_transform(v.x, v.m, order=1, mode="grid-constant")),
)
