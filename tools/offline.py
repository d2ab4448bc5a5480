#!/usr/bin/env python3
"""Compiles the standard kernels' default settings for three GPUs, and GEMM for NEON, and checks the machine code.

It needs no device, but clang and libclc. NVIDIA's registers and spills come from ptxas, and Intel's from ocloc.
Each is skipped where its program is missing.
The exit status is 1 if a check fails.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from standard_calls import signatures, standard_call

ROOT = Path(__file__).resolve().parent.parent
OCLK = Path(os.environ.get("OCLK_BUILD_DIR", ROOT / "build")) / "tools" / "oclk"
LARGE = ["M=4096", "N=4096", "K=4096"]
PRODUCT = (
    "kernel product<T, S>(a: T[M, K], b: T[K, N], out c: S[M, N]) { c[i, j] = sum(a[i, k] * b[k, j] for k in K); }"
)
FMA_FOR_EACH_LOCAL_LOAD = 12
QUICK = {"conv2d", "transpose", "attention", "argmax", "softmax", "cumsum", "histogram", "small_cholesky", "gemv"}
# Its argument `upper` picks the subscripts of its private arrays, which therefore cannot be registers.
NEEDS_SCRATCH = {"small_trsm"}


@dataclass(frozen=True)
class Target:
    """How to compile for a GPU, and patterns for its assembly. Those of instructions match from the mnemonic."""

    name: str
    flags: str
    library: str
    entry: str
    instruction: str
    jump: str
    stop: str
    fma: str
    local_load: str
    global_load: str
    wide_load: str
    division: str


NVIDIA = Target(
    name="nvidia-sm90",
    flags="-target nvptx64-nvidia-nvcl -march=sm_80",
    library="nvptx64--nvidiacl.bc",
    entry=r"^(?:\.visible )?\.entry (\w+)\((.*?)^}",
    instruction=r"(@!?%p\d+ )?[a-z]\S*\s.*;|ret;",
    jump=r"bra\S*\s+([$\w]+)",
    stop=r"bra|ret",
    fma=r"fma\.",
    local_load=r"ld\.shared",
    global_load=r"ld\.global",
    wide_load=r"ld\.global\S*\.(v4\.[bfsu]32|v2\.[bfsu]64)",
    division=r"div\.|rem\.|call",
)
AMD = Target(
    name="amd-gfx1030",
    flags="-target amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib",
    library="amdgcn--amdhsa.bc",
    entry=r"^(\w+):\s+; @\1\n(.*?^; Occupancy)",
    instruction=r"(s|v|ds|global|flat|buffer|scratch)_\w+.*",
    jump=r"s_c?branch\w*\s+([.\w]+)",
    stop=r"s_branch|s_endpgm",
    fma=r"v_fmac?_f",
    local_load=r"ds_(read|load)",
    global_load=r"(global|flat|buffer)_load",
    wide_load=r"global_load_dwordx4",
    division=r"v_rcp|v_div|s_swappc",
)
SMALL_CONVOLUTION = "B=2 C=32 F=64 D=4 H=14 W=14 U=3 R=3 S=3 O=4 P=14 Q=14 stride=1 pad=1 dilation=1"
INTEL = "intel-xe"
INTEL_CHIP = "dg2"  # Arc A
INTEL_LANES = 16  # as the table of targets assumes
NEON = "cpu-neon"
NEON_ACCUMULATORS = 24  # of its 32 registers
# libclc has no library for Arm. Around a call Clang would save registers, which a driver that inlines these does not.
NEON_LIBRARY = "".join(f"#define {name}(a, b) __builtin_elementwise_{name}(a, b)\n" for name in ("min", "max"))


@dataclass(frozen=True)
class Case:
    name: str
    target: Target | str  # INTEL and NEON have checks of their own
    words: list[str]
    is_gemm: bool = False
    uses_mma: bool = False

    @property
    def target_name(self) -> str:
        return self.target if isinstance(self.target, str) else self.target.name


@dataclass
class Block:
    label: str
    instructions: list[str] = field(default_factory=list)


@dataclass
class Usage:
    """None where only ptxas could say."""

    registers: int | None
    spills: int | None
    scratch: int
    local: int


def run(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{Path(words[0]).name} failed: {done.stderr.strip()}")
    return done.stdout + done.stderr


def count(pattern: str, instructions: list[str]) -> int:
    return sum(bool(re.match(rf"(@\S+ )?({pattern})", each)) for each in instructions)


def split_blocks(target: Target, code: str) -> list[Block]:
    blocks = [Block("")]
    for line in map(str.strip, code.splitlines()):
        if label := re.match(r"([.$\w]+):", line):
            blocks.append(Block(label[1]))
        elif re.fullmatch(target.instruction, line):
            blocks[-1].instructions.append(line)
            if count(target.jump, [line]):
                blocks.append(Block(""))
    return blocks


def main_loop(target: Target, blocks: list[Block]) -> list[str]:
    """The instructions of every block that is on a cycle with the block that has the most multiply-adds."""
    positions = {block.label: k for k, block in enumerate(blocks)}
    successors: list[set[int]] = []
    for k, block in enumerate(blocks):
        last = block.instructions[-1] if block.instructions else ""
        jump = re.search(target.jump, last)
        goes_on = k + 1 < len(blocks) and not re.match(target.stop, last)
        successors.append(({positions[jump[1]]} if jump else set()) | ({k + 1} if goes_on else set()))

    def reachable(start: int) -> set[int]:
        seen: set[int] = set()
        waiting = [start]
        while waiting:
            new = successors[waiting.pop()] - seen
            seen |= new
            waiting += new
        return seen

    heart = max(range(len(blocks)), key=lambda k: count(target.fma + "|mma", blocks[k].instructions))
    return [each for k in sorted(reachable(heart)) if heart in reachable(k) for each in blocks[k].instructions]


def number(pattern: str, report: str) -> int:
    """The sum of all that a pattern captures, which must be something."""
    found = re.findall(pattern, report)
    if not found:
        raise RuntimeError(f"the compiler's report has no '{pattern}'")
    return sum(map(int, found))


def amd_usage(name: str, code: str, assembly: str) -> Usage:
    metadata = next(part for part in assembly.split("- .args:")[1:] if re.search(rf"\.name:\s+{name}\n", part))
    spills = 4 * number(r"\.vgpr_spill_count:\s+(\d+)", metadata)
    scratch, local = number(r"; ScratchSize: (\d+)", code), number(r"; LDSByteSize: (\d+)", code)
    return Usage(number(r"; NumVgprs: (\d+)", code), spills, scratch, local)


def nvidia_usage(name: str, code: str, report: str | None) -> Usage:
    local = sum(map(int, re.findall(r"\.shared .*\[(\d+)\]", code)))
    if report is None:
        return Usage(None, None, sum(map(int, re.findall(r"\.local .*\[(\d+)\]", code))), local)
    own = next(part for part in report.split("Compiling entry function ") if part.startswith(f"'{name}'"))
    spills, scratch = number(r"(\d+) bytes spill", own), number(r"(\d+) bytes stack frame", own)
    return Usage(number(r"Used (\d+) registers", own), spills, scratch, local)


def wants_scratch(case: Case, launch: str, source: str) -> bool:
    """A large tile keeps the totals of a long sum in memory on purpose, in a volatile array."""
    code = source.partition(f"\nvoid {launch}(")[2].partition("\n}")[0]
    return case.name in NEEDS_SCRATCH or bool(re.search(r"volatile \w+ totals", code))


def gemm_faults(target: Target, loop: list[str], explanation: str) -> list[str]:
    loads, local, fma = (count(pattern, loop) for pattern in (target.global_load, target.local_load, target.fma))
    reads = re.findall(r"banks of .*; reads of \d+ bytes, (.*)", explanation)
    checks = {
        "its main loop has global loads of fewer than 128 bits": 0 < loads == count(target.wide_load, loop),
        f"its main loop has {fma} fma for {local} local loads": fma >= FMA_FOR_EACH_LOCAL_LOAD * local > 0,
        "its main loop divides": not count(target.division, loop),
        f"the reads of its stages are {reads}": reads == ["conflict-free"] * 2,
    }
    return [fault for fault, holds in checks.items() if not holds]


def inspect_for_intel(case: Case, ocloc: str, folder: Path) -> tuple[list[list[object]], list[str]]:
    """The binary describes each of its kernels in YAML, which leaves out the sizes that are 0."""
    source = folder / "kernel.cl"
    source.write_text(run(OCLK, "emit", *case.words, "--target", INTEL))
    run(ocloc, "compile", "-file", source, "-device", INTEL_CHIP, "-output", folder / "kernel", "-output_no_suffix")
    described = (folder / "kernel.bin").read_text("latin-1").partition("\nkernels:")[2].partition("kernels_misc")[0]
    rows: list[list[object]] = []
    faults = []
    for part in described.split("\n  - name:")[1:]:
        name, sizes = part.split()[0], {key: int(size) for key, size in re.findall(r"(\w+):\s+(\d+)\n", part)}
        lanes, spills, scratch = sizes["simd_size"], sizes.get("spill_size", 0), sizes.get("private_size", 0)
        usage = Usage(sizes["grf_count"], spills, scratch, sizes.get("slm_size", 0))
        rows.append([case.name, INTEL, f"{name} x{lanes}", *vars(usage).values(), *[None] * 5])
        if spills or scratch:
            faults.append(f"{name} has {spills} bytes of spills and {scratch} of scratch")
        if case.is_gemm and lanes != INTEL_LANES:
            faults.append(f"{name} has {lanes} lanes")
    return rows, faults if rows else ["it has no entry point"]


def inspect_for_neon(case: Case, clang: str, folder: Path) -> tuple[list[list[object]], list[str]]:
    """Arm's back end has no calling convention for kernels, so this one becomes a plain function on the way."""
    source, middle, assembly = folder / "kernel.cl", folder / "kernel.ll", folder / "kernel.s"
    source.write_text(NEON_LIBRARY + run(OCLK, "emit", *case.words, "--target", NEON))
    flags = ["-target", "aarch64-linux-gnu", "-O3", "-S"]
    run(clang, *flags, "-cl-std=CL1.2", "-Xclang", "-cl-ext=+cl_khr_fp64", "-emit-llvm", source, "-o", middle)
    middle.write_text(middle.read_text().replace("spir_kernel", ""))
    run(clang, *flags, "-Xclang", "-disable-llvm-passes", middle, "-o", assembly)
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


