"""Whole programs of PolyBench, NPBench and Rodinia, and textbook dynamic programs. The plain C is their reference too."""

import numpy as np

from .case import case, dominant
from .recurrences import LU_IN_C

case(
    "adi",
    """
kernel adi(steps: i32, r: f64, inout u: f64[N, N], inout v: f64[N, N]) {
    var p: f64[N, N];
    var q: f64[N, N];
    repeat t in steps {
        p[i, 0] = 0 for i in 1..N - 1;
        q[i, 0] = 1 for i in 1..N - 1;
        repeat j in 1..N - 1 {
            p[i, j] = r / (1 + 2 * r - r * p[i, j - 1]) for i in 1..N - 1;
            q[i, j] = (r * u[j, i - 1] + (1 - 2 * r) * u[j, i] + r * u[j, i + 1] + r * q[i, j - 1])
                      / (1 + 2 * r - r * p[i, j - 1]) for i in 1..N - 1;
        }
        repeat j in N - 2..0 step -1 { v[j, i] = p[i, j] * v[j + 1, i] + q[i, j] for i in 1..N - 1; }
        repeat j in 1..N - 1 {
            p[i, j] = r / (1 + 2 * r - r * p[i, j - 1]) for i in 1..N - 1;
            q[i, j] = (r * v[i - 1, j] + (1 - 2 * r) * v[i, j] + r * v[i + 1, j] + r * q[i, j - 1])
                      / (1 + 2 * r - r * p[i, j - 1]) for i in 1..N - 1;
        }
        repeat j in N - 2..0 step -1 { u[i, j] = p[i, j] * u[i, j + 1] + q[i, j] for i in 1..N - 1; }
    }
}""",
    lambda r: dict(steps=5, r=0.2, u=r.random((600, 600)), v=r.random((600, 600))),
    "C",
    """
    for (int t = 0; t < steps; t++) {
        #pragma omp parallel for
        for (long i = 1; i < N - 1; i++) {
            double p[N], q[N];
            p[0] = 0, q[0] = 1;
            for (long j = 1; j < N - 1; j++) {
                p[j] = r / (1 + 2 * r - r * p[j - 1]);
                q[j] = (r * u[j][i - 1] + (1 - 2 * r) * u[j][i] + r * u[j][i + 1] + r * q[j - 1]) / (1 + 2 * r - r * p[j - 1]);
            }
            for (long j = N - 2; j > 0; j--) v[j][i] = p[j] * v[j + 1][i] + q[j];
        }
        #pragma omp parallel for
        for (long i = 1; i < N - 1; i++) {
            double p[N], q[N];
            p[0] = 0, q[0] = 1;
            for (long j = 1; j < N - 1; j++) {
                p[j] = r / (1 + 2 * r - r * p[j - 1]);
                q[j] = (r * v[i - 1][j] + (1 - 2 * r) * v[i][j] + r * v[i + 1][j] + r * q[j - 1]) / (1 + 2 * r - r * p[j - 1]);
            }
            for (long j = N - 2; j > 0; j--) u[i][j] = p[j] * u[i][j + 1] + q[j];
        }
    }""",
)

case(
    "durbin",
    """
kernel durbin(r: f64[N], out y: f64[N]) {
    var alpha: f64[];
    var beta: f64[];
    y[0] = -r[0];
    alpha[] = -r[0];
    beta[] = 1;
    repeat k in 1..N {
        beta[] = (1 - alpha[] * alpha[]) * beta[];
        alpha[] = -(r[k] + sum(r[k - i - 1] * y[i] for i in k)) / beta[];
        y[i] = y[i] + alpha[] * y[k - i - 1] for i in k;
        y[k] = alpha[];
    }
}""",
    lambda r: dict(r=0.3 / np.arange(1, 4001)),
    "C, 1 core",
    """
    double z[N], alpha = y[0] = -r[0], beta = 1;
    for (long k = 1; k < N; k++) {
        double sum = 0;
        beta *= 1 - alpha * alpha;
        for (long i = 0; i < k; i++) sum += r[k - i - 1] * y[i];
        alpha = -(r[k] + sum) / beta;
        for (long i = 0; i < k; i++) z[i] = y[i] + alpha * y[k - i - 1];
        memcpy(y, z, sizeof(double) * k);
        y[k] = alpha;
    }""",
)

