"""The scan in one pass, whose groups look back for their carries."""

import numpy as np
import pytest
from devices import run_checked
from programs import BUILD, OCLGRIND_LIBRARY

SCANS = """
op affine(a: f32, b: f32; c: f32, d: f32) neutral (1, 0) { return (a * c, b * c + d); }
kernel sums<T>(x: T[M, N], out y: T[M, N]) { y[m, i] = sum(x[m, k] for k in i + 1); }
kernel before(x: f32[N], out y: i64[N]) { y[i] = argmax(x[k] for k in i); }
kernel backwards(p: f32[N], q: f32[N], out y: f32[N]) { (_, y[i]) = affine((p[k], q[k]) for k in i..N); }
kernel ahead(x: i32[N], out y: i32[N]) { y[i] = sum(x[k] for k in i + 9); }
"""


def one_pass(group, width=1, vectors=1):
    return f"scan:style=gpu,lookback=on,group={group},team={group},width={width},vectors={vectors}"


@pytest.mark.parametrize(
    "call, setting",
    [
        ("sums T=f64 M=2 N=531", one_pass(4, 2, 2)),
        ("sums T=i8 M=1 N=37", one_pass(1)),
        ("sums T=f32 M=2 N=0", one_pass(4)),
        ("before N=200", one_pass(6)),
        ("backwards N=141", one_pass(3, 4)),
    ],
)
def test_it_is_right_and_has_no_races(oclk, call, setting):
    name, *words = call.split()
    words = [f"{oclk.kernel(SCANS)}:{name}", *words]
    assert "N=0" in words or "looks back" in oclk("explain", "--full", *words, "--setting", setting).stdout
    run_checked(oclk, words, setting)


@pytest.mark.parametrize(
    "n, under", [(1103, OCLGRIND_LIBRARY or ""), pytest.param(400_003, "", marks=pytest.mark.long)]
)
def test_its_bits_do_not_depend_on_the_order_of_groups(oclk, rng, monkeypatch, n, under):
    """When one thread runs the groups backwards, every tile that a group waits for is late."""
    x = (rng.standard_normal((2, n)) * 10.0 ** rng.integers(-3, 3, (2, n))).astype(np.float32)
    words = [f"{oclk.kernel(SCANS)}:sums", *oclk.save(x=x)]
    monkeypatch.setenv("LD_PRELOAD", f"{BUILD / 'tests/runtime/libother_driver.so'} {under}")
    for name in ("POCL_MAX_PTHREAD_COUNT", "OCLGRIND_NUM_THREADS", "OCLGRIND_DATA_RACES"):
        monkeypatch.setenv(name, "1")
    results = []
    for driver in ("rusticl", "last-group-first"):
        monkeypatch.setenv("OCLK_TEST_DRIVER", driver)
        results.append(run_checked(oclk, words, one_pass(4, 4), on_device=True)["y"])
    np.testing.assert_array_equal(*results)


def test_it_is_the_default_for_a_long_line_except_where_two_passes_were_timed(oclk):
    def looks_back(call, target, *options):
        return "looks back" in oclk("explain", "--full", *call.split(), "--target", target, *options).stdout

    assert looks_back("cumsum N=16777216", "amd-gfx1100")
    assert not looks_back("cumsum N=1000", "amd-gfx1100")
    assert not looks_back("cumsum N=16777216", "amd-gfx1100", "--setting", "split=64")
    assert not looks_back(f"{oclk.kernel(SCANS)}:ahead N=16777216", "amd-gfx1100")
    assert not looks_back("cumsum N=16777216", "nvidia-sm90")
    assert looks_back("cumsum N=16777216", "nvidia-sm90", "--setting", "lookback=on")
