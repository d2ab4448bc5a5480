"""The code for real matrix units, on a driver that imitates them with matrix_units.cl, over Oclgrind."""

from dataclasses import replace
from pathlib import Path

import pytest
from machine_code import AMD_MATRIX, NVIDIA, compile_launches, count, main_loop
from programs import BUILD, OCLGRIND_LIBRARY
from tester import Worker

PRODUCT = "kernel p<T, S>(a: T[M, K], b: T[K, N], out c: S[M, N]) { c[i, j] = sum(a[i, k] * b[k, j] for k in K); }"
# The driver, the name of its device, and the target that those should select.
UNITS = {
    "AMPERE": ("ampere", "A100", "nvidia-sm90"),
    "HOPPER": ("hopper", "H100", "nvidia-sm90"),
    "RDNA3": ("amd", "gfx1101", "amd-gfx1100"),
    "RDNA4": ("amd", "gfx1200", "amd-gfx1201"),
    "CDNA2": ("amd", "gfx90a:sramecc+:xnack-", "amd-gfx942"),
    "CDNA3": ("amd", "gfx942:sramecc+:xnack-", "amd-gfx942"),
    "XE": ("xe", "Arc A770", "intel-xe"),
    "XE2": ("xe2", "Arc B580", "intel-xe2"),
}
ROWS = {"AMPERE": "f16 bf16 i8 f64", "HOPPER": "f64", "CDNA2": "i8 f32", "CDNA3": "f16 bf16 i8 f32 f64"}
QUICK = {("RDNA3", "f16")}

pytestmark = pytest.mark.skipif(not OCLGRIND_LIBRARY, reason="there is no Oclgrind")


@pytest.fixture
def imitate(monkeypatch, tmp_path):
    def choose(unit, lanes=None, flushes=False, waits_too_little=False):
        defined = dict(UNIT=lanes or unit, FLUSHES=int(flushes), WAITS_TOO_LITTLE=int(waits_too_little))
        text = "".join(f"#define {name} {value}\n" for name, value in defined.items())
        (tmp_path / "prefix.cl").write_text(text + Path(__file__).with_name("matrix_units.cl").read_text())
        for name, value in dict(
            LD_PRELOAD=f"{BUILD / 'tests/runtime/libother_driver.so'} {OCLGRIND_LIBRARY}",
            OCLK_TEST_DRIVER=UNITS[unit][0],
            OCLK_TEST_DEVICE_NAME=UNITS[unit][1],
            OCLK_TEST_PREFIX=str(tmp_path / "prefix.cl"),
            OCLGRIND_DATA_RACES="1",
            OCLGRIND_LOCAL_MEM_SIZE="65536",
        ).items():
            monkeypatch.setenv(name, value)

    return choose


def product(oclk, element, sizes="M=19 N=24 K=72"):
    total = {"i8": "i32", "f64": "f64"}.get(element, "f32")
    return [oclk.kernel(PRODUCT), f"T={element}", f"S={total}", *sizes.split()]


def check(oclk, words, setting):
    done = oclk("run", *words, "--setting", setting, "--check")
    assert "check passed" in done.stdout + done.stderr and "Kernel:" not in done.stderr, done.stderr[:3000]
    assert "refused" not in done.stderr
    return done.stderr


@pytest.mark.parametrize("unit", UNITS)
def test_a_device_gets_the_target_of_its_unit(oclk, imitate, unit):
    imitate(unit)
    assert UNITS[unit][2] in oclk("devices").stdout.split()


@pytest.mark.parametrize(
    "unit, element",
    [
        pytest.param(unit, element, marks=[] if (unit, element) in QUICK else pytest.mark.long)
        for unit in UNITS
        for element in ROWS.get(unit, "f16 bf16 i8").split()
    ],
)
def test_each_instruction_passes_its_check_and_gives_right_products(oclk, imitate, unit, element):
    imitate(unit)
    setting = "contract:*,matrix=rows,tile=16x16x16,buffers=3,async=on"
    assert check(oclk, product(oclk, element), setting).count("imitated a matrix instruction") == 2  # with its check


