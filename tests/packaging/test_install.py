"""oclk as others get it: installed, from an archive, and as a subproject. All are used from outside the checkout."""

import os
import platform
import re
import shutil
import subprocess

import pytest
from programs import BUILD, ROOT

HEADERS = sorted((ROOT / "liboclk/include/oclk").glob("*.h"))
FIRST = (ROOT / "tools/examples/first.c").read_text()
DOUBLED = "2 4 6 8\n"
RECORD = ROOT / f"liboclk/install/abi-{platform.machine()}.xml"


def output(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Installed:
    """A build, installed and then moved, with an environment that finds it."""

    def __init__(self, build, folder):
        output("meson", "install", "-C", build, "--no-rebuild", "--destdir", folder)
        [package] = folder.rglob("oclk.pc")
        package.write_text(package.read_text().replace("prefix=", f"prefix={folder}", 1))
        [self.command] = folder.rglob("bin/oclk")
        self.prefix, self.libraries = self.command.parents[1], package.parents[1]
        self.env = {**os.environ, "PKG_CONFIG_PATH": str(package.parent), "LD_LIBRARY_PATH": str(self.libraries)}

    def flags(self, *words):
        return output("pkg-config", *words, "oclk", env=self.env).split()

    def run_first(self, folder, flags):
        # Names that the library uses inside must be free for an application.
        (folder / "first.c").write_text(FIRST + "int play, arena_run, file_read;\n")
        output("cc", "-Wall", "-Werror", "first.c", "-o", "first", *flags, cwd=folder)
        assert output(folder / "first", env=self.env) == DOUBLED


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed(BUILD, tmp_path_factory.mktemp("installed"))


def needs_shared_library(program):
    return "[liboclk.so.1]" in output("readelf", "-d", program)


@pytest.mark.parametrize(("name", "flag"), [("liboclk.so.1", "--dynamic"), ("liboclk.a", "--extern-only")])
def test_exactly_the_declared_functions_are_exported(installed, name, flag):
    lines = output("nm", "--defined-only", flag, installed.libraries / name).splitlines()
    exported = {line.split()[2] for line in lines if len(line.split()) == 3}
    assert exported == {
        name for path in HEADERS for name in re.findall(r"\nOCLK_API [^(]*\b(oclk_\w+)\(", path.read_text())
    }


@pytest.mark.parametrize("compiler", [("cc", "-std=c11", "-xc"), ("c++", "-std=c++11", "-xc++")])
def test_each_header_compiles_alone(installed, compiler):
    flags = ("-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-fsyntax-only", *installed.flags("--cflags"))
    for header in HEADERS:
        output(*compiler, *flags, "-", input=f"#include <oclk/{header.name}>\n")


@pytest.mark.parametrize("static", [(), ("--static",)])
def test_pkg_config_builds_the_first_program(installed, tmp_path, static):
    flags = installed.flags("--cflags", "--libs", *static)
    installed.run_first(tmp_path, ["-l:liboclk.a" if static and flag == "-loclk" else flag for flag in flags])
    assert needs_shared_library(tmp_path / "first") != bool(static)


def test_cmake_builds_it_as_cxx(installed, tmp_path):
    (tmp_path / "first.cpp").write_text(FIRST)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.13)
        project(first CXX)
        find_package(oclk 99 QUIET)
        if(oclk_FOUND)
          message(FATAL_ERROR "a version that is too old was accepted")
        endif()
        find_package(oclk 1.0 REQUIRED)
        foreach(target oclk static)
          add_executable(${target} first.cpp)
          target_link_libraries(${target} oclk::${target})
        endforeach()
    """)
    output("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={installed.prefix}")
    output("ninja", "-C", tmp_path / "build")
    for name in ("oclk", "static"):
        assert output(tmp_path / "build" / name) == DOUBLED
        assert needs_shared_library(tmp_path / "build" / name) == (name == "oclk")


def test_the_versions_agree(installed):
    [version] = installed.flags("--modversion")
    assert output(installed.command, "--version") == f"oclk {version}\n"
    source = "#include <oclk/oclk.h>\nOCLK_VERSION_MAJOR OCLK_VERSION_MINOR OCLK_VERSION_PATCH"
    assert output("cc", "-E", "-P", *installed.flags("--cflags"), "-", input=source).split()[-3:] == version.split(".")


def test_the_man_page_has_every_command_and_option(installed):
    page = (installed.prefix / "share/man/man1/oclk.1").read_text().replace("\\-", "-")
    commands = re.findall(r"^  (\w+)  +[A-Z]", output(installed.command, "--help"), re.M)
    helps = [output(installed.command, command, "--help") for command in commands]
    assert all(
        f"\n  oclk {command}" in text.split("examples:")[1] for command, text in zip(commands, helps, strict=True)
    )
    described = set(re.findall(r"^\.TP\n\.B[IR]? (--\w+|[a-z]+)\b", page, re.M))
    assert described == {*commands, *re.findall(r"^  (--\w+)", "".join(helps), re.M)}
    assert (installed.prefix / "share/doc/oclk/docs/language.md").exists()


needs_record = pytest.mark.skipif(not (RECORD.exists() and shutil.which("abidiff")), reason="no record, or no abigail")


@needs_record
def test_the_binary_interface_is_the_recorded_one():
    subprocess.run([ROOT / "tools/abi", "check"], check=True, env={**os.environ, "OCLK_BUILD_DIR": str(BUILD)})


def test_the_flags_keep_their_values(installed):
    """No function has their type, so the record does not hold them."""
    source = """#include <oclk/oclk.h>
        _Static_assert(OCLK_NO_BINARY_CACHE == 1 && OCLK_NO_SETTING_CACHE == 2, "");
        _Static_assert(OCLK_NO_ENVIRONMENT == 4 && OCLK_VALIDATE == 8, "");"""
    output("cc", "-xc", "-fsyntax-only", *installed.flags("--cflags"), "-", input=source)


# Each edits the record into what an earlier release might have been.
NO_FUNCTION = (r"<elf-symbol name='oclk_dot'.*?>|<function-decl name='oclk_dot'.*?</function-decl>", "")
NO_ENUMERATOR = (r"<enumerator name='OCLK_ARGMAX'.*?>", "")
NO_OPTION = (r"('oclk_plan_options' size-in-bits=)'128'(.*?</data-member>).*?</data-member>", r"\1'64'\2")


@needs_record
@pytest.mark.parametrize(
    ("edits", "status"),
    [
        ([NO_FUNCTION, NO_ENUMERATOR, NO_OPTION], 0),
        ([(r"'oclk_dot'", "'oclk_inner'")], 1),
        ([NO_ENUMERATOR, (r"('OCLK_SUM' value=)'1'", r"\1'9'")], 1),
        ([NO_OPTION, (r"('oclk_plan_options' size.*?layout-offset-in-bits=)'0'", r"\1'8'")], 1),
        ([(r"('oclk_error' size-in-bits=)'\d+'", r"\1'512'")], 1),
        ([(r"(<function-decl name='oclk_dot'.*?>)\s*<parameter.*?>", r"\1")], 1),
    ],
    ids=["additions", "removal", "renumbering", "moved-option", "resized-error", "parameter"],
)
def test_the_comparison_passes_only_additions(tmp_path, edits, status):
    earlier = RECORD.read_text()
    for pattern, replacement in edits:
        earlier, count = re.subn(pattern, replacement, earlier, flags=re.S)
        assert count
    (tmp_path / "earlier.xml").write_text(earlier)
    done = subprocess.run(
        ["python3", ROOT / "tools/abi_compare.py", tmp_path / "earlier.xml", RECORD], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, "changes summary" in done.stdout and bool(status)) == (
        status,
        "",
        bool(status),
    ), done.stdout


CHEAP = ("-Dbuildtype=plain",)


@pytest.mark.long
def test_an_archive_builds_and_installs(tmp_path):
    output("git", "clone", "-q", ROOT, tmp_path / "clone")
    output("meson", "setup", "build", cwd=tmp_path / "clone")
    output("meson", "dist", "--no-tests", "--formats", "gztar", cwd=tmp_path / "clone/build")
    [archive] = (tmp_path / "clone/build/meson-dist").glob("*.tar.gz")
    shutil.unpack_archive(archive, tmp_path)
    shutil.rmtree(tmp_path / "clone")
    [source] = tmp_path.glob("oclk-*")
    output("meson", "setup", "build", "-Dtests=false", *CHEAP, cwd=source)
    output("ninja", "-C", source / "build")
    installed = Installed(source / "build", tmp_path / "installed")
    shutil.rmtree(source)
    installed.run_first(tmp_path, installed.flags("--cflags", "--libs"))
    assert "check passed" in output(installed.command, "run", "gemm", "M=5", "N=6", "K=7", "--check", cwd=tmp_path)


@pytest.mark.long
def test_a_git_wrap_builds_the_first_program(tmp_path):
    wrap, build_file = re.findall(r"```(?:ini|meson)\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S)
    revision = output("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    wrap = re.sub("revision = .*", f"revision = {revision}", re.sub("url = .*", f"url = {ROOT.as_uri()}", wrap))
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects/oclk.wrap").write_text(wrap)
    (tmp_path / "meson.build").write_text(build_file)
    (tmp_path / "first.c").write_text(FIRST)
    output("meson", "setup", "build", "--force-fallback-for=oclk", *CHEAP, cwd=tmp_path)
    assert "oclk/tests" not in output("ninja", "-C", tmp_path / "build")
    assert output(tmp_path / "build/first") == DOUBLED