case(
    "doolittle",
    """
kernel doolittle(inout a: f64[N, N]) {
    repeat k in N {
        a[k, j] -= sum(a[k, p] * a[p, j] for p in k) for j in k..N;
        a[i, k] = (a[i, k] - sum(a[i, p] * a[p, k] for p in k)) / a[k, k] for i in k + 1..N;
    }
}""",
    lambda r: dict(a=dominant(r, 800)),
    "C",
    LU_IN_C,
)

case(
    "pivoted_lu",
    """
kernel pivoted_lu(inout a: f64[N, N], out pivots: i64[N]) {
    repeat k in N {
        pivots[k] = argmax(abs(a[i, k]) for i in k..N);
        let row[j in N] = a[pivots[k], j];
        a[pivots[k], j] = a[k, j];
        a[k, j] = row[j];
        a[i, k] /= a[k, k] for i in k + 1..N;
        a[i, j] -= a[i, k] * a[k, j] for i in k + 1..N, j in k + 1..N;
    }
}""",
    lambda r: dict(a=r.standard_normal((700, 700))),
    "C",
    """
    for (long k = 0; k < N; k++) {
        long p = k;
        for (long i = k; i < N; i++) if (fabs(a[i][k]) > fabs(a[p][k])) p = i;
        pivots[k] = p;
        for (long j = 0; j < N; j++) { double t = a[p][j]; a[p][j] = a[k][j], a[k][j] = t; }
        #pragma omp parallel for
        for (long i = k + 1; i < N; i++) {
            double factor = a[i][k] /= a[k][k];
            #pragma omp simd
            for (long j = k + 1; j < N; j++) a[i][j] -= factor * a[k][j];
        }
    }""",
)

case(
    "gaussian",
    """
kernel gaussian(inout a: f32[N, N], inout b: f32[N]) {
    repeat k in N - 1 {
        let m[i in k + 1..N] = a[i, k] / a[k, k];
        a[i, j] -= m[i] * a[k, j] for i in k + 1..N, j in k..N;
        b[i] -= m[i] * b[k] for i in k + 1..N;
    }
    repeat i in N - 1..-1 step -1 { b[i] = (b[i] - sum(a[i, j] * b[j] for j in i + 1..N)) / a[i, i]; }
}""",
    lambda r: dict(a=dominant(r, 1000).astype(np.float32), b=r.random(1000, np.float32)),
    "C",
    """
    #pragma omp parallel
    for (long k = 0; k < N - 1; k++)
        #pragma omp for
        for (long i = k + 1; i < N; i++) {
            float m = a[i][k] / a[k][k];
            #pragma omp simd
            for (long j = k; j < N; j++) a[i][j] -= m * a[k][j];
            b[i] -= m * b[k];
        }
    for (long i = N - 1; i >= 0; i--) {
        float sum = 0;
        for (long j = i + 1; j < N; j++) sum += a[i][j] * b[j];
        b[i] = (b[i] - sum) / a[i][i];
    }""",
    tolerance=1e-4,
)

case(
    "nussinov",
    """
kernel nussinov(seq: i32[N], out t: i32[N, N]) {
    t[i, i] = 0 for i in N;
    repeat d in 1..N {
        t[i, i + d] = max(t[i + 1, i + d - 1] + i32(d > 1 && seq[i] + seq[i + d] == 3),
                          max(t[i, k] + t[k + 1, i + d] for k in i..i + d)) for i in N - d;
    }
}""",
    lambda r: dict(seq=r.integers(0, 4, 700, np.int32)),
    "C",
    """
    #pragma omp parallel
    for (long d = 1; d < N; d++)
        #pragma omp for
        for (long i = 0; i < N - d; i++) {
            int best = t[i + 1][i + d - 1] + (d > 1 && seq[i] + seq[i + d] == 3);
            for (long k = i; k < i + d; k++) best = MAX(best, t[i][k] + t[k + 1][i + d]);
            t[i][i + d] = best;
        }""",
    tolerance=0,
)

