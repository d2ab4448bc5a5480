"""More stencils, factorisations and dynamic programs after PolyBench, NPBench and Rodinia, against C with OpenMP."""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.signal

from .case import case, dominant


def heat3d_reference(v: Any) -> None:
    inner = (slice(1, -1),) * 3
    for source, target in [(v.a, v.b), (v.b, v.a)] * v.steps:
        around = sum(np.roll(source, shift, axis) for axis in range(3) for shift in (1, -1))
        target[inner] = (0.25 * source + 0.125 * around)[inner]


HEAT = "0.25 * {0}[i, j, k] + 0.125 * ({0}[i - 1, j, k] + {0}[i + 1, j, k] + {0}[i, j - 1, k] + {0}[i, j + 1, k] + {0}[i, j, k - 1] + {0}[i, j, k + 1])"
HEAT_IN_C = (
    """
        #pragma omp parallel for
        for (long i = 1; i < N - 1; i++) for (long j = 1; j < N - 1; j++) for (long k = 1; k < N - 1; k++)
            {1}[i][j][k] = """
    + HEAT.replace(", ", "][")
    + ";"
)
case(
    "heat3d",
    f"""
kernel heat3d(steps: i32, inout a: f64[N, N, N], inout b: f64[N, N, N]) {{
    repeat t in steps {{
        b[i, j, k] = {HEAT.format("a")} for i in 1..N - 1, j in 1..N - 1, k in 1..N - 1;
        a[i, j, k] = {HEAT.format("b")} for i in 1..N - 1, j in 1..N - 1, k in 1..N - 1;
    }}
}}""",
    lambda r: dict(steps=10, a=r.random((120, 120, 120)), b=r.random((120, 120, 120))),
    "C",
    "for (int t = 0; t < steps; t++) {" + HEAT_IN_C.format("a", "b") + HEAT_IN_C.format("b", "a") + "}",
    heat3d_reference,
)


def fdtd_reference(v: Any) -> None:
    for t in range(v.T):
        v.ey[0] = v.source[t]
        v.ey[1:] -= 0.5 * (v.hz[1:] - v.hz[:-1])
        v.ex[:, 1:] -= 0.5 * (v.hz[:, 1:] - v.hz[:, :-1])
        v.hz[:-1, :-1] -= 0.7 * (v.ex[:-1, 1:] - v.ex[:-1, :-1] + v.ey[1:, :-1] - v.ey[:-1, :-1])


case(
    "fdtd2d",
    """
kernel fdtd2d(source: f64[T], inout ex: f64[X, Y], inout ey: f64[X, Y], inout hz: f64[X, Y]) {
    repeat t in T {
        ey[0, j] = source[t];
        ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j]) for i in 1..X, j in Y;
        ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1]) for i in X, j in 1..Y;
        hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j]) for i in X - 1, j in Y - 1;
    }
}""",
    lambda r: dict(source=r.random(40), **{n: r.random((600, 700)) for n in ("ex", "ey", "hz")}),
    "C",
    """
    #pragma omp parallel
    for (long t = 0; t < T; t++) {
        #pragma omp for
        for (long i = 0; i < X; i++) {
            for (long j = 0; j < Y; j++) ey[i][j] = i ? ey[i][j] - 0.5 * (hz[i][j] - hz[i - 1][j]) : source[t];
            for (long j = 1; j < Y; j++) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
        }
        #pragma omp for
        for (long i = 0; i < X - 1; i++) for (long j = 0; j < Y - 1; j++)
            hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
    }""",
    fdtd_reference,
)


def hotspot_reference(v: Any) -> None:
    for _ in range(v.steps):
        p = np.pad(v.heat, 1, "edge")
        v.heat += v.power + 0.1 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * v.heat)


