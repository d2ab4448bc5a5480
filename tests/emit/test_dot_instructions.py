"""Each row of the table of dot products compiles to its instruction. This machine can run few of them."""

import subprocess

import pytest

PRODUCT = "kernel k(a: {}[M, K], b: {}[N, K], out c: i32[M, N]) {{ c[i, j] = sum(a[i, k] * b[j, k] for k in K); }}"
NVIDIA, AMD = "-target nvptx64-nvidia-nvcl -march=sm_80", "-target amdgcn-amd-amdhsa -nogpulib -mcpu="
ARM, VNNI = "-target aarch64-linux-gnu -march=armv8.2-a+dotprod", "-target x86_64-linux-gnu -march=icelake-server"
ROWS = [
    ("cpu-avx512", VNNI, "i8", "i8", "vpdpwssd"),
    ("cpu-avx512", VNNI, "i8", "u8", "vpdpbusd"),
    ("cpu-neon", ARM, "i8", "i8", "sdot"),
    ("cpu-neon", ARM, "u8", "u8", "udot"),
    ("nvidia-sm90", NVIDIA, "u8", "i8", "dp4a.u32.s32"),
    ("amd-gfx1030", AMD + "gfx1030", "i8", "i8", "v_dot4c_i32_i8"),
    ("amd-gfx1030", AMD + "gfx1100", "u8", "i8", "v_dot4_i32_iu8"),
]


@pytest.mark.parametrize("row", ROWS, ids=[row[-1] for row in ROWS])
def test_a_row_compiles_to_its_instruction(oclk, row):
    target, flags, first, second, instruction = row

    def clang(text, *words):
        command = ["clang-15", *flags.split(), "-O1", "-S", *words, "-", "-o", "-"]
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout

    source = oclk("emit", oclk.kernel(PRODUCT.format(first, second)), "M=64", "N=64", "K=64", "--target", target).stdout
    middle = clang(source, "-cl-std=CL1.2", "-emit-llvm", "-x", "cl")
    # Arm's back end has no calling convention for kernels.
    assert instruction in clang(middle.replace("spir_kernel", ""), "-x", "ir")
