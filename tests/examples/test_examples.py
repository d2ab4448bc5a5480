"""The programs of tools/examples, which check their own answers, against answers found here."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from programs import BUILD

EXAMPLES = BUILD / "tools/examples"
BANNER = "%%MatrixMarket matrix coordinate real symmetric\n"
# The vector of ones lies in the span of two eigenvectors, so two iterations solve it.
MATRIX = BANNER + "% a comment\n3 3 5\n1 1 2\n2 1 -1.0\n2 2 2\n3 2 -1e0\n3 3 2\n"


def run(name, *words, status=0):
    done = subprocess.run([EXAMPLES / name, *map(str, words)], capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done.stderr if status else dict(line.split(maxsplit=1) for line in done.stdout.splitlines())


def solve(folder, text, status=0):
    (folder / "a.mtx").write_bytes(text.encode())
    return run("conjugate_gradient", folder / "a.mtx", 50, status=status)


def test_conjugate_gradient(tmp_path):
    clean = solve(tmp_path, MATRIX)
    assert clean["iterations"] == "2" and float(clean["residual"]) < 1e-14
    general = MATRIX.replace("symmetric", "general").replace("3 3 5", "3 3 7")
    typed = "\ufeff" + (general + "1 2 -1\n2 3 -1").upper().replace(" ", " \t").replace("\n", "\r\n\r\n")
    assert solve(tmp_path, typed)["iterations"] == "2"
    assert "not symmetric positive definite" in solve(tmp_path, general + "1 2 5\n2 3 -9\n", status=1)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (BANNER, "", "does not start with"),
        ("real", "pattern", "must be coordinate, real"),
        ("3 3 5", "3 4 5", "must be square"),
        ("3 3 5", "3 3 6", "after 5 of its 6"),
        ("3 3 5", "3 3 4", "a.mtx:8: there are more"),
        ("-1.0", "-1,5", "a.mtx:5: expected a row"),
        ("3 2 -1", "3 0 -1", "a.mtx:7: the column is 0"),
        ("-1.0", "nan", "a.mtx:5: expected"),
    ],
)
def test_a_bad_matrix_gives_its_line(tmp_path, old, new, words):
    assert words in solve(tmp_path, MATRIX.replace(old, new), status=1)


def test_kmeans_finds_separate_clusters_however_the_file_is_stored(tmp_path, rng):
    spread = rng.normal(size=(4, 100, 5))
    x = (spread + 50 * np.eye(4, 5)[:, None]).reshape(400, 5)
    inertia = np.sum((spread - spread.mean(1, keepdims=True)) ** 2)
    for stored in (x.astype("<f4"), np.asfortranarray(x.astype(">f8"))):
        np.save(tmp_path / "x.npy", stored)
        found = run("kmeans", tmp_path / "x.npy", 4)
        assert found["iterations"] == "2" and float(found["inertia"]) == pytest.approx(inertia, rel=1e-5)


@pytest.mark.parametrize(
    ("x", "cut", "words"),
    [
        (np.ones((9, 2), int), 0, "float32 or float64"),
        (np.ones(9), 0, "must be a matrix"),
        (np.ones((9, 2, 2)), 0, "must be a matrix"),
        (np.ones((9, 2)), 1, "cut off"),
        (np.ones((2, 2)), 0, "too few"),
        (np.full((9, 2), np.nan), 0, "not a finite"),
    ],
)
def test_bad_points_are_refused(tmp_path, x, cut, words):
    path = tmp_path / "x.npy"
    np.save(path, x)
    os.truncate(path, path.stat().st_size - cut)
    assert words in run("kmeans", path, 3, status=1)


@pytest.mark.skipif(not (shutil.which("mpirun") and (EXAMPLES / "mpi_gemm").exists()), reason="needs MPI")
def test_four_ranks_start_together_on_one_cold_cache(tmp_path):
    open_mpi = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_pml": "ob1",
    }
    cold = {"OCLK_CACHE_DIR": str(tmp_path / "oclk"), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    done = subprocess.run(
        ["mpirun", "-n", "4", EXAMPLES / "mpi_gemm", "30"],
        env={**os.environ, **open_mpi, **cold},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stdout) == (0, "the product of two 30 x 30 matrices over 4 ranks is right\n"), (
        done.stderr
    )
    assert [path.suffix for path in (tmp_path / "oclk/binaries").iterdir()] in ([".bin"], [".bin", ".bin"])