case(
    "hotspot",
    """
kernel hotspot(steps: i32, power: f32[H, W], inout heat: f32[H, W]) {
    repeat t in steps {
        heat[i, j] += power[i, j] + 0.1 * (heat[max(i - 1, 0), j] + heat[min(i + 1, H - 1), j]
                      + heat[i, max(j - 1, 0)] + heat[i, min(j + 1, W - 1)] - 4 * heat[i, j]);
    }
}""",
    lambda r: dict(steps=60, power=r.random((1024, 1024), np.float32), heat=r.random((1024, 1024), np.float32)),
    "C",
    """
    float (*from)[W] = heat, (*to)[W] = malloc(sizeof(float) * H * W);
    #define CELL(j, left, right) to[i][j] = row[j] + power[i][j] + 0.1f * (up[j] + down[j] + row[left] + row[right] - 4 * row[j])
    for (int t = 0; t < steps; t++) {
        #pragma omp parallel for
        for (long i = 0; i < H; i++) {
            const float *up = from[MAX(i - 1, 0)], *row = from[i], *down = from[MIN(i + 1, H - 1)];
            CELL(0, 0, 1), CELL(W - 1, W - 2, W - 1);
            #pragma omp simd
            for (long j = 1; j < W - 1; j++) CELL(j, j - 1, j + 1);
        }
        float (*other)[W] = from; from = to, to = other;
    }
    if (from != heat) memcpy(heat, from, sizeof(float) * H * W);
    free(from == heat ? to : from);""",
    hotspot_reference,
    tolerance=1e-5,
)


def pathfinder_reference(v: Any) -> None:
    v.cost[:] = v.wall[0]
    for row in v.wall[1:]:
        p = np.pad(v.cost, 1, "edge")
        v.cost[:] = row + np.minimum(v.cost, np.minimum(p[:-2], p[2:]))


case(
    "pathfinder",
    """
kernel pathfinder(wall: i32[R, C], out cost: i32[C]) {
    cost[j] = wall[0, j];
    repeat r in 1..R { cost[j] = wall[r, j] + min(cost[j], min(cost[max(j - 1, 0)], cost[min(j + 1, C - 1)])); }
}""",
    lambda r: dict(wall=r.integers(0, 10, (400, 50000), np.int32)),
    "C",
    """
    int *from = cost, *to = malloc(sizeof(int) * C);
    memcpy(cost, wall[0], sizeof(int) * C);
    for (long r = 1; r < R; r++) {
        to[0] = wall[r][0] + MIN(from[0], from[1]), to[C - 1] = wall[r][C - 1] + MIN(from[C - 1], from[C - 2]);
        #pragma omp parallel for simd
        for (long j = 1; j < C - 1; j++) to[j] = wall[r][j] + MIN(from[j], MIN(from[j - 1], from[j + 1]));
        int *other = from; from = to, to = other;
    }
    if (from != cost) memcpy(cost, from, sizeof(int) * C);
    free(from == cost ? to : from);""",
    pathfinder_reference,
    tolerance=0,
)


def lu_reference(v: Any) -> Any:
    return dict(a=scipy.linalg.lu_factor(v.a)[0])  # the diagonal dominates, so no row moves


LU_IN_C = """
    #pragma omp parallel
    for (long k = 0; k < N; k++)
        #pragma omp for
        for (long i = k + 1; i < N; i++) {
            double factor = a[i][k] /= a[k][k];
            #pragma omp simd
            for (long j = k + 1; j < N; j++) a[i][j] -= factor * a[k][j];
        }"""

case(
    "lu",
    """
kernel lu(inout a: f64[N, N]) {
    repeat k in N {
        a[i, k] /= a[k, k] for i in k + 1..N;
        a[i, j] -= a[i, k] * a[k, j] for i in k + 1..N, j in k + 1..N;
    }
}""",
    lambda r: dict(a=dominant(r, 800)),
    "C",
    LU_IN_C,
    lu_reference,
)


def seidel_reference(v: Any) -> None:
    for w in [*range(2, 2 * v.N - 3)] * v.steps:
        i = np.arange(max(1, w - v.N + 2), min(v.N - 1, w))
        j = w - i
        v.a[i, j] = 0.25 * (v.a[i - 1, j] + v.a[i + 1, j] + v.a[i, j + 1] + v.a[i, j - 1])