@dataclass(frozen=True)
class Tools:
    clang: str
    libraries: Path
    ptxas: str | None
    ocloc: str | None

    def assemble(self, text: str, target: Target, folder: Path) -> tuple[str, str | None]:
        source, assembly = folder / "kernel.cl", folder / "kernel.s"
        source.write_text(text)
        link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(self.libraries / target.library)]
        run(
            self.clang,
            "-x",
            "cl",
            "-cl-std=CL1.2",
            "-O3",
            "-S",
            *target.flags.split(),
            *link,
            source,
            "-o",
            assembly,
        )
        if target is not NVIDIA or not self.ptxas:
            return assembly.read_text(), None
        return assembly.read_text(), run(self.ptxas, "-v", "-arch=sm_90", assembly, "-o", folder / "kernel.cubin")

    def inspect(self, case: Case) -> tuple[list[list[object]], list[str]]:
        """A row of the table for each launch, and what is wrong."""
        target = case.target
        with tempfile.TemporaryDirectory() as folder:
            if target == NEON:
                return inspect_for_neon(case, self.clang, Path(folder))
            if isinstance(target, str):
                return inspect_for_intel(case, self.ocloc or "ocloc", Path(folder))
            source = run(OCLK, "emit", *case.words, "--target", target.name)
            assembly, report = self.assemble(source, target, Path(folder))
        rows: list[list[object]] = []
        faults = []
        for name, code in re.findall(target.entry, assembly, re.MULTILINE | re.DOTALL):
            usage = nvidia_usage(name, code, report) if target is NVIDIA else amd_usage(name, code, assembly)
            blocks = split_blocks(target, code)
            every = [each for block in blocks for each in block.instructions]
            counts = [count(kind, every) for kind in (target.fma, "mma", target.local_load, target.global_load)]
            rows.append([case.name, target.name, name, *vars(usage).values(), len(every), *counts])
            if usage.spills or (usage.scratch and not wants_scratch(case, name, source)):
                faults.append(f"{name} has {usage.spills or 0} bytes of spills and {usage.scratch} of scratch")
            if case.is_gemm:
                explanation = run(OCLK, "explain", "--full", *case.words, "--target", target.name)
                faults += gemm_faults(target, main_loop(target, blocks), explanation)
            if case.uses_mma and not count(r"mma\.sync", main_loop(target, blocks)):
                faults.append("its main loop has no mma.sync")
        return rows, faults if rows else ["it has no entry point"]