NINE = " + ".join(f"a[i + {i}, j + {j}]" for i in (-1, 0, 1) for j in (-1, 0, 1))
case(
    "seidel_points",
    f"""
kernel seidel(steps: i32, inout a: f64[N, N]) {{
    repeat t in steps {{ repeat i in 1..N - 1 {{ repeat j in 1..N - 1 {{ a[i, j] = ({NINE}) / 9; }} }} }}
}}""",
    lambda r: dict(steps=10, a=r.random((600, 600))),
    "C, 1 core",
    f"""
    for (int t = 0; t < steps; t++) for (long i = 1; i < N - 1; i++) for (long j = 1; j < N - 1; j++)
        a[i][j] = ({NINE.replace(", ", "][")}) / 9;""",
)

case(
    "time_warping",
    """
kernel warping(x: f32[M], y: f32[N], inout d: f32[M, N]) {
    repeat i in 1..M { repeat j in 1..N {
        d[i, j] = abs(x[i] - y[j]) + min(d[i - 1, j - 1], min(d[i - 1, j], d[i, j - 1]));
    } }
}""",
    lambda r: dict(x=r.random(2000, np.float32), y=r.random(1800, np.float32), d=r.random((2000, 1800), np.float32)),
    "C, 1 core",
    """
    for (long i = 1; i < M; i++) for (long j = 1; j < N; j++)
        d[i][j] = fabsf(x[i] - y[j]) + MIN(d[i - 1][j - 1], MIN(d[i - 1][j], d[i][j - 1]));""",
    tolerance=1e-5,
)

case(
    "smith_waterman",
    """
kernel smith_waterman(a: i32[M], b: i32[N], out best: i32[]) {
    var h: i32[M + 1, N + 1];
    var e: i32[M + 1, N + 1];
    var f: i32[M + 1, N + 1];
    (h[0, j], e[0, j], f[0, j]) = (0, 0, 0);
    repeat w in 2..M + N + 1 {
        for i in max(1, w - N)..min(M + 1, w) {
            e[i, w - i] = max(e[i, w - i - 1] - 1, h[i, w - i - 1] - 4);
            f[i, w - i] = max(f[i - 1, w - i] - 1, h[i - 1, w - i] - 4);
            h[i, w - i] = max(max(0, h[i - 1, w - i - 1] + (a[i - 1] == b[w - i - 1] ? 3 : -2)), max(e[i, w - i], f[i, w - i]));
        }
    }
    best[] = max(h[i, j] for i in M + 1, j in N + 1);
}""",
    lambda r: dict(a=r.integers(0, 4, 1500, np.int32), b=r.integers(0, 4, 1500, np.int32)),
    "C, 1 core",
    """
    static int (*tables)[];
    if (!tables) tables = calloc(3 * (M + 1) * (N + 1), sizeof(int));
    int (*h)[N + 1] = tables, (*e)[N + 1] = h + M + 1, (*f)[N + 1] = e + M + 1, top = 0;
    for (long i = 1; i <= M; i++) for (long j = 1; j <= N; j++) {
        e[i][j] = MAX(e[i][j - 1] - 1, h[i][j - 1] - 4);
        f[i][j] = MAX(f[i - 1][j] - 1, h[i - 1][j] - 4);
        h[i][j] = MAX(MAX(0, h[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 3 : -2)), MAX(e[i][j], f[i][j]));
        top = MAX(top, h[i][j]);
    }
    *best = top;""",
    tolerance=0,
)

