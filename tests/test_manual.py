"""Every example in README.md and docs/ runs: kernel text, C, Python and command lines.

To keep CI short, sizes and tuning budgets are cut down. Commands that set up, build, test or benchmark the project
itself are only checked to exist.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from programs import BUILD, ROOT, Oclk

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = [
    (name, *block) for name, page in PAGES.items() for block in re.findall(r"^```(\w*)\n(.*?)^```", page, re.S | re.M)
]
CLASSIFY = next(block for _, _, block in BLOCKS if block.startswith("kernel classify"))
OCLK_LINE = re.compile(r"^(\w+=\S+ )*(oclk|\./application)\b")
LIBRARY = BUILD / "liboclk/install"


def is_kernel_text(language, block):
    return language in ("", "oclk") and re.search(r"^(group )?kernel \w+[<(]", block, re.M)


def is_shell(language, block):
    """A synopsis is not."""
    return (language == "sh" or OCLK_LINE.match(block)) and " KERNEL" not in block


def compile_c(folder, name, source):
    (folder / f"{name}.c").write_text(source)
    flags = [f"-I{ROOT}/liboclk/include", f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-loclk", "-lOpenCL"]
    subprocess.run(["cc", "-std=c11", "-Wall", "-Werror", f"{name}.c", "-o", name, *flags], cwd=folder, check=True)
    return folder / name


def test_kernel_text_draws_no_error_or_warning(oclk):
    texts = [block for _, language, block in BLOCKS if is_kernel_text(language, block)]
    assert len(texts) >= 4
    for text in texts:
        done = oclk("check", oclk.kernel(text))
        assert (done.stderr, done.stdout.count(": ok\n")) == ("", len(re.findall(r"^(group )?kernel ", text, re.M)))


def test_the_first_program_is_the_example():
    assert (ROOT / "tools/examples/first.c").read_text().split("\n", 1)[1] in PAGES["api.md"]


def test_c_fragments_run(tmp_path):
    """Each becomes a function, among the variables that the manual takes for granted."""
    fragments = [(name, block) for name, language, block in BLOCKS if language == "c" and "main(" not in block]
    assert len(fragments) >= 8
    source = (ROOT / "tests/manual_scene.h").read_text()
    for number, (_, block) in enumerate(fragments):
        block = block.replace("oclk_error error;", "")
        source += f"static void fragment_{number}(void)\n{{\n{block}}}\n"
    calls = "".join(f'try_fragment("{name}", fragment_{number});\n' for number, (name, _) in enumerate(fragments))
    subprocess.run([compile_c(tmp_path, "fragments", f"{source}int main(void)\n{{\n{calls}}}\n")], check=True)


def test_the_tutorials_program_tunes_and_then_loads_what_it_shipped(tmp_path):
    [source] = [block for name, language, block in BLOCKS if name == "tutorial.md" and language == "c"]
    program = compile_c(tmp_path, "classify", source.replace("budget_seconds = 30", "budget_seconds = 0.01"))
    (tmp_path / "classify.oclk").write_text(CLASSIFY)
    for words in (["tune"], []):
        printed = subprocess.run([program, *words], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        assert "(tuned)" in printed and printed.splitlines()[-1] in PAGES["tutorial.md"].splitlines()


def python_of(page):
    return "".join(block for name, language, block in BLOCKS if name == page and language == "python")


@pytest.mark.parametrize("page", [page for page in PAGES if "import " in python_of(page)])
def test_python_runs(tmp_path, page):
    """A page's blocks are one program, whose own assertions check it."""
    (tmp_path / "page.py").write_text(re.sub(r"budget=\d+", "budget=0.01", python_of(page)))
    (tmp_path / "classify.oclk").write_text(CLASSIFY)
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tools/python"), "OCLK_CACHE_DIR": "cache"}
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=env, check=True)


def shrink(line):
    line = re.sub(r"\b([A-Za-z])=\d{2,}", r"\1=24", re.sub(r" --budget \S+", "", line))
    return line.replace("oclk tune", "oclk tune --budget 0.01")


def commands_of(page):
    blocks = [block for name, language, block in BLOCKS if name == page and is_shell(language, block)]
    return [line for block in blocks for line in block.replace("\\\n", "").splitlines() if shlex.split(line, True)]


def set_the_scene(oclk, lines):
    """The files that the manual takes for granted."""
    batch = (2,) if "bij" in "".join(lines) else ()
    oclk.save(**{name: np.ones((*batch, 24, 24), np.float32) for name in "abcxy"})
    oclk.kernel(
        "kernel mine(a: f32[M, N], b: f32[M, N], out c: f32[M, N]) { c[i, j] = a[i, j] + b[i, j]; }", "mine.oclk"
    )
    oclk.kernel(next(block for _, _, block in BLOCKS if "group kernel transpose" in block), "tiles.oclk")
    oclk.kernel(CLASSIFY, "classify.oclk")
    (oclk.folder / "application").symlink_to(BUILD / "tools/examples/first")


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)])
def test_commands_run(oclk, page):
    lines = commands_of(page)
    set_the_scene(oclk, lines)
    env = {**os.environ, "PATH": f"{Oclk.program.parent}:{os.environ['PATH']}", "OCLK_CACHE_DIR": "cache", "I": "1"}
    for line in lines:
        if OCLK_LINE.match(line):
            done = subprocess.run(
                ["bash", "-c", shrink(line)], cwd=oclk.folder, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{line}\n{done.stderr}"
            continue
        words = [word for word in shlex.split(line, True) if not re.match(r"\w+=", word)]
        for word in [words[0], *[word for word in words if word.endswith(".py")]]:
            built = BUILD / word.removeprefix("build/")
            assert word == "pip" or shutil.which(word) or (ROOT / word).exists() or built.exists(), line


def test_links_lead_somewhere():
    for name, page in PAGES.items():
        folder = ROOT if name == "README.md" else ROOT / "docs"
        prose = re.sub(r"```.*?```|`[^`]*`", "", page, flags=re.S)
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = folder / (file or name)
            assert target.exists(), f"{name}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                    f"{name}: {anchor}"
                )