def find_tools() -> Tools:
    clang = shutil.which("clang-15") or shutil.which("clang")
    libraries = [each for each in map(Path, ("/usr/lib/clc", "/usr/share/clc")) if (each / NVIDIA.library).exists()]
    if not clang or not libraries or not OCLK.exists():
        sys.exit(f"tools/offline.py needs {OCLK}, clang and libclc: build, and run 'tools/setup test'")
    ptxas = shutil.which("ptxas") or shutil.which("ptxas", path="/usr/local/cuda/bin")
    return Tools(clang, libraries[0], ptxas, shutil.which("ocloc"))


def list_cases(product: Path, tools: Tools, quick: bool) -> list[Case]:
    cases = []
    if tools.ocloc:
        cases.append(Case("gemm unaligned", INTEL, ["gemm", "M=1000", "N=1001", "K=1003"]))
        cases.append(Case("conv3d small", INTEL, ["conv3d", *SMALL_CONVOLUTION.split()]))
    cases.append(Case("gemm f64", NEON, ["gemm", *LARGE, "T=f64"], is_gemm=True))
    gpus: list[Target | str] = [NVIDIA, AMD, *([INTEL] if tools.ocloc else [])]
    for target in [NEON, *gpus]:
        for a, b in ("CC", "CF", "FC", "FF"):
            words = ["gemm", *LARGE, f"a.order={a}", f"b.order={b}"]
            cases.append(Case("gemm " + (a + b).translate(str.maketrans("CF", "NT")), target, words, is_gemm=True))
    for target in gpus:
        cases += [
            Case(name, target, standard_call(name, "large"))
            for name in sorted(QUICK if quick else set(signatures()) - {"gemm"})
        ]
    for element, total, order, reader in (
        ("f16", "f32", "F", "rows"),
        ("bf16", "f32", "C", "pointer"),
        ("i8", "i32", "F", "rows"),
    ):
        words = [
            str(product),
            *LARGE[:2],
            "K=1024",  # a longer sum of floats keeps its blocks' totals in scratch
            f"T={element}",
            f"S={total}",
            f"b.order={order}",
            "--setting",
            f"matrix={reader}",
        ]
        cases.append(Case(f"mma {element}", NVIDIA, words, uses_mma=True))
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
    parser.add_argument("--quick", action="store_true", help="only one standard kernel of each family")
    arguments = parser.parse_args()
    names = arguments.names
    tools = find_tools()

    def attempt(case: Case) -> tuple[list[list[object]], list[str]]:
        try:
            return tools.inspect(case)
        except RuntimeError as error:
            return [], [str(error)]

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        product = Path(folder) / "product.oclk"
        product.write_text(PRODUCT)
        cases = [
            case
            for case in list_cases(product, tools, arguments.quick)
            if arguments.target in case.target_name and (not names or any(name in case.name for name in names))
        ]
        if not cases:
            parser.error("no kernel and target have such names")
        results = list(pool.map(attempt, cases))
    print_table([row for rows, _ in results for row in rows])
    if not tools.ptxas:
        print("There is no ptxas, so NVIDIA's code was not assembled, and its registers and spills were not checked.")
    if not tools.ocloc:
        print("There is no ocloc, so nothing was compiled for Intel.")
    faults = [
        f"{case.name} on {case.target_name}: {fault}"
        for case, (_, own) in zip(cases, results, strict=True)
        for fault in own
    ]
    print("\n".join(faults) if faults else f"All {len(cases)} programs pass.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
