"""Kernels for the tests of contractions in both styles."""

KERNELS = """
kernel product<T, S>(a: T[M, K], b: T[K, N], out c: S[M, N]) { c[i, j] = sum(a[i, k] * b[k, j] for k in K); }
kernel batched(a: f32[B, M, K], b: f32[B, K, N], out c: f32[B, M, N]) {
    c[n, i, j] = sum(a[n, i, k] * b[n, k, j] for k in K);
}
kernel masked(flags: f32[Z, K], a: f32[Y, K], b: f32[X, K], out r: f32[Z, Y, X]) {
    r[z, y, x] = sum(flags[z, k] < 0.5 ? a[y, k] * b[x, k] : 0 for k in K);
}
// A spare lane divides by zero.
kernel quotients(f: i32[Z, K], a: i32[Y, K], b: i32[X, K], out r: i32[Z, Y, X], out top: i32[Z, Y, X]) {
    (r[z, y, x], top[z, y, x]) = sum((f[z, k] * a[y, k] / b[x, k], a[y, k] % (b[x, k] + f[z, k])) for k in K);
}
// A spare step of zeros would win this.
kernel min_plus(a: u8[M, K], b: u8[K, N], out c: i32[M, N]) { c[i, j] = min(a[i, k] + b[k, j] + 1 for k in K); }
kernel nearest(a: f32[M, K], b: f32[N, K], out c: i64[M, N]) { c[i, j] = argmax(a[i, k] - b[j, k] for k in K); }
op affine(a: i32, b: i32; c: i32, d: i32) neutral (1, 0) { return (a * c, b * c + d); }
kernel ordered(p: i32[M, K], q: i32[K, N], out y: i32[M, N]) { (_, y[i, j]) = affine((p[i, k], q[k, j]) for k in K); }
kernel causal(p: f32[N, N], v: f32[N, E], out y: f32[N, E]) { y[i, e] = sum(p[i, k] * v[k, e] for k in i + 1); }
kernel upper(p: f32[N, N], v: f32[N, E], out y: f32[N, E]) { y[i, e] = sum(p[i, k] * v[k, e] for k in i..N); }
kernel factors(l: f32[N, N], u: f32[N, N], out a: f32[N, N]) {
    a[i, j] = sum(l[i, k] * u[k, j] for k in min(i, j) + 1);
}
kernel window(p: i32[N, N], q: i32[N, E], out y: i32[N, E]) {
    (_, y[i, e]) = affine((p[i, k], q[k, e]) for k in max(i - 6, 0)..min(i / 4 * 4 + 7, N));
}
kernel cosines(x: f32[B, N], out y: f32[B, N]) { y[b, f] = sum(x[b, t] * cos(f32(f * t % N) / N) for t in N); }
kernel scaled(x: f16[M, K], w: i8[N, K], scale: f32[N], bias: f32[N], out y: f16[M, N]) {
    y[i, j] = max(sum(x[i, k] * (w[j, k] * scale[j]) for k in K) + bias[j], 0);
}
kernel shifted(a: f16[M, K], b: f16[K, N], out c: f32[M, N]) {
    c[i, j] = sum(f16(a[i, k] + 1) * f16(b[k, j] + 1) for k in K);
}
kernel neighbour(x: f32[B, N, D], c: f32[B, K, D], out at: i32[B, N]) {
    at[b, i] = argmin(sum((x[b, i, d] - c[b, k, d]) * (x[b, i, d] - c[b, k, d]) for d in D) for k in K);
}
kernel chained(p: i32[N, D], q: i32[N, D], inout y: i32[N]) {
    (_, y[i]) = affine((p[k, 0], i32(sum(p[i, d] * q[k, d] for d in D))) for k in N if k <= i);
}
kernel packed(x: f32[M, K], w: u8[N, K / 2], scale: f16[N, K / 16], out y: f32[M, N]) {
    y[i, j] = sum(x[i, k] * ((((w[j, k / 2] >> (4 * (k % 2))) & 15) - 8) * scale[j, k / 16]) for k in K);
}
kernel residual(a: f32[M, K], b: f32[K, N], c: f32[M, N], out r: f32[]) {
    r[] = sum(abs(sum(a[i, k] * b[k, j] for k in K) - c[i, j]) for i in M, j in N if i != j);
}
kernel tested(a: i32[N, K], inout c: i32[N, N]) {
    c[i, j] = j <= i ? i32(sum(a[i, k] * a[j, k] for k in K)) : 0 if sum(a[i, k] * a[j, k] for k in K) != 0;
}
kernel constant(a: f32[M], b: f32[N], k: i32, out c: f32[M, N]) {
    c[i, j] = sum((s < k ? a[i] : 0) * b[j + (s & 0)] for s in k);
}
"""
CONVOLUTION = "conv2d B=2 C=3 H=7 W=8 F=5 R=3 S=2 P=4 Q=4 stride=2 pad=1 dilation=1"


def words_of(oclk, call):
    name, *values = call.split()
    return [f"{oclk.kernel(KERNELS)}:{name}" if f"kernel {name}" in KERNELS else name, *values]
