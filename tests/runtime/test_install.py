"""The installed libraries, used from outside the checkout."""

import os
import subprocess

import pytest
from programs import BUILD, ROOT


def output(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder of the libraries, and an environment that finds them."""
    root = tmp_path_factory.mktemp("installed")
    output("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    [package] = root.rglob("oclk.pc")
    package.write_text(package.read_text().replace("prefix=", f"prefix={root}", 1))
    libraries = package.parent.parent
    return libraries, {**os.environ, "PKG_CONFIG_PATH": str(package.parent), "LD_LIBRARY_PATH": str(libraries)}


@pytest.mark.parametrize(("name", "flag"), [("liboclk.so.0", "--dynamic"), ("liboclk.a", "--extern-only")])
def test_exactly_the_declared_functions_are_exported(installed, name, flag):
    lines = output("nm", "--defined-only", flag, installed[0] / name).splitlines()
    exported = {line.split()[2] for line in lines if len(line.split()) == 3}
    headers = "".join(path.read_text() for path in (ROOT / "liboclk/include/oclk").glob("*.h"))
    declarations = [part.split("(")[0] for part in headers.split("\nOCLK_API ")[1:]]
    assert exported == {declaration.split()[-1].lstrip("*") for declaration in declarations}


@pytest.mark.parametrize("compiler", [("cc", "-std=c11", "-xc"), ("c++", "-std=c++11", "-xc++")])
def test_each_header_compiles_alone(installed, compiler):
    flags = output("pkg-config", "--cflags", "oclk", env=installed[1]).split()
    for header in (ROOT / "liboclk/include/oclk").glob("*.h"):
        strict = ("-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only")
        output(*compiler, *strict, *flags, "-", input=f"#include <oclk/{header.name}>\n")


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_manuals_program_runs(installed, tmp_path, linking):
    program = (ROOT / "docs/api.md").read_text().split("```c\n")[1].split("```")[0]
    # Names that the library uses inside must be free for an application.
    (tmp_path / "first.c").write_text(program + "int play, arena_run, file_read;\n")
    static = ["--static"] if linking == "static" else []
    flags = output("pkg-config", "--cflags", "--libs", *static, "oclk", env=installed[1]).split()
    flags = ["-l:liboclk.a" if static and flag == "-loclk" else flag for flag in flags]
    output("cc", "-Wall", "-Werror", "first.c", "-o", "first", *flags, cwd=tmp_path)
    assert output(tmp_path / "first", env=installed[1]) == "2 4 6 8\n"
    assert ("liboclk.so.0" in output("readelf", "-d", tmp_path / "first")) == (linking == "shared")