case(
    "srad",
    """
kernel srad(steps: i32, inout x: f32[H, W]) {
    repeat t in steps {
        let mean = sum(x[i, j] for i in 128, j in 128) / 16384;
        let q0 = (sum(x[i, j] * x[i, j] for i in 128, j in 128) / 16384 - mean * mean) / (mean * mean);
        let n[i in H, j in W] = x[max(i - 1, 0), j] - x[i, j];
        let s[i in H, j in W] = x[min(i + 1, H - 1), j] - x[i, j];
        let w[i in H, j in W] = x[i, max(j - 1, 0)] - x[i, j];
        let e[i in H, j in W] = x[i, min(j + 1, W - 1)] - x[i, j];
        let g[i in H, j in W] = (n[i, j] * n[i, j] + s[i, j] * s[i, j] + w[i, j] * w[i, j] + e[i, j] * e[i, j]) / (x[i, j] * x[i, j]);
        let l[i in H, j in W] = (n[i, j] + s[i, j] + w[i, j] + e[i, j]) / x[i, j];
        let q[i in H, j in W] = (0.5 * g[i, j] - l[i, j] * l[i, j] / 16) / ((1 + 0.25 * l[i, j]) * (1 + 0.25 * l[i, j]));
        let c[i in H, j in W] = clamp(1 / (1 + (q[i, j] - q0) / (q0 * (1 + q0))), 0, 1);
        x[i, j] += 0.125 * (c[i, j] * (n[i, j] + w[i, j]) + c[min(i + 1, H - 1), j] * s[i, j] + c[i, min(j + 1, W - 1)] * e[i, j]);
    }
}""",
    lambda r: dict(steps=10, x=1 + r.random((1000, 1000), np.float32)),
    "C",
    """
    static float *room;
    if (!room) room = malloc(sizeof(float) * 5 * H * W);
    float (*n)[W] = (void *)room, (*s)[W] = n + H, (*w)[W] = s + H, (*e)[W] = w + H, (*c)[W] = e + H;
    #define SPREAD(j, left, right) { \\
        float v = x[i][j], N = n[i][j] = up[j] - v, S = s[i][j] = down[j] - v, L = w[i][j] = x[i][left] - v, E = e[i][j] = x[i][right] - v; \\
        float g = (N * N + S * S + L * L + E * E) / (v * v), l = (N + S + L + E) / v; \\
        float q = (0.5f * g - l * l / 16) / ((1 + 0.25f * l) * (1 + 0.25f * l)); \\
        c[i][j] = MIN(MAX(1 / (1 + (q - q0) / (q0 * (1 + q0))), 0.f), 1.f); }
    #define UPDATE(j, right) x[i][j] += 0.125f * (c[i][j] * (n[i][j] + w[i][j]) + below[j] * s[i][j] + c[i][right] * e[i][j])
    for (int t = 0; t < steps; t++) {
        float sum = 0, squares = 0;
        for (int i = 0; i < 128; i++) for (int j = 0; j < 128; j++) sum += x[i][j], squares += x[i][j] * x[i][j];
        float mean = sum / 16384, q0 = (squares / 16384 - mean * mean) / (mean * mean);
        #pragma omp parallel for
        for (long i = 0; i < H; i++) {
            const float *up = x[MAX(i - 1, 0)], *down = x[MIN(i + 1, H - 1)];
            SPREAD(0, 0, 1) SPREAD(W - 1, W - 2, W - 1)
            #pragma omp simd
            for (long j = 1; j < W - 1; j++) SPREAD(j, j - 1, j + 1)
        }
        #pragma omp parallel for
        for (long i = 0; i < H; i++) {
            const float *below = c[MIN(i + 1, H - 1)];
            #pragma omp simd
            for (long j = 0; j < W - 1; j++) UPDATE(j, j + 1);
            UPDATE(W - 1, W - 1);
        }
    }""",
    tolerance=1e-3,
)

case(
    "poisson",
    """
kernel poisson(steps: i32, b: f64[H, W], inout p: f64[H, W]) {
    repeat t in steps {
        p[i, j] = 0.25 * (p[i, j + 1] + p[i, j - 1] + p[i + 1, j] + p[i - 1, j] - b[i, j]) for i in 1..H - 1, j in 1..W - 1;
        p[i, W - 1] = p[i, W - 2];
        p[0, j] = p[1, j];
        p[i, 0] = p[i, 1];
        p[H - 1, j] = 0;
    }
}""",
    lambda r: dict(steps=200, b=r.random((300, 300)), p=r.random((300, 300))),
    "C",
    """
    double (*from)[W] = p, (*to)[W] = malloc(sizeof(double) * H * W);
    for (int t = 0; t < steps; t++) {
        #pragma omp parallel for
        for (long i = 1; i < H - 1; i++) {
            #pragma omp simd
            for (long j = 1; j < W - 1; j++) to[i][j] = 0.25 * (from[i][j + 1] + from[i][j - 1] + from[i + 1][j] + from[i - 1][j] - b[i][j]);
            to[i][W - 1] = to[i][W - 2], to[i][0] = to[i][1];
        }
        for (long j = 0; j < W; j++) to[0][j] = to[1][j], to[H - 1][j] = 0;
        double (*other)[W] = from; from = to, to = other;
    }
    if (from != p) memcpy(p, from, sizeof(double) * H * W);
    free(from == p ? to : from);""",
)