case(
    "seidel2d",
    """
kernel seidel2d(steps: i32, inout a: f64[N, N]) {
    repeat t in steps {
        repeat w in 2..2 * N - 3 {
            a[i, w - i] = 0.25 * (a[i - 1, w - i] + a[i + 1, w - i] + a[i, w - i + 1] + a[i, w - i - 1])
                for i in max(1, w - N + 2)..min(N - 1, w);
        }
    }
}""",
    lambda r: dict(steps=4, a=r.random((1200, 1200))),
    "C, 1 core",
    """
    for (int t = 0; t < steps; t++) for (long i = 1; i < N - 1; i++) for (long j = 1; j < N - 1; j++)
        a[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j + 1] + a[i][j - 1]);""",
    seidel_reference,
)


def deriche_reference(v: Any) -> None:
    rows = scipy.signal.lfilter([0.2, 0.1], [1, -0.9, 0.2], v.x, 1)
    v.y[:] = scipy.signal.lfilter([0.2, 0.1], [1, -0.9, 0.2], rows, 0)


case(
    "recursive_blur",
    """
kernel recursive_blur(x: f32[H, W], out y: f32[H, W]) {
    var rows: f32[H, W];
    rows[i, 0] = 0.2 * x[i, 0];
    repeat j in 1..W { rows[i, j] = 0.2 * x[i, j] + 0.1 * x[i, j - 1] + 0.9 * rows[i, j - 1] - 0.2 * rows[i, j - 2]; }
    y[0, j] = 0.2 * rows[0, j];
    repeat i in 1..H { y[i, j] = 0.2 * rows[i, j] + 0.1 * rows[i - 1, j] + 0.9 * y[i - 1, j] - 0.2 * y[i - 2, j]; }
}""",
    lambda r: dict(x=r.random((1080, 1920), np.float32)),
    "C",
    """
    #pragma omp parallel for
    for (long i = 0; i < H; i++) {
        float in = 0, last = 0, before = 0;
        for (long j = 0; j < W; j++) {
            float next = 0.2f * x[i][j] + 0.1f * in + 0.9f * last - 0.2f * before;
            in = x[i][j], before = last, y[i][j] = last = next;
        }
    }
    #pragma omp parallel for
    for (long first = 0; first < W; first += 480) {
        float in[480] = {0}, last[480] = {0}, before[480] = {0};
        for (long i = 0; i < H; i++) for (long j = 0; j < MIN(480, W - first); j++) {
            float next = 0.2f * y[i][first + j] + 0.1f * in[j] + 0.9f * last[j] - 0.2f * before[j];
            in[j] = y[i][first + j], before[j] = last[j], y[i][first + j] = last[j] = next;
        }
    }""",
    deriche_reference,
    tolerance=1e-5,
)


def knapsack_reference(v: Any) -> None:
    for weight, worth in zip(v.weight, v.worth, strict=True):
        v.best[weight:] = np.maximum(v.best[weight:], v.best[:-weight] + worth)


case(
    "knapsack",
    """
kernel knapsack(weight: i32[K], worth: i32[K], inout best: i32[C]) {
    repeat k in K { best[c] = c >= weight[k] ? max(best[c], best[c - weight[k]] + worth[k]) : best[c]; }
}""",
    lambda r: dict(
        weight=r.integers(1, 500, 2000, np.int32),
        worth=r.integers(1, 99, 2000, np.int32),
        best=np.zeros(20000, np.int32),
    ),
    "C, 1 core",
    """
    for (long k = 0; k < K; k++) {
        int w = weight[k], gain = worth[k];
        for (long c = C - 1; c >= w; c--) best[c] = MAX(best[c], best[c - w] + gain);
    }""",
    knapsack_reference,
    tolerance=0,
)


