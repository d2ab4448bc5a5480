"""Compiles OpenCL C for a GPU with no device present, and reads registers, spills and loops from the machine code."""

import re
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path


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
    matrix: str
    clang: str = "clang-15"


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
    matrix=r"mma\.sync",
)
AMD = Target(
    name="amd-gfx1030",
    flags="-target amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib",
    library="amdgcn--amdhsa.bc",
    entry=r"^(?!__clang)(\w+):\s+; @\1\n(.*?^; Occupancy)",
    instruction=r"(s|v|ds|global|flat|buffer|scratch)_\w+.*",
    jump=r"s_c?branch\w*\s+([.\w]+)",
    stop=r"s_branch|s_endpgm",
    fma=r"v_(pk_|dual_)?fmac?_f",
    local_load=r"ds_(read|load)",
    global_load=r"(global|flat|buffer)_load",
    wide_load=r"global_load_(dwordx4|b128)",
    division=r"v_rcp|v_div|s_swappc",
    matrix=r"v_wmma|v_mfma",
)
# Clang 15 does not know these chips, or fails on their matrix instructions.
AMD_MATRIX = [
    replace(AMD, name=f"amd-{chip}", flags=AMD.flags.replace("gfx1030", chip), clang="clang-22")
    for chip in ("gfx1100", "gfx1201", "gfx942")
]
# Its compiler is ocloc, and its flags are the chip: Arc A and Arc B.
INTEL = [
    Target(
        name=name,
        flags=chip,
        library="",
        entry="",
        instruction=r"(\(\S+\) +)?[a-z].*",
        jump=r"(?:jmpi|while|goto\S*)\s.*?(L\d+)\s*(?://.*)?$",
        stop=r"(\(W\) +)?jmpi|.*EOT",
        fma=r"mad ",
        local_load=r".*load\S*\.slm",
        global_load=r".*load\S*\.ugm",
        wide_load="",
        division="",
        matrix=r"dpas",
        clang="",
    )
    for name, chip in (("intel-xe", "dg2"), ("intel-xe2", "bmg"))
]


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
    return sum(bool(re.match(rf"(@\S+ |\(\S+\) +)?({pattern})", each)) for each in instructions)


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


def main_loop(target: Target, blocks: list[Block], work: str) -> list[str]:
    """The instructions of every block that is on a cycle with the block that has the most of `work`."""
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

    heart = max(range(len(blocks)), key=lambda k: count(work, blocks[k].instructions))
    return [each for k in sorted(reachable(heart)) if heart in reachable(k) for each in blocks[k].instructions]


def number(pattern: str, report: str) -> int:
    """The sum of all that a pattern captures, which must be something."""
    found = re.findall(pattern, report)
    if not found:
        raise RuntimeError(f"the compiler's report has no '{pattern}'")
    return sum(map(int, found))


def amd_usage(name: str, code: str, assembly: str) -> Usage:
    metadata = next(part for part in assembly.split("\n  - .")[1:] if re.search(rf"\.name:\s+{name}\n", part))
    spills = 4 * number(r"\.vgpr_spill_count:\s+(\d+)", metadata)
    scratch, local = number(r"; ScratchSize: (\d+)", code), number(r"; LDSByteSize: (\d+)", code)
    return Usage(number(r"\.vgpr_count:\s+(\d+)", metadata), spills, scratch, local)


def nvidia_usage(name: str, code: str, report: str | None) -> Usage:
    local = sum(map(int, re.findall(r"\.shared .*\[(\d+)\]", code)))
    if report is None:
        return Usage(None, None, sum(map(int, re.findall(r"\.local .*\[(\d+)\]", code))), local)
    own = next(part for part in report.split("Compiling entry function ") if part.startswith(f"'{name}'"))
    spills, scratch = number(r"(\d+) bytes spill", own), number(r"(\d+) bytes stack frame", own)
    return Usage(number(r"Used (\d+) registers", own), spills, scratch, local)


@dataclass
class Launch:
    name: str
    usage: Usage
    blocks: list[Block]
    lanes: int | None = None  # that Intel's compiler chose


def find_library(target: Target) -> Path | None:
    paths = (Path(folder) / target.library for folder in ("/usr/lib/clc", "/usr/share/clc"))
    return next((path for path in paths if path.exists()), None)


PTXAS = shutil.which("ptxas") or shutil.which("ptxas", path="/usr/local/cuda/bin")


def missing_tool(target: Target) -> str | None:
    if not shutil.which(target.clang or "ocloc"):
        return target.clang or "ocloc"
    return None if not target.clang or find_library(target) else "libclc"


def compile_for_intel(target: Target, source: Path) -> list[Launch]:
    """The binary describes each of its kernels in YAML, which leaves out the sizes that are 0."""
    binary, dump = source.with_suffix(".bin"), source.parent / "dump"
    run(
        "ocloc",
        "compile",
        "-file",
        source,
        "-device",
        target.flags,
        "-output",
        binary.with_suffix(""),
        "-output_no_suffix",
    )
    run("ocloc", "disasm", "-file", binary, "-device", target.flags, "-dump", dump)
    described = binary.read_text("latin-1").partition("\nkernels:")[2].partition("kernels_misc")[0]
    launches = []
    for part in described.split("\n  - name:")[1:]:
        name, sizes = part.split()[0], {key: int(size) for key, size in re.findall(r"(\w+):\s+(\d+)\n", part)}
        usage = Usage(*(sizes.get(key, 0) for key in ("grf_count", "spill_size", "private_size", "slm_size")))
        blocks = split_blocks(target, (dump / f".text.{name}.asm").read_text())
        launches.append(Launch(name, usage, blocks, sizes["simd_size"]))
    return launches


def compile_launches(target: Target, text: str, folder: Path) -> list[Launch]:
    source, output = folder / "kernel.cl", folder / "kernel.s"
    # libclc has no such function for NVIDIA.
    source.write_text("#define get_global_offset(axis) 0UL\n" * (target is NVIDIA) + text)
    if not target.clang:
        return compile_for_intel(target, source)
    link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(find_library(target))]
    run(target.clang, "-x", "cl", "-cl-std=CL1.2", "-O3", "-S", *target.flags.split(), *link, source, "-o", output)
    assembly, report = output.read_text(), None
    if target is NVIDIA and PTXAS:
        # This Clang does not know Hopper, but passes its inline instructions on.
        output.write_text(re.sub(r"\.version .*\n\.target sm_80", ".version 7.8\n.target sm_90", assembly))
        report = run(PTXAS, "-v", "-arch=sm_90", output, "-o", folder / "kernel.cubin")
    return [
        Launch(
            name,
            nvidia_usage(name, code, report) if target is NVIDIA else amd_usage(name, code, assembly),
            split_blocks(target, code),
        )
        for name, code in re.findall(target.entry, assembly, re.MULTILINE | re.DOTALL)
    ]
