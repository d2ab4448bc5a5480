#!/usr/bin/env python3
"""Compiles the standard kernels and each matrix instruction for GPUs, and GEMM for NEON, and checks the machine code.

It needs no device, but clang-15 and libclc. AMD's matrix instructions need clang-22, NVIDIA's registers and spills come
from ptxas, and Intel's code from ocloc. Each of those is skipped where its program is missing.
The exit status is 1 if a check fails.
"""

import argparse
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from machine_code import (
    AMD,
    AMD_MATRIX,
    INTEL,
    NVIDIA,
    PTXAS,
    Launch,
    Target,
    compile_launches,
    count,
    main_loop,
    missing_tool,
    run,
)
from standard_calls import signatures, standard_call

ROOT = Path(__file__).resolve().parent.parent
OCLK = Path(os.environ.get("OCLK_BUILD_DIR", ROOT / "build")) / "tools" / "oclk"
LARGE = ["M=4096", "N=4096", "K=4096"]
KERNELS = """
kernel product<T, S>(a: T[M, K], b: T[K, N], out c: S[M, N]) { c[i, j] = sum(a[i, k] * b[k, j] for k in K); }
kernel channels_last(x: f16[B, H, W, C], w: f16[F, 3, 3, C], out y: f16[B, H, W, F]) {
    y[b, i, j, f] = sum(x[b, i + r - 1, j + s - 1, c] * w[f, r, s, c] for r in 3, s in 3, c in C);
}
kernel causal(q: f16[H, N, E], k: f16[H, N, E], v: f16[H, N, E], out o: f16[H, N, E]) {
    let s[h in H, i in N, j in N] = 0.088 * sum(q[h, i, e] * k[h, j, e] for e in E);
    let top[h in H, i in N] = max(s[h, i, j] for j in i + 1);
    let total[h in H, i in N] = sum(exp(s[h, i, j] - top[h, i]) for j in i + 1);
    o[h, i, e] = sum(f16(exp(s[h, i, j] - top[h, i])) * v[h, j, e] for j in i + 1) / total[h, i];
}
"""
FMA_FOR_EACH_LOCAL_LOAD = 12
# What --quick compiles for each target: every instruction, and a kernel of each family.
QUICK = {
    "cpu-neon": "gemm NN, gemm f64",
    "nvidia-sm90": "gemm NN, gemm TT, conv_input_gradient, conv_filter_gradient, transpose, argmax, cumsum one pass, "
    "histogram, mma f16 async, mma bf16, mma i8, mma f64, mma conv NHWC async, mma attention",
    "amd-gfx1030": "gemm NT, trsm, softmax, cumsum, gemv",
    "amd-gfx1100": "mma f16, mma bf16, mma i8",
    "amd-gfx1201": "mma f16, mma bf16, mma i8 NN, mma attention",
    "amd-gfx942": "mma conv NHWC, mma bf16, mma i8, mma f32, mma f64",
}
# An argument or a pivot picks the subscripts of their private arrays, which therefore cannot be registers.
NEEDS_SCRATCH = {"small_trsm", "small_lu_solve"}
SMALL_CONVOLUTION = "B=2 C=32 F=64 D=4 H=14 W=14 U=3 R=3 S=3 O=4 P=14 Q=14 stride=1 pad=1 dilation=1"
INTEL_LANES = 16  # as the table of targets assumes
NEON = "cpu-neon"
NEON_ACCUMULATORS = 24  # of its 32 registers
# libclc has no library for Arm. Around a call Clang would save registers, which a driver that inlines these does not.
NEON_LIBRARY = "".join(f"#define {name}(a, b) __builtin_elementwise_{name}(a, b)\n" for name in ("min", "max"))


@dataclass(frozen=True)
class Case:
    name: str
    target: Target | None  # None is NEON
    words: list[str]
    is_gemm: bool = False
    uses_matrix: bool = False

    @property
    def target_name(self) -> str:
        return self.target.name if self.target else NEON


def intended_scratch(launch: Launch, source: str) -> int:
    """A large tile keeps the totals of a long sum in memory on purpose, in volatile arrays aligned to 64 bytes."""
    code = source.partition(f"\nvoid {launch.name}(")[2].partition("\n}")[0]
    arrays = re.findall(r"volatile (\w+) totals\w*\[(\d+)\]", code)
    own = sum(64 + int(length) * (8 if element in ("double", "long") else 4) for element, length in arrays)
    return own * (launch.lanes or 1)


