"""Checks that includes run one way: a file may include its own layer and those below it, and no other."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down. The folders in one row may not include each other.
LAYERS = [
    ["autotune", "kernels"],
    ["liboclk/runtime"],
    ["liboclk/compile"],
    ["liboclk/schedule"],
    ["liboclk/lower"],
    ["liboclk/transform"],
    ["liboclk/passes", "liboclk/emit", "liboclk/front", "liboclk/interpret"],
    ["liboclk/ir/tile"],
    ["liboclk/ir/step", "liboclk/ir/group"],
    ["liboclk/target"],
    ["liboclk/ir/array", "liboclk/ir/launch"],
    ["liboclk/ir/value"],
    ["liboclk/base"],
    ["liboclk/include"],
]
DEPTHS = {folder: depth for depth, row in enumerate(LAYERS) for folder in row}


def layer_of(path: str) -> str | None:
    return next((folder for folder in DEPTHS if path.startswith(folder + "/")), None)


def violations(root: Path) -> Iterator[str]:
    for top in ("liboclk", "kernels", "autotune"):
        for file in sorted((root / top).rglob("*.[ch]")):
            name = file.relative_to(root).as_posix()
            own = layer_of(name)
            if own is None:
                yield f"{name}: its folder is in no layer"
                continue
            for included in re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE):
                other = layer_of(f"liboclk/{included}") or layer_of(included)
                if other is None or (other != own and DEPTHS[other] <= DEPTHS[own]):
                    yield f"{name}: {own} may not include {included}"


def main() -> int:
    found = list(violations(Path(__file__).resolve().parent.parent))
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
