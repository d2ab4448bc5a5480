#!/usr/bin/env python3
"""Turns .oclk files into the C table of standard kernels. Usage: embed.py OUTPUT FILE..."""

import re
import sys
from pathlib import Path

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
KERNEL_NAME = re.compile(r"\bkernel\s+(?!released_|_)(\w+)")  # standard.c says what those are


def byte_array(name: str, data: bytes) -> str:
    """Characters, since C promises string literals of only 4095."""
    characters = [f"'\\x{byte:02x}'," for byte in data + b"\0"]
    rows = ["    " + " ".join(characters[at : at + 12]) for at in range(0, len(characters), 12)]
    return f"static const char {name}[] = {{\n" + "\n".join(rows) + "\n};\n"


def table(files: list[Path]) -> str:
    arrays = []
    entries: dict[str, str] = {}
    for number, file in enumerate(files):
        data = file.read_bytes()
        arrays.append(byte_array(f"source_{number}", data))
        for name in KERNEL_NAME.findall(COMMENT.sub(" ", data.decode())):
            if name in entries:
                sys.exit(f"{file}: another standard kernel is already named {name}")
            entries[name] = f'    {{"{name}", "{file.name}", source_{number}}},\n'
    return (
        '/* Written by embed.py. */\n#include "kernels/standard.h"\n\n'
        + "\n".join(arrays)
        + "\nconst standard_kernel standard_kernels[] = {\n"
        + "".join(entries[name] for name in sorted(entries))
        + "    {NULL, NULL, NULL},\n};\n"
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(table([Path(name) for name in sys.argv[2:]]), encoding="utf-8")