def gemm_checks(target: Target, launch: Launch, explanation: str) -> dict[str, bool]:
    if launch.lanes:
        return {f"it has {launch.lanes} lanes": launch.lanes == INTEL_LANES}
    loop = main_loop(target, launch.blocks, target.fma)
    loads, local, fma = (count(pattern, loop) for pattern in (target.global_load, target.local_load, target.fma))
    reads = re.findall(r"banks of .*; reads of \d+ bytes, (.*)", explanation)
    return {
        "its main loop has global loads of fewer than 128 bits": 0 < loads == count(target.wide_load, loop),
        f"its main loop has {fma} fma for {local} local loads": fma >= FMA_FOR_EACH_LOCAL_LOAD * local > 0,
        "its main loop divides": not count(target.division, loop),
        f"the reads of its stages are {reads}": reads == ["conflict-free"] * 2,
    }


def matrix_checks(case: Case, target: Target, launch: Launch, explanation: str) -> dict[str, bool]:
    loop = main_loop(target, launch.blocks, target.matrix)
    stages = re.findall(r"banks of (\w+_stage: .*)", explanation)
    # A reader by pointer cannot take the swizzled layout, and no other suits both its fills and its reads.
    start = "reads" if "matrix=pointer" in case.words else "fills"
    conflicts = [stage for stage in stages if re.search(f"{start}.*conflicts", stage)]
    is_async = any("async=on" in word for word in case.words)
    return {
        "its main loop has no matrix instruction": count(target.matrix, loop) > 0,
        f"its stages are not free of conflicts: {conflicts}": len(stages) >= 2 and not conflicts,
        "its main loop has no cp.async": not is_async or count(r"cp\.async\.c[ag]", loop) > 0,
    }


def inspect_for_neon(case: Case, folder: Path) -> tuple[list[list[object]], list[str]]:
    """Arm's back end has no calling convention for kernels, so this one becomes a plain function on the way."""
    source, middle, assembly = folder / "kernel.cl", folder / "kernel.ll", folder / "kernel.s"
    source.write_text(NEON_LIBRARY + run(OCLK, "emit", *case.words, "--target", NEON))
    flags = ["-target", "aarch64-linux-gnu", "-O3", "-S"]
    run(NVIDIA.clang, *flags, "-cl-std=CL1.2", "-Xclang", "-cl-ext=+cl_khr_fp64", "-emit-llvm", source, "-o", middle)
    middle.write_text(middle.read_text().replace("spir_kernel", ""))
    run(NVIDIA.clang, *flags, "-Xclang", "-disable-llvm-passes", middle, "-o", assembly)
    blocks = re.split(r"^(?:\.LBB|// %bb)", assembly.read_text(), flags=re.MULTILINE)
    loops = [block for block in blocks if "\tfmla\t" in block and "This Inner Loop Header" in block]
    spills = sum(map(int, re.findall(r"(\d+)-byte (?:Folded )?(?:Spill|Reload)", "".join(loops))))
    sums = max((len(set(re.findall(r"\tfmla\t(v\d+)", block))) for block in loops), default=0)
    checks = {
        f"its loops of multiply-adds have {spills} bytes of spills and reloads": not spills,
        f"its main loop has {sums} accumulators": sums >= NEON_ACCUMULATORS,
    }
    row: list[object] = [case.name, NEON, "its loops", sums, spills, *[None] * 7]
    return [row], [fault for fault, holds in checks.items() if not holds]


def inspect_for_gpu(case: Case, target: Target, folder: Path) -> tuple[list[list[object]], list[str]]:
    """A row of the table for each launch, and what is wrong."""
    call = [*case.words, "--target", target.name]
    source = run(OCLK, "emit", *call)
    launches = compile_launches(target, source, folder)
    rows: list[list[object]] = []
    checks = {"it has no entry point": bool(launches)}
    for launch in launches:
        name, usage = launch.name, launch.usage
        every = [each for block in launch.blocks for each in block.instructions]
        counts = [count(kind, every) for kind in (target.fma, target.matrix, target.local_load, target.global_load)]
        title = f"{name} x{launch.lanes}" if launch.lanes else name
        rows.append([case.name, target.name, title, *vars(usage).values(), len(every), *counts])
        checks[f"{name} has {usage.spills} bytes of spills"] = not usage.spills
        is_intended = case.name in NEEDS_SCRATCH or usage.scratch <= intended_scratch(launch, source)
        checks[f"{name} has {usage.scratch} bytes of scratch"] = is_intended
    if launches and case.is_gemm:
        checks |= gemm_checks(target, launches[0], run(OCLK, "explain", "--full", *call))
    if launches and case.uses_matrix:
        checks["its indices have 64 bits"] = not re.search("get_global_offset|const long at_", source)
        checks |= matrix_checks(case, target, launches[-1], run(OCLK, "explain", "--full", *call))
    return rows, [fault for fault, holds in checks.items() if not holds]


