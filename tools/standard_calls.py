"""Sizes at which to try each standard kernel: small and awkward for tests, and large for a GPU's defaults."""

import re
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels"

# A kernel takes the values of the names that it has. These suit a convolution of any rank, and the second any other.
CONVOLUTION = {
    "small": "B=2 G=2 C=3 F=5 D=3 H=5 W=9 U=2 R=3 S=2 O=2 P=3 Q=5 size=2 stride=2 pad=1 dilation=1",
    "large": "B=32 G=2 C=128 F=128 D=8 H=56 W=56 U=3 R=3 S=3 O=8 P=56 Q=56 size=3 stride=1 pad=1 dilation=1",
}
MATRIX = {
    "small": "A=2 B=3 C=9 D=12 M=12 N=68 K=11 NNZ=150",
    "large": "A=64 B=64 C=64 D=64 M=4096 N=4096 K=4096 NNZ=262144",
}
VECTOR = {"small": "M=301 N=2500 BINS=37 low=-0.5 high=0.75", "large": "M=16777216 N=16777216 BINS=256 low=0 high=1"}
BATCH = {"small": "B=2 M=19 N=19 K=11 R=3", "large": "B=2 M=4096 N=4096 K=4096 R=1024"}
SMALL_MATRICES = {"small": "B=70 size=5 M=5 N=5 R=2", "large": "B=262144 size=8 M=8 N=8 R=1"}
ELEMENTS = {"small": "B=301 N=5", "large": "B=1048576 N=8"}
ATTENTION = {"small": "B=2 G=2 R=2 L=9 S=21 E=8 F=4 window=7", "large": "B=2 G=4 R=2 L=1024 S=1024 E=64 F=64 window=0"}
RANDOM = {"small": "A=1 B=1 C=1 D=1 E=1 F=2 G=3 H=50 low=-3", "large": "A=1 B=1 C=1 D=1 E=1 F=1 G=1 H=16777216 low=-3"}
ROWS = {"small": "M=3 N=300 K=300 L=300", "large": "M=4 N=1048576 K=1048576 L=1048576"}
# The first whose pattern is in a kernel's name or signature is its table.
TABLES = {
    "stride": CONVOLUTION,
    "causal": ATTENTION,
    "small_": SMALL_MATRICES,
    "seed": RANDOM,
    "descending|keep": ROWS,
    r"inout \w+: T\[B\]": ELEMENTS,
    r"\w+: T\[B, N, N\]|conj_|\[B, N\]|pivots": BATCH,
    r"\[\w+(,| \+)": MATRIX,
    "": VECTOR,
}
# The scalars of integer_histogram put 0 to 127 in 32 bins.
FIXED_POINT = f"first=0 span=127 up=57 slope={2**61} offset=3 down=56"
OWN = {
    "integer_histogram": f"T=i32 U=u32 {FIXED_POINT}",
    "copy": "x.order=F",
    "convert": "U=f16",
    "count_keys": "T=i32 U=u32",
    "range_histogram": "U=u32",
    "complex_rotg": "T=c64",
    "iamax": "U=i32",
    "compact": "S=bool U=i32",
    "sort": "U=i32 descending=0",
    "random_integers": "T=i32",
}


def signatures(*files: str) -> dict[str, str]:
    """Each standard kernel's parameter list, by its name; from all the files unless some are named."""
    sources = "".join(path.read_text() for path in sorted(KERNELS.glob("*.oclk")) if path.stem in files or not files)
    return dict(re.findall(r"^kernel (?!released_|_)(\w+)[^(]*\(([^{]*)", sources, re.MULTILINE))


def standard_call(name: str, size: str) -> list[str]:
    """The kernel's name, and NAME=VALUE words for `oclk`."""
    signature = signatures()[name]
    table = next(table for pattern, table in TABLES.items() if re.search(pattern, name + signature))
    values = dict(word.split("=") for word in table[size].split())
    dimensions = re.findall(r"\w+", " ".join(re.findall(r"\[(.*?)\]", signature)))
    scalars = re.findall(r"(\w+): \w+[,)]", signature)
    stems = {each: each.split("_")[0] for each in dimensions + scalars}
    return [
        name,
        *(f"{each}={values[stem]}" for each, stem in stems.items() if stem in values),
        *OWN.get(name, "").split(),
    ]