case(
    "wave",
    """
kernel wave(steps: i32, c: f32[H, W], inout u: f32[H, W], inout old: f32[H, W]) {
    repeat t in steps {
        let next[i in H, j in W] = 2 * u[i, j] - old[i, j] + c[i, j] * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]);
        old[i, j] = u[i, j];
        u[i, j] = next[i, j] for i in 1..H - 1, j in 1..W - 1;
    }
}""",
    lambda r: (lambda u: dict(steps=60, c=0.2 * r.random(u.shape, np.float32), u=u, old=u.copy()))(
        r.random((1000, 1000), np.float32)
    ),
    "C",
    """
    for (int t = 0; t < steps; t++) {
        float (*a)[W] = t % 2 ? old : u, (*b)[W] = t % 2 ? u : old;
        #pragma omp parallel for
        for (long i = 1; i < H - 1; i++)
            #pragma omp simd
            for (long j = 1; j < W - 1; j++)
                b[i][j] = 2 * a[i][j] - b[i][j] + c[i][j] * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1] - 4 * a[i][j]);
    }""",
    tolerance=1e-4,
)

case(
    "red_black",
    """
kernel red_black(steps: i32, inout u: f64[N, N]) {
    repeat t in steps { repeat c in 2 {
        u[i, j] += 1.5 * (0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) - u[i, j])
            for i in 1..N - 1, j in 1..N - 1 if (i + j) % 2 == c;
    } }
}""",
    lambda r: dict(steps=20, u=r.random((800, 800))),
    "C",
    """
    for (int t = 0; t < steps; t++) for (int c = 0; c < 2; c++)
        #pragma omp parallel for
        for (long i = 1; i < N - 1; i++) for (long j = 1 + (i + 1 + c) % 2; j < N - 1; j += 2)
            u[i][j] += 1.5 * (0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]) - u[i][j]);""",
)

case(
    "life",
    """
kernel life(steps: i32, inout g: i32[H, W]) {
    repeat t in steps {
        let n[i in H, j in W] = i32(sum(g[mod(i + p - 1, H), mod(j + q - 1, W)] for p in 3, q in 3));
        g[i, j] = i32(n[i, j] == 3 || n[i, j] - g[i, j] == 3);
    }
}""",
    lambda r: dict(steps=40, g=r.integers(0, 2, (1000, 1000), np.int32)),
    "C",
    """
    int (*from)[W] = g, (*to)[W] = malloc(sizeof(int) * H * W);
    #define AROUND(j) (up[j] + row[j] + down[j])
    #define CELL(j, left, right) { int n = AROUND(left) + AROUND(j) + AROUND(right); to[i][j] = (n == 3) | (n - row[j] == 3); }
    for (int t = 0; t < steps; t++) {
        #pragma omp parallel for
        for (long i = 0; i < H; i++) {
            const int *up = from[(i + H - 1) % H], *row = from[i], *down = from[(i + 1) % H];
            CELL(0, W - 1, 1) CELL(W - 1, W - 2, 0)
            #pragma omp simd
            for (long j = 1; j < W - 1; j++) CELL(j, j - 1, j + 1)
        }
        int (*other)[W] = from; from = to, to = other;
    }
    if (from != g) memcpy(g, from, sizeof(int) * H * W);
    free(from == g ? to : from);""",
    tolerance=0,
)

case(
    "converging_jacobi",
    """
kernel converge(limit: i32, inout u: f64[N, N], out change: f64[]) {
    change[] = 1;
    repeat t in limit while change[] > 0.002 {
        let v[i in 1..N - 1, j in 1..N - 1] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]);
        change[] = max(abs(v[i, j] - u[i, j]) for i in 1..N - 1, j in 1..N - 1);
        u[i, j] = v[i, j] for i in 1..N - 1, j in 1..N - 1;
    }
}""",
    lambda r: dict(limit=100000, u=r.random((700, 700))),
    "C",
    """
    double (*v)[N] = malloc(sizeof(double) * N * N), most = 1;
    for (int t = 0; t < limit && most > 0.002; t++) {
        most = 0;
        #pragma omp parallel for reduction(max: most)
        for (long i = 1; i < N - 1; i++) for (long j = 1; j < N - 1; j++) {
            v[i][j] = 0.2 * (u[i][j] + u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
            most = fmax(most, fabs(v[i][j] - u[i][j]));
        }
        #pragma omp parallel for
        for (long i = 1; i < N - 1; i++) memcpy(u[i] + 1, v[i] + 1, sizeof(double) * (N - 2));
    }
    *change = most;
    free(v);""",
)

