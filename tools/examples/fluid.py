#!/usr/bin/env python3
"""Flow past a cylinder, by the lattice Boltzmann method. It writes a picture of the vortices in its wake."""

import argparse
import struct
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import oclk
from numpy.typing import NDArray

SPEED = 0.08  # of the stream, in cells for each step

SOURCE = """
// f[q, y, x] is the fluid in a cell that moves by (DX[q], DY[q]) in a step. BACK[q] is the opposite direction.
const DX = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const DY = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const BACK = [0, 3, 4, 1, 2, 7, 8, 5, 6];
const SHARE = [16, 4, 4, 4, 4, 1, 1, 1, 1];  // in 36ths, at rest

fn equilibrium(q: i64, density: f32, u: f32, v: f32) -> f32 {
    let along = 3 * (DX[q] * u + DY[q] * v);
    return density * (SHARE[q] * (1.0 / 36)) * (1 + along + 0.5 * along * along - 1.5 * (u * u + v * v));
}

// A cross current at the start breaks the symmetry, which rounding alone would take very long to do.
kernel start(speed: f32, out f: f32[9, H, W]) { f[q, y, x] = equilibrium(q, 1, speed, speed / 3); }

// Fluid arrives from each neighbour, or bounces back off a solid one, and then relaxes towards its equilibrium.
// The cells at the edges hold the undisturbed stream.
kernel advance(speed: f32, relaxation: f32, solid: bool[H, W], f: f32[9, H, W], out next: f32[9, H, W]) {
    let arrived[q in 9, y in H, x in W] =
        solid[y - DY[q], x - DX[q]] ? f[BACK[q], y, x] : f[q, y - DY[q], x - DX[q]];
    let density[y in H, x in W] = sum(arrived[q, y, x] for q in 9);
    let u[y in H, x in W] = sum(DX[q] * arrived[q, y, x] for q in 9) / density[y, x];
    let v[y in H, x in W] = sum(DY[q] * arrived[q, y, x] for q in 9) / density[y, x];
    next[q, y, x] = y == 0 || x == 0 || y == H - 1 || x == W - 1
        ? equilibrium(q, 1, speed, 0)
        : arrived[q, y, x] + relaxation * (equilibrium(q, density[y, x], u[y, x], v[y, x]) - arrived[q, y, x]);
}

// Red turns one way and blue the other, and the solid is grey.
kernel paint(contrast: f32, solid: bool[H, W], f: f32[9, H, W], out picture: u8[H, W, 3], out blown_up: bool[]) {
    let density[y in H, x in W] = sum(f[q, y, x] for q in 9);
    let u[y in H, x in W] = sum(DX[q] * f[q, y, x] for q in 9) / density[y, x];
    let v[y in H, x in W] = sum(DY[q] * f[q, y, x] for q in 9) / density[y, x];
    let spin[y in H, x in W] =
        tanh(contrast * (v[y, min(x + 1, W - 1)] - v[y, max(x - 1, 0)] -
                         u[min(y + 1, H - 1), x] + u[max(y - 1, 0), x]));
    picture[y, x, c] = solid[y, x] ? 64 : 255 * (1 - (c == 1 ? abs(spin[y, x]) : max((c - 1) * spin[y, x], 0)));
    blown_up[] = any(!(density[y, x] > 0) for y in H, x in W);
}"""


def cylinder(height: int) -> tuple[NDArray[np.bool_], float]:
    """The solid cells of a channel three times as long as it is high, and the cylinder's diameter."""
    y, x = np.indices((height, 3 * height))
    return np.hypot(y - height / 2, x - height / 2) < height / 14, height / 7


def simulate(solid: oclk.Array, viscosity: float, steps: int) -> oclk.Array:
    f, other = (oclk.empty((9, *solid.shape), np.float32) for _ in range(2))
    oclk.Kernel(SOURCE, "start")(SPEED, f)
    advance, relaxation = oclk.Kernel(SOURCE, "advance"), 1 / (3 * viscosity + 0.5)
    for step in range(steps):
        f, other = advance(SPEED, relaxation, solid, f, other), f
        # Calls do not wait, so without this the queue would grow with the steps, and Ctrl-C would come too late.
        if step % 256 == 0:
            f.context.finish()
    return f


def png(picture: NDArray[np.uint8]) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">2I5B", picture.shape[1], picture.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in picture))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("picture", type=Path, help="the PNG file to write")
    parser.add_argument("--height", type=int, default=200, help="in cells")
    parser.add_argument("--steps", type=int, default=10000, help="of time")
    parser.add_argument("--reynolds", type=float, default=120, help="for the cylinder's diameter")
    options = parser.parse_args()
    if options.height < 14 or options.steps < 0 or not options.reynolds > 0:
        parser.error("--height must be at least 14, --steps not negative, and --reynolds positive")
    if not options.picture.parent.is_dir():
        parser.error(f"there is no folder {options.picture.parent}")
    try:
        cells, diameter = cylinder(options.height)
        solid, began = oclk.to_device(cells), time.perf_counter()
        f = simulate(solid, SPEED * diameter / options.reynolds, options.steps)
        picture, blown_up = oclk.Kernel(SOURCE, "paint")(0.2 * diameter / SPEED, solid, f)
        if blown_up:
            sys.exit("error: the flow became unstable: lower --reynolds, or raise --height")
        options.picture.write_bytes(png(picture.numpy()))
    except (OSError, MemoryError, oclk.Error) as error:
        sys.exit(f"error: {error}")
    print(f"{options.steps} steps of {cells.size} cells took {time.perf_counter() - began:.1f} s, compiling included")


if __name__ == "__main__":
    main()
