"""Sparse matrices, batches of small ones, compaction, sorting and the FFT."""

from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse

from .case import case, spell


def spmm_make(r: Any) -> Any:
    n = 50000
    row = np.r_[0, np.cumsum(r.integers(5, 36, n))].astype(np.int32)
    column = (np.repeat(np.arange(n), np.diff(row)) + r.integers(-2000, 2000, row[-1])) % n
    return dict(x=r.random((n, 32)), row=row, column=column.astype(np.int32), value=r.random(row[-1]))


SPMM = """
kernel spmm(x: f64[N, K], row: i32[N + 1], column: i32[Z], value: f64[Z], out y: f64[N, K]) {
    y[i, k] = sum(value[p] * x[column[p], k] for p in row[i]..row[i + 1]);
}"""
case(
    "csr_spmm",
    SPMM,
    spmm_make,
    "C",
    """
    #pragma omp parallel for
    for (long i = 0; i < N; i++) {
        for (long k = 0; k < K; k++) y[i][k] = 0;
        for (long p = row[i]; p < row[i + 1]; p++) for (long k = 0; k < K; k++) y[i][k] += value[p] * x[column[p]][k];
    }""",
    lambda v: dict(y=scipy.sparse.csr_matrix((v.value, v.column, v.row), (v.N, v.N)) @ v.x),
    spellings=spell(
        SPMM, plus_equals="y[i, k] += value[p] * x[column[p], k] for i in N, p in row[i]..row[i + 1], k in K;"
    ),
)


def fem_make(r: Any) -> Any:
    n = 500
    node = np.arange(n * n).reshape(n, n)
    corners = node[:-1, :-1], node[:-1, 1:], node[1:, :-1], node[1:, 1:]
    tri = np.stack([corners[c] for c in (0, 1, 2, 1, 3, 2)], -1).reshape(-1, 3)
    keys, slot = np.unique(tri[:, :, None] * n * n + tri[:, None, :], return_inverse=True)
    return dict(
        Z=len(keys),
        xy=np.indices((n, n)).reshape(2, -1).T + 0.3 * r.random((n * n, 2)),
        tri=tri.astype(np.int32),
        slot=slot.reshape(-1, 3, 3).astype(np.int32),
    )


def fem_reference(v: Any) -> Any:
    p = v.xy[v.tri]
    edge = np.roll(p, -1, 1) - np.roll(p, -2, 1)
    area = 0.5 * np.abs(np.cross(edge[:, 0], edge[:, 1]))
    return dict(
        value=np.bincount(v.slot.ravel(), (np.einsum("eac,ebc->eab", edge, edge) / (4 * area[:, None, None])).ravel())
    )


case(
    "fem_assembly",
    """
kernel assemble(xy: f64[N, 2], tri: i32[E, 3], slot: i32[E, 3, 3], out value: f64[Z]) {
    let edge[e in E, a in 3, c in 2] = xy[tri[e, (a + 1) % 3], c] - xy[tri[e, (a + 2) % 3], c];
    let area[e in E] = 0.5 * abs(edge[e, 0, 0] * edge[e, 1, 1] - edge[e, 0, 1] * edge[e, 1, 0]);
    value[slot[e, a, b]] += sum(edge[e, a, c] * edge[e, b, c] for c in 2) / (4 * area[e]) for e in E, a in 3, b in 3;
}""",
    fem_make,
    "C, 1 core",
    """
    memset(value, 0, sizeof(double) * Z);
    for (long e = 0; e < E; e++) {
        double edge[3][2];
        for (int a = 0; a < 3; a++) for (int c = 0; c < 2; c++) edge[a][c] = xy[tri[e][(a + 1) % 3]][c] - xy[tri[e][(a + 2) % 3]][c];
        double scale = 0.5 / fabs(edge[0][0] * edge[1][1] - edge[0][1] * edge[1][0]);
        for (int a = 0; a < 3; a++) for (int b = 0; b < 3; b++) value[slot[e][a][b]] += scale * (edge[a][0] * edge[b][0] + edge[a][1] * edge[b][1]);
    }""",
    fem_reference,
)


case(
    "inverse8x8",
    """
kernel inverse8(inout a: f64[B, 8, 8]) {
    repeat k in 8 {
        let row[n in B, j in 8] = (j == k ? 1 : a[n, k, j]) / a[n, k, k];
        a[n, i, j] = i == k ? row[n, j] : (j == k ? 0 : a[n, i, j]) - a[n, i, k] * row[n, j];
    }
}""",
    lambda r: dict(a=r.random((50000, 8, 8)) + 8 * np.eye(8)),
    "C",
    """
    #pragma omp parallel for
    for (long n = 0; n < B; n++) for (int k = 0; k < 8; k++) {
        double row[8], scale = 1 / a[n][k][k];
        for (int j = 0; j < 8; j++) row[j] = (j == k ? 1 : a[n][k][j]) * scale;
        for (int i = 0; i < 8; i++) {
            double f = a[n][i][k];
            for (int j = 0; j < 8; j++) a[n][i][j] -= f * row[j];
            a[n][i][k] = -f * scale;
        }
        for (int j = 0; j < 8; j++) a[n][k][j] = row[j];
    }""",
    lambda v: dict(a=np.linalg.inv(v.a)),
)

case(
    "compaction",
    """
kernel compact(x: f64[N], out y: f64[N], out count: i64[]) {
    let place[i in N] = sum(x[k] > 0.5 for k in i);
    y[place[i]] = x[i] for i in N if x[i] > 0.5;
    count[] = sum(x[i] > 0.5 for i in N);
}""",
    lambda r: dict(x=r.random(6 * 10**6)),
    "C, 1 core",
    """
    long n = 0;
    for (long i = 0; i < N; i++) { y[n] = x[i]; n += x[i] > 0.5; }
    *count = n;""",
    lambda v: dict(y=v.x[v.x > 0.5], count=(v.x > 0.5).sum()),
    view=lambda o: dict(y=o["y"][: int(o["count"])], count=o["count"]),
    tolerance=0,
)

case(
    "sort",
    """
kernel bitonic(levels: i32, inout x: f64[N]) {
    require N == 1 << levels;
    repeat p in 1..levels + 1 {
        repeat q in p {
            let d = 1 << (p - 1 - q);
            x[i] = ((i & d) == 0) == (((i >> p) & 1) == 0) ? min(x[i], x[i ^ d]) : max(x[i], x[i ^ d]);
        }
    }
}""",
    lambda r: dict(levels=18, x=r.random(2**18)),
    "np.sort",
    lambda v: v.x.sort(),
    tolerance=0,
)

case(
    "fft",
    """
kernel stockham(levels: i32, inout x: c128[B, N]) {
    require N == 1 << levels;
    let w[k in N] = complex(cos(2 * pi * k / N), -sin(2 * pi * k / N));
    repeat s in levels {
        let h = 1 << s;
        let from[i in N] = i / (2 * h) * h + i % h;
        x[b, i] = x[b, from[i]] + w[i % (2 * h) * (N / (2 * h))] * x[b, from[i] + N / 2];
    }
}""",
    lambda r: dict(levels=12, x=r.random((256, 4096)) + 1j * r.random((256, 4096))),
    "scipy.fft",
    lambda v: dict(x=scipy.fft.fft(v.x, overwrite_x=True, workers=-1)),
)
