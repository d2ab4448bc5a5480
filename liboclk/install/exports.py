#!/usr/bin/env python3
"""Writes the module-definition file of the Windows DLL: every function that a public header marks with OCLK_API.

With it the same objects serve the DLL and the static library, and MSVC's users can make an import library.
usage: exports.py OUTPUT DLL HEADER ...
"""

import re
import sys
from pathlib import Path


def main() -> None:
    output, library, *headers = sys.argv[1:]
    declarations = "".join(Path(header).read_text(encoding="utf-8") for header in headers)
    names = sorted(re.findall(r"^OCLK_API [^(;]*?(\w+)\(", declarations, re.MULTILINE))
    Path(output).write_text(f"LIBRARY {library}\nEXPORTS\n" + "".join(f"    {name}\n" for name in names))


if __name__ == "__main__":
    main()
