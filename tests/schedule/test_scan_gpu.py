"""The scan in one pass, whose groups look back for their carries."""

import numpy as np
import pytest
from devices import run_checked
from programs import BUILD

SCANS = """
op affine(a: f32, b: f32; c: f32, d: f32) neutral (1, 0) { return (a * c, b * c + d); }
kernel sums<T>(x: T[M, N], out y: T[M, N]) { y[m, i] = sum(x[m, k] for k in i + 1); }
kernel before(x: f32[N], out y: i64[N]) { y[i] = argmax(x[k] for k in i); }
kernel backwards(p: f32[N], q: f32[N], out y: f32[N]) { (_, y[i]) = affine((p[k], q[k]) for k in i..N); }
kernel ahead(x: i32[N], out y: i32[N]) { y[i] = sum(x[k] for k in i + 9); }
"""


def one_pass(group, width=1, vectors=1):
    return f"scan:style=gpu,lookback=on,group={group},team={group},width={width},vectors={vectors}"


@pytest.fixture
def last_group_first(monkeypatch):
    """From here on one thread runs the groups backwards, so every tile that a group waits for is late."""

    def start():
        monkeypatch.setenv("LD_PRELOAD", str(BUILD / "tests/runtime/libother_driver.so"))
        monkeypatch.setenv("OCLK_TEST_DRIVER", "last-group-first")
        monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "1")

    return start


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


def test_its_bits_do_not_depend_on_the_order_of_groups(oclk, rng, last_group_first):
    x = (rng.standard_normal((2, 40_003)) * 10.0 ** rng.integers(-3, 3, (2, 40_003))).astype(np.float32)
    words = [f"{oclk.kernel(SCANS)}:sums", *oclk.save(x=x)]
    usual = run_checked(oclk, words, one_pass(8, 4), on_device=True)["y"]
    last_group_first()
    np.testing.assert_array_equal(run_checked(oclk, words, one_pass(8, 4), on_device=True)["y"], usual)


def test_it_is_the_default_for_a_long_line_except_where_two_passes_were_timed(oclk):
    def looks_back(call, target, *options):
        return "looks back" in oclk("explain", "--full", *call.split(), "--target", target, *options).stdout

    assert looks_back("cumsum N=16777216", "amd-gfx1100")
    assert not looks_back("cumsum N=1000", "amd-gfx1100")
    assert not looks_back("cumsum N=16777216", "amd-gfx1100", "--setting", "split=64")
    assert not looks_back(f"{oclk.kernel(SCANS)}:ahead N=16777216", "amd-gfx1100")
    assert not looks_back("cumsum N=16777216", "nvidia-sm90")
    assert looks_back("cumsum N=16777216", "nvidia-sm90", "--setting", "lookback=on")