def viterbi_reference(v: Any) -> None:
    for symbol in v.seen:
        v.score[:] = (v.score[:, None] + v.move).max(0) + v.emit[symbol]


case(
    "viterbi",
    """
kernel viterbi(move: f32[S, S], emit: f32[V, S], seen: i32[T], inout score: f32[S]) {
    repeat t in T { score[s] = max(score[p] + move[p, s] for p in S) + emit[seen[t], s]; }
}""",
    lambda r: dict(
        move=-r.random((128, 128), np.float32),
        emit=-r.random((16, 128), np.float32),
        seen=r.integers(0, 16, 3000, np.int32),
        score=np.zeros(128, np.float32),
    ),
    "C, 1 core",
    """
    for (long t = 0; t < T; t++) {
        float best[S];
        for (long s = 0; s < S; s++) best[s] = score[0] + move[0][s];
        for (long p = 1; p < S; p++) for (long s = 0; s < S; s++) best[s] = MAX(best[s], score[p] + move[p][s]);
        for (long s = 0; s < S; s++) score[s] = best[s] + emit[seen[t]][s];
    }""",
    viterbi_reference,
    tolerance=1e-5,
)


def solve_reference(v: Any) -> Any:
    return dict(y=np.linalg.solve(v.a, v.rhs[..., None])[..., 0])


case(
    "solve4x4",
    """
kernel solve(a: f64[B, 4, 4], rhs: f64[B, 4], out y: f64[B, 4]) {
    for n in B {
        var m: f64[4, 5];
        m[i, j] = j < 4 ? a[n, i, j] : rhs[n, i];
        repeat p in 4 { let pivot = m[p, p]; m[i, j] = i == p ? m[p, j] / pivot : m[i, j] - m[i, p] * m[p, j] / pivot; }
        y[n, i] = m[i, 4];
    }
}""",
    lambda r: dict(a=r.random((200001, 4, 4)) + 4 * np.eye(4), rhs=r.random((200001, 4))),
    "C",
    """
    #pragma omp parallel for
    for (long n = 0; n < B; n++) {
        double m[4][5];
        for (int i = 0; i < 4; i++) for (int j = 0; j < 5; j++) m[i][j] = j < 4 ? a[n][i][j] : rhs[n][i];
        for (int p = 0; p < 4; p++) {
            double scale = 1 / m[p][p];
            for (int j = 0; j < 5; j++) m[p][j] *= scale;
            for (int i = 0; i < 4; i++) {
                double factor = i == p ? 0 : m[i][p];
                for (int j = 0; j < 5; j++) m[i][j] -= factor * m[p][j];
            }
        }
        for (int i = 0; i < 4; i++) y[n][i] = m[i][4];
    }""",
    solve_reference,
)


def kepler_reference(v: Any) -> None:
    v.angle[:] = v.mean
    for _ in range(30):
        v.angle -= (v.angle - v.e * np.sin(v.angle) - v.mean) / (1 - v.e * np.cos(v.angle))


case(
    "kepler",
    """
kernel kepler(limit: i32, e: f64[N], mean: f64[N], out angle: f64[N]) {
    for n in N {
        var change: f64[];
        change[] = 1;
        angle[n] = mean[n];
        repeat t in limit while abs(change[]) > 1e-12 {
            change[] = (angle[n] - e[n] * sin(angle[n]) - mean[n]) / (1 - e[n] * cos(angle[n]));
            angle[n] -= change[];
        }
    }
}""",
    lambda r: dict(limit=50, e=0.8 * r.random(200000), mean=6 * r.random(200000)),
    "C",
    """
    #pragma omp parallel for
    for (long n = 0; n < N; n++) {
        double x = mean[n], change = 1;
        for (int t = 0; t < limit && fabs(change) > 1e-12; t++) x -= change = (x - e[n] * sin(x) - mean[n]) / (1 - e[n] * cos(x));
        angle[n] = x;
    }""",
    kepler_reference,
)