def inspect(case: Case) -> tuple[list[list[object]], list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return (
                inspect_for_gpu(case, case.target, Path(folder))
                if case.target
                else inspect_for_neon(case, Path(folder))
            )
        except RuntimeError as error:
            return [], [str(error)]


def matrix_cases(kernels: Path, target: Target) -> list[Case]:
    """These run on the instruction by default, unless they have a setting."""

    def product(element: str, total: str, *more: str) -> list[str]:
        return [f"{kernels}:product", *LARGE, f"T={element}", f"S={total}", *more]

    calls = {
        "f16": product("f16", "f32"),
        "bf16": product("bf16", "f32", "b.order=F"),
        "i8": product("i8", "i32", "b.order=F"),
        "conv2d": [*standard_call("conv2d", "large"), "T=f16"],
        "conv NHWC": [f"{kernels}:channels_last", "B=32", "H=56", "W=56", "C=128", "F=128"],
        "attention": [f"{kernels}:causal", "H=32", "N=4096", "E=128"],
    }
    if target is NVIDIA:
        pipelined = "matrix=rows,async=on,buffers=3,raster=8"
        calls["pointer"] = product("bf16", "f32", "b.order=F", "--setting", "matrix=pointer")
        calls["f64"] = product("f64", "f64", "--setting", "matrix=rows")
        calls["f64 async"] = product("f64", "f64", "--setting", pipelined)
        calls |= {f"{name} async": [*calls[name], "--setting", pipelined] for name in ("f16", "conv NHWC", "attention")}
    else:
        calls["i8 NN"] = product("i8", "i32")
    if target.name == "amd-gfx942":
        calls |= {name: product(name, name) for name in ("f32", "f64")}
    return [Case(f"mma {name}", target, words, uses_matrix=True) for name, words in calls.items()]


def list_cases(kernels: Path) -> list[Case]:
    cases = [
        Case("gemm unaligned", INTEL[0], ["gemm", "M=1000", "N=1001", "K=1003"]),
        Case("conv3d small", INTEL[0], ["conv3d", *SMALL_CONVOLUTION.split()]),
        Case("cumsum one pass", NVIDIA, [*standard_call("cumsum", "large"), "--setting", "lookback=on"]),
        Case("gemm f64", None, ["gemm", *LARGE, "T=f64"], is_gemm=True),
    ]
    for target in (None, NVIDIA, AMD, INTEL[0]):
        for a, b in ("CC", "CF", "FC", "FF"):
            words = ["gemm", *LARGE, f"a.order={a}", f"b.order={b}"]
            cases.append(Case("gemm " + (a + b).translate(str.maketrans("CF", "NT")), target, words, is_gemm=True))
    for gpu in (NVIDIA, AMD, INTEL[0]):
        cases += [Case(name, gpu, standard_call(name, "large")) for name in sorted(set(signatures()) - {"gemm"})]
    for gpu in (NVIDIA, *AMD_MATRIX, *INTEL):
        cases += matrix_cases(kernels, gpu)
    return cases


def print_table(rows: list[list[object]]) -> None:
    heads = "kernel target launch registers spills scratch local instructions fma mma local_loads global_loads"
    cells = [heads.split(), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(widths[k]) if k < 3 else cell.rjust(widths[k]) for k, cell in enumerate(row)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TEXT", help="only the kernels whose names contain one of these")
    parser.add_argument("--target", default="", metavar="TEXT", help="only the targets whose names contain this")
    parser.add_argument("--quick", action="store_true", help="only the sample that CI compiles")
    arguments = parser.parse_args()
    if missing_tool(NVIDIA) or not OCLK.exists():
        sys.exit(f"tools/offline.py needs {OCLK}, clang-15 and libclc: build, and run 'tools/setup test'")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        kernels = Path(folder) / "kernels.oclk"
        kernels.write_text(KERNELS)
        asked = [
            case
            for case in list_cases(kernels)
            if arguments.target in case.target_name
            and any(name in case.name for name in arguments.names or [""])
            and (not arguments.quick or case.name in QUICK.get(case.target_name, "").split(", "))
        ]
        if not asked:
            parser.error("no kernel and target have such names")
        skipped = {case.target_name: tool for case in asked if case.target and (tool := missing_tool(case.target))}
        cases = [case for case in asked if case.target_name not in skipped]
        results = list(pool.map(inspect, cases))
    print_table([row for rows, _ in results for row in rows])
    if not PTXAS:
        print("There is no ptxas, so NVIDIA's code was not assembled, and its registers and spills were not checked.")
    for name, tool in skipped.items():
        print(f"There is no {tool}, so nothing was compiled for {name}.")
    faults = [
        f"{case.name} on {case.target_name}: {fault}"
        for case, (_, own) in zip(cases, results, strict=True)
        for fault in own
    ]
    print("\n".join(faults) if faults else f"All {len(cases)} programs pass.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