case(
    "conjugate_gradient",
    """
kernel cg(steps: i32, a: f64[N, N], b: f64[N], out x: f64[N]) {
    var r: f64[N];
    var p: f64[N];
    r[i] = b[i];
    p[i] = b[i];
    repeat t in steps {
        let q[i in N] = sum(a[i, j] * p[j] for j in N);
        let rr = sum(r[i] * r[i] for i in N);
        let alpha = rr / sum(p[i] * q[i] for i in N);
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
        let beta = sum(r[i] * r[i] for i in N) / rr;
        p[i] = r[i] + beta * p[i];
    }
}""",
    lambda r: dict(steps=40, a=dominant(r, 1000) - 1960 * np.eye(1000), b=r.random(1000)),
    "C",
    """
    double r[N], p[N], q[N];
    for (long i = 0; i < N; i++) x[i] = 0, r[i] = p[i] = b[i];
    for (int t = 0; t < steps; t++) {
        double rr = 0, pq = 0, next = 0;
        #pragma omp parallel for
        for (long i = 0; i < N; i++) { double s = 0; for (long j = 0; j < N; j++) s += a[i][j] * p[j]; q[i] = s; }
        for (long i = 0; i < N; i++) rr += r[i] * r[i], pq += p[i] * q[i];
        for (long i = 0; i < N; i++) x[i] += rr / pq * p[i], r[i] -= rr / pq * q[i], next += r[i] * r[i];
        for (long i = 0; i < N; i++) p[i] = r[i] + next / rr * p[i];
    }""",
    tolerance=1e-6,
)

case(
    "vertical_advection",
    """
kernel vadv(w: f64[I, J, K], pos: f64[I, J, K], inout u: f64[I, J, K]) {
    var c: f64[I, J, K];
    var d: f64[I, J, K];
    (c[i, j, 0], d[i, j, 0]) = (0, 0);
    repeat k in K {
        let below[i in I, j in J] = -0.125 * (w[i + 1, j, k] + w[i, j, k]);
        let above[i in I, j in J] = 0.125 * (w[i + 1, j, k + 1] + w[i, j, k + 1]);
        let scale[i in I, j in J] = 1 / (3 - below[i, j] - above[i, j] - c[i, j, k - 1] * below[i, j]);
        c[i, j, k] = above[i, j] * scale[i, j];
        d[i, j, k] = (3 * pos[i, j, k] + u[i, j, k] - d[i, j, k - 1] * below[i, j]) * scale[i, j];
    }
    repeat k in K - 1..-1 step -1 {
        d[i, j, k] -= c[i, j, k] * d[i, j, k + 1];
        u[i, j, k] = 3 * (d[i, j, k] - pos[i, j, k]);
    }
}""",
    lambda r: {name: r.random((128, 128, 80)) for name in ("w", "pos", "u")},
    "C",
    """
    #define W(i, k) ((i) < I && (k) < K ? w[i][j][k] : 0)
    #pragma omp parallel for
    for (long i = 0; i < I; i++) for (long j = 0; j < J; j++) {
        double c[K], d[K], last_c = 0, last_d = 0;
        for (long k = 0; k < K; k++) {
            double below = -0.125 * (W(i + 1, k) + W(i, k)), above = 0.125 * (W(i + 1, k + 1) + W(i, k + 1));
            double scale = 1 / (3 - below - above - last_c * below);
            last_c = c[k] = above * scale, last_d = d[k] = (3 * pos[i][j][k] + u[i][j][k] - last_d * below) * scale;
        }
        last_d = 0;
        for (long k = K - 1; k >= 0; k--) last_d = d[k] - c[k] * last_d, u[i][j][k] = 3 * (last_d - pos[i][j][k]);
    }""",
)