@pytest.mark.parametrize(
    "fault", [dict(flushes=True), pytest.param(dict(lanes="RDNA3"), marks=pytest.mark.long), dict(lanes="not C")]
)
def test_an_instruction_that_is_wrong_or_refused_is_left_out(oclk, imitate, fault):
    imitate("RDNA4", **fault)
    said = oclk("explain", "--full", *product(oclk, "f16", "M=64 N=64 K=64")).stdout
    assert "no WMMA for f16: the driver refused it, or it failed its self-check" in said and "matrix=" not in said


def test_copies_are_awaited_just_in_time(oclk, imitate):
    words, setting = product(oclk, "f32", "M=9 N=12 K=44"), "contract:*,tile=8x8x4,reg=2x4,turn=off,async=on,buffers="
    imitate("HOPPER")
    assert "copy_async_16(" in oclk("emit", *words, "--setting", setting + "3").stdout
    for buffers in "234":
        check(oclk, words, setting + buffers)
    imitate("HOPPER", waits_too_little=True)
    oclk("run", *words, "--setting", setting + "3", "--check", status=1)


# Of a 17x24 matrix: the offset and the strides.
VIEWS = {
    "misaligned": (1, [24, 1]),
    "odd rows": (0, [25, 1]),
    "half aligned": (4, [28, 1]),
    "columns": (8, [1, 24]),
    "backwards": (900, [-48, -2]),
    "overlapping": (0, [1, 1]),
}


@pytest.mark.parametrize(
    "unit, element, view",
    [
        pytest.param(unit, element, view, marks=[] if (element, view) == ("f64", "misaligned") else pytest.mark.long)
        for unit, element in (("HOPPER", "f16"), ("HOPPER", "f64"), ("RDNA4", "i8"), ("XE", "bf16"))
        for view in VIEWS
    ],
)
def test_odd_views_give_right_products(imitate, unit, element, view):
    imitate(unit)
    offset, strides = VIEWS[view]
    total = {"i8": "i32", "f64": "f64"}.get(element, "f32")
    factor = dict(type=element, data="small", offset=offset, extents=[17, 24], strides=strides)
    result = dict(name="c", type=total, data="small", offset=3, extents=[17, 17], strides=[19, 1], buffer=2)
    arguments = [factor | dict(name="a", buffer=0), factor | dict(name="b", buffer=1), result]
    case = {
        "source": f"kernel p(a: {element}[M, K], b: {element}[N, K], out c: {total}[M, N]) "
        "{ c[i, j] = sum(a[i, k] * b[j, k] for k in K); }",
        "setting": "contract:*,matrix=rows,tile=16x16x16,buffers=3,async=on",
        "planning": "own",
        "calls": [dict(seed=1, buffers=[1000] * 3, arguments=arguments)],
    }
    with Worker() as worker:
        worker.complaints = str  # which leaves all that the driver said in the log
        outcome = worker.run(case | dict(may_collide=False, walk=0, walk_seed=0, witnesses=[], growths=[]))
        worker.log.seek(0)
        said = worker.log.read()
    assert said.count("imitated a matrix instruction") == 2 and "refused" not in said and "Kernel:" not in said, said
    assert not outcome.kind and outcome.counts["values compared"] >= 17 * 17, outcome


@pytest.mark.long
@pytest.mark.parametrize("unit, element", [("AMPERE", "f64"), ("CDNA2", "i8")])
def test_instructions_that_no_named_target_has_compile(oclk, imitate, monkeypatch, tmp_path, unit, element):
    imitate(unit)
    source = oclk(
        "emit", *product(oclk, element, "M=4096 N=4096 K=4096"), "--setting", "matrix=rows,tile=64x64x16"
    ).stdout
    monkeypatch.delenv("LD_PRELOAD")
    target = NVIDIA if unit == "AMPERE" else replace(AMD_MATRIX[2], flags=AMD_MATRIX[2].flags.replace("942", "90a"))
    (launch,) = compile_launches(target, source, tmp_path)
    assert not launch.usage.spills and count(target.matrix, main_loop(target, launch.blocks, target.matrix))
