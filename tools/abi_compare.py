"""Runs abidiff on two records of the interface, after taking permitted growth out of the newer.

usage: abi_compare.py OLD NEW

abidiff's own rule for a struct that has grown at its end also hides changes to its other members, and it passes a
changed enumerator among added ones. So the additions are removed first, and what remains must not differ at all.
"""

import re
import subprocess
import sys
import tempfile
from xml.etree import ElementTree

# These start with their size, or are filled by the library.
MAY_GROW = re.compile(r"oclk_\w+_(options|result|progress)")


def remove_additions(old: ElementTree.Element, new: ElementTree.Element) -> None:
    sizes = {struct.get("name"): struct.get("size-in-bits", "0") for struct in old.iter("class-decl")}
    for struct in new.iter("class-decl"):
        size = sizes.get(struct.get("name"))
        if size and MAY_GROW.fullmatch(struct.get("name", "")) and int(struct.get("size-in-bits", 0)) > int(size):
            struct.set("size-in-bits", size)
            for member in struct.findall("data-member"):
                if int(member.get("layout-offset-in-bits", 0)) >= int(size):
                    struct.remove(member)
    known = {enumerator.get("name") for enumerator in old.iter("enumerator")}
    for enum in new.iter("enum-decl"):
        for enumerator in enum.findall("enumerator"):
            if enumerator.get("name") not in known:
                enum.remove(enumerator)


def main(old_path: str, new_path: str) -> int:
    new = ElementTree.parse(new_path).getroot()
    if new.find(".//function-decl") is None:
        sys.exit("the library has no debug info, so its types cannot be compared")
    remove_additions(ElementTree.parse(old_path).getroot(), new)
    with tempfile.NamedTemporaryFile("wb") as trimmed:
        trimmed.write(ElementTree.tostring(new))
        trimmed.flush()
        return min(1, subprocess.run(["abidiff", "--no-added-syms", "--harmless", old_path, trimmed.name]).returncode)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