case(
    "binomial",
    """
kernel binomial(steps: i32, spot: f32[B], strike: f32[B], out price: f32[B]) {
    for n in B {
        var v: f32[steps + 1];
        v[j] = max(spot[n] * exp(0.01 * (2 * j - steps)) - strike[n], 0);
        repeat t in steps..0 step -1 { v[j] = 0.5 * v[j + 1] + 0.4999 * v[j] for j in t; }
        price[n] = v[0];
    }
}""",
    lambda r: dict(steps=500, spot=1 + r.random(1000, np.float32), strike=r.random(1000, np.float32) / 200),
    "C",
    """
    #pragma omp parallel for
    for (long n = 0; n < B; n++) {
        float v[steps + 1];
        for (int j = 0; j <= steps; j++) v[j] = MAX(spot[n] * expf(0.01f * (2 * j - steps)) - strike[n], 0.f);
        for (int t = steps; t > 0; t--) for (int j = 0; j < t; j++) v[j] = 0.5f * v[j + 1] + 0.4999f * v[j];
        price[n] = v[0];
    }""",
    tolerance=1e-4,
)

case(
    "lorenz",
    """
kernel lorenz(steps: i32, inout s: f64[B, 3]) {
    repeat t in steps {
        (s[n, 0], s[n, 1], s[n, 2]) = (s[n, 0] + 0.01 * (s[n, 1] - s[n, 0]), s[n, 1] + 0.001 * (s[n, 0] * (28 - s[n, 2]) - s[n, 1]),
                                       s[n, 2] + 0.001 * (s[n, 0] * s[n, 1] - 2.5 * s[n, 2]));
    }
}""",
    lambda r: dict(steps=1000, s=r.random((8000, 3))),
    "C",
    """
    #pragma omp parallel for
    for (long n = 0; n < B; n++) for (int t = 0; t < steps; t++) {
        double x = s[n][0], y = s[n][1], z = s[n][2];
        s[n][0] = x + 0.01 * (y - x), s[n][1] = y + 0.001 * (x * (28 - z) - y), s[n][2] = z + 0.001 * (x * y - 2.5 * z);
    }""",
)

case(
    "bellman_ford",
    """
kernel bellman_ford(steps: i32, row: i32[N + 1], from: i32[E], length: f32[E], inout d: f32[N]) {
    repeat t in steps { d[i] = min(d[i], min(d[from[e]] + length[e] for e in row[i]..row[i + 1])); }
}""",
    lambda r: {
        "steps": 30,
        "row": np.arange(0, 400001, 8, dtype=np.int32),
        "from": r.integers(0, 50000, 400000, np.int32),
        "length": r.random(400000, np.float32),
        "d": 1000 * r.random(50000, np.float32),
    },
    "C",
    """
    float *old = malloc(sizeof(float) * N);
    for (int t = 0; t < steps; t++) {
        memcpy(old, d, sizeof(float) * N);
        #pragma omp parallel for
        for (long i = 0; i < N; i++) for (long e = row[i]; e < row[i + 1]; e++) d[i] = MIN(d[i], old[from[e]] + length[e]);
    }
    free(old);""",
    tolerance=1e-5,
)

case(
    "small_cholesky",
    """
kernel small_cholesky(inout a: f32[B, N, N]) {
    for n in B {
        repeat j in N {
            a[n, j, j] = sqrt(a[n, j, j] - sum(a[n, j, k] * a[n, j, k] for k in j));
            a[n, i, j] = (a[n, i, j] - sum(a[n, i, k] * a[n, j, k] for k in j)) / a[n, j, j] for i in j + 1..N;
        }
    }
}""",
    lambda r: dict(a=(r.random((20000, 12, 12)) + 12 * np.eye(12)).astype(np.float32)),
    "C",
    """
    #pragma omp parallel for
    for (long n = 0; n < B; n++) for (long j = 0; j < N; j++) for (long i = j; i < N; i++) {
        float s = a[n][i][j];
        for (long k = 0; k < j; k++) s -= a[n][i][k] * a[n][j][k];
        a[n][i][j] = i == j ? sqrtf(s) : s / a[n][j][j];
    }""",
    tolerance=1e-5,
)
