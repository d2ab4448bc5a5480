"""Contractions in GPU style: under Oclgrind, against NumPy on the device, and their settings."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from contractions import CONVOLUTION, words_of
from devices import GPUS, LAYOUTS, OCLGRIND, run_checked
from programs import BUILD, ROOT
from work import COUNTER, count_in

LARGE = ["M=4096", "N=4096", "K=4096"]


def explain(oclk, call, *options, status=0):
    done = oclk("explain", "--full", *words_of(oclk, call), *options, status=status)
    return done.stderr if status else done.stdout


def check_for_races(oclk, call, setting):
    run_checked(oclk, words_of(oclk, call), f"contract:*,style=gpu,{setting}".rstrip(","))


@pytest.mark.parametrize(
    "layout, orders, buffers", list(zip(LAYOUTS, ["CC", "CF", "FC", "FF", "CF"], [1, 2, 1, 2, 2], strict=True))
)
def test_every_layout_with_edges_on_every_axis(oclk, layout, orders, buffers):
    call = f"gemm M=20 N=68 K=20 a.order={orders[0]} b.order={orders[1]}"
    check_for_races(oclk, call, f"tile=16x64x8,reg=4x8,turn=on,unroll=4,layout={layout},buffers={buffers}")


@pytest.mark.parametrize(
    "call, setting",
    [
        ("gemm M=13 N=31 K=7", "tile=8x16x4,reg=2x4,buffers=2"),
        ("gemm M=9 N=10 K=0", "tile=8x8x4,reg=2x2,buffers=2"),
        ("gemm M=14 N=22 K=23", "tile=9x20x7,reg=3x5,unroll=3,layout=padded-blocks"),
        ("gemm M=12 N=16 K=40", "tile=8x16x32,reg=4x4,layout.a=swizzled-blocks,layout.b=padded-rows,chunk.b=4"),
        ("gemm M=8 N=8 K=70", "tile=8x8x40,reg=8x8,buffers=2"),
        ("gemm M=3 N=4 K=300", "tile=4x4x32,reg=4x4,slices=8,unroll=2,split=2"),
        ("gemm M=5 N=9 K=272", "tile=4x8x16,reg=2x4,buffers=2,split=3"),
        ("gemm M=5 N=9 K=264", "tile=4x8x16,reg=2x4,buffers=2"),
        ("einsum:akl,lbk->ab a=3 b=5 k=12 l=24", "tile=4x8x32,reg=2x4,split=2"),
        ("gemm M=1 N=9 K=12", ""),
        ("gemm M=9 N=6 K=12 T=c64", "tile=8x8x8,reg=2x2"),
        ("gemm M=10 N=6 K=10 T=f64", "tile=8x8x8,reg=2x2"),
        ("syrk N=20 K=8", "tile=8x8x4,reg=2x2"),
        ("causal N=20 E=4", "tile=8x4x4,reg=2x4,buffers=2"),
        ("upper N=20 E=4", "tile=8x4x8,reg=2x4"),
        ("factors N=19", "tile=8x8x4,reg=2x4"),
        ("window N=23 E=5", "tile=8x4x4,reg=2x4,buffers=2"),
        ("cosines B=5 N=19", "tile=4x8x8,reg=2x4"),
        ("batched B=3 M=5 N=8 K=6", ""),
        ("masked Z=5 Y=6 X=9 K=7", "planes=4,tile=4x8x4,reg=2x4,turn=on"),
        ("min_plus M=5 N=16 K=19", "tile=4x16x16,reg=2x4,unroll=4"),
        ("nearest M=5 N=6 K=11", "tile=4x4x8,reg=2x2,slices=2"),
        ("ordered M=5 N=6 K=11", "tile=4x4x8,reg=2x2,buffers=2"),
        ("scaled M=6 N=8 K=48", "tile=4x8x32,reg=2x4"),
        (CONVOLUTION, "tile=4x16x8,reg=2x4,buffers=2"),
        ("conv2d B=2 C=16 H=5 W=6 F=5 R=3 S=3 P=5 Q=6 stride=1 pad=1 dilation=1", "tile=4x16x8,reg=2x4,split=4"),
        ("einsum:abcd,dbe->ace a=3 b=9 c=2 d=10 e=8", "tile=4x8x8,reg=2x4,split=2"),
        ("einsum:abk,kcd->acbd a=3 b=2 c=3 d=5 k=6", "tile=4x8x4,reg=2x4"),
    ],
)
def test_shapes_types_and_operators(oclk, call, setting):
    check_for_races(oclk, call, setting)


@pytest.mark.parametrize(
    "call, setting",
    [
        *(("product T=f16 M=20 N=20 K=40", f"matrix=rows,layout={layout}") for layout in LAYOUTS),
        *(("product T=bf16 M=20 N=9 K=33", f"matrix=pointer,buffers=2,layout={layout}") for layout in LAYOUTS[:4]),
        ("product T=i8 S=i32 M=17 N=16 K=48 b.order=F", "matrix=rows,layout=swizzled-blocks"),
        ("product T=i8 S=i64 M=17 N=16 K=48", "matrix=pointer,layout=padded-blocks"),
        ("product T=f16 M=24 N=24 K=40 a.order=F", "matrix=rows,layout=swizzled-blocks"),
        ("product T=f16 M=3 N=4 K=2100", "matrix=rows,split=1"),
        ("shifted M=5 N=6 K=7", "matrix=rows"),
    ],
)
def test_the_twin_of_the_matrix_instruction(oclk, call, setting):
    check_for_races(oclk, call, f"tile=32x16x32,reg=2x4,{setting}")


# One of each shape of lanes in the table but NVIDIA's for narrow types, which the test above has.
SHAPES = "ampere:f64 hopper:f64 rdna3:f16 rdna4:bf16 cdna2:i8 cdna3:i8 cdna3:f32 cdna3:f64 xe:f16 xe:i8 xe2:f16 xe2:i8"


@pytest.mark.parametrize("shape", SHAPES.split())
def test_the_twin_of_each_unit_under_every_layout(oclk, shape):
    """A program has two stages, so three make the five layouts. The last is read by pointer."""
    unit, element = shape.split(":")
    total = {"i8": "i32", "f64": "f64"}.get(element, "f32")
    for order, reader, a, b in (("C", "rows", 4, 1), ("F", "rows", 0, 4), ("C", "pointer", 2, 3)):
        call = f"product T={element} S={total} M=17 N=20 K=36 a.order={order} b.order={order}"
        tile = "16x16x16" if element == "f64" else "16x16x32"
        layouts = f"layout.a={LAYOUTS[a]},layout.b={LAYOUTS[b]}"
        check_for_races(oclk, call, f"unit={unit},matrix={reader},tile={tile},{layouts}")


@pytest.mark.parametrize(
    "call, setting",
    [
        ("gemm M=12 N=16 K=40", "tile=8x8x4,reg=2x4,buffers=3"),
        ("gemm M=12 N=16 K=6", "tile=8x8x4,reg=2x4,buffers=5,async=on,turn=on"),
        ("gemm M=37 N=19 K=9 a.order=F", "tile=4x8x4,reg=2x4,buffers=2,async=on,raster=4"),
        ("batched B=2 M=19 N=17 K=6", "tile=4x8x4,reg=2x4,raster=3"),
        ("causal N=20 E=4", "tile=8x4x4,reg=2x4,buffers=4,async=on"),
        (CONVOLUTION, "tile=4x16x8,reg=2x4,buffers=3,async=on"),
        ("product T=f16 M=3 N=8 K=1100", "matrix=rows,tile=16x8x32,reg=2x2,split=1,buffers=3,async=on"),
    ],
)
def test_pipelines_and_the_order_of_groups(oclk, call, setting):
    check_for_races(oclk, call, setting)


def test_groups_go_down_a_band_of_rows_before_they_move_across(oclk):
    def order(target, *options):
        return re.findall(r"raster=(\d+)", explain(oclk, "gemm " + " ".join(LARGE), "--target", target, *options))

    assert order("amd-gfx1100") == ["8"] and not order("nvidia-sm90")


def test_a_triangle_is_tested_only_at_its_edge(oclk):
    """Of the 256 K tiles of the square it has 136, and 16 of those cross the diagonal."""

    def work(call):
        words = [*words_of(oclk, call), "--setting", "contract:style=gpu,tile=8x8x8,reg=4x4"]
        return count_in(oclk("run", *words, prefix=COUNTER).stdout)

    assert work("causal N=128 E=8") < 0.62 * work("product T=f32 S=f32 M=128 K=128 N=8")


def test_a_convolutions_fills_have_32_bit_indices_while_its_scalars_allow(oclk):
    def wide_values(call):
        return re.findall(r"const long .*", oclk("emit", *call.split(), "--target", "nvidia-sm90").stdout)

    assert not wide_values("conv2d B=32 C=128 H=56 W=56 F=128 R=3 S=3 P=56 Q=56 stride=1 pad=1 dilation=1")
    wrapping = CONVOLUTION.replace("stride=2", f"stride={2**30}").replace("P=4", "P=6")
    assert wide_values(wrapping)
    check_for_races(oclk, wrapping, "tile=4x16x8,reg=2x4")


def test_a_gpus_default_against_numpy(oclk, rng):
    a, b = (rng.integers(-9, 9, shape).astype(np.float32) for shape in [(132, 44), (44, 260)])
    setting = "style=gpu,tile=128x128x8,reg=8x8,width=4,buffers=2,turn=on,unroll=2"
    oclk("run", *words_of(oclk, "product"), *oclk.save(a=a, b=b), "--setting", setting, "--out", "results")
    np.testing.assert_array_equal(oclk.load("results")["c"], a @ b)


def test_a_long_sum_keeps_its_bits(oclk):
    a, b = np.ones(2, np.float32), np.ones(2, np.float32)
    setting = "contract:style=gpu,tile=2x2x64,reg=2x2"
    oclk("run", *words_of(oclk, "constant"), *oclk.save(a=a, b=b, k=2**25), "--setting", setting, "--out", "results")
    assert (oclk.load("results")["c"] == 2**25).all()


def test_a_complete_setting_gives_the_same_program(oclk):
    call, overrides = ["gemm", "M=12", "N=16", "K=16"], "style=gpu,chunk=8,turn=on,layout.b=padded-blocks"
    complete = re.search(
        r"^setting (\S+)", oclk("explain", "--full", *call, "--setting", overrides).stdout, re.MULTILINE
    )[1]
    assert oclk("emit", *call, "--setting", complete).stdout == oclk("emit", *call, "--setting", overrides).stdout


@pytest.mark.parametrize("target", GPUS)
def test_defaults_fit_each_gpu(oclk, target):
    calls = ["gemm M=4096 N=4096 K=4096", "gemm M=4 N=4096 K=4096", "gemm M=8192 N=3 K=999", "gemm M=4 N=4 K=9000000"]
    calls += ["gemm M=512 N=512 K=512 T=c64", "masked Z=1020 Y=64 X=64 K=512", "batched B=10000 M=16 N=16 K=16"]
    for call in calls:
        said = explain(oclk, call, "--target", target)
        assert "family contract, style gpu" in said
        assert int(re.search(r"launch contract_0: groups of (\d+)", said)[1]) >= 64
        assert ("3-D register tile" in said) == call.startswith("masked")
        assert "the fold is split" in said or "K=9000000" not in call
    assert "too thin to fill the device" in explain(oclk, "gemm M=4096 N=3 K=999", "--target", target)


def test_the_model_picks_a_layout_without_conflicts(oclk):
    call = "gemm " + " ".join(LARGE)
    strided = explain(oclk, call, "--target", "nvidia-sm90", "--setting", "layout=strided")
    assert "a_stage: fills of 4 bytes, 2-way conflicts" in strided
    chosen = explain(oclk, call, "--target", "nvidia-sm90")
    assert "conflicts" not in chosen and "a_stage: 8 x 128 f32, padded-rows" in chosen
    assert "global a: loads of 16 bytes, 16 sectors for each warp (16 at best)" in chosen
    odd = explain(oclk, "gemm M=4096 N=4097 K=4096", "--target", "nvidia-sm90")
    assert "global b: loads of 4 bytes, 5 sectors for each warp (4 at best)" in odd


@pytest.mark.parametrize(
    "call, setting, words",
    [
        ("gemm", "tile=256x256x8,reg=4x4", "groups of 4096 work-items, and the device allows 1024"),
        ("gemm", "tile=128x128x64,layout=strided", "65536 bytes of local memory, and the device has 49152"),
        ("gemm", "tile=512x256x4,reg=16x16", "524288 bytes of private memory for each group, and the target allows 26"),
        ("gemm", "chunk.a=12", "chunk=12 is not a power of two"),
        ("gemm", "contract:*,matrix=rows", "precision is never lowered"),
        ("product T=f16", "matrix=pointer,layout=swizzled-blocks", "pointer and stride cannot take swizzled-blocks"),
    ],
)
def test_a_setting_that_cannot_run_is_refused(oclk, call, setting, words):
    assert words in explain(oclk, call, "--target", "nvidia-sm90", "--setting", setting, status=1)


def test_the_instruction_needs_a_narrow_type_and_a_device_that_has_it(oclk):
    def has_it(call, *options):
        return "mma.sync" in oclk("emit", *words_of(oclk, call), *options).stdout

    assert has_it("product T=f16", "--target", "nvidia-sm90")
    assert not has_it("product T=f16", "--target", "nvidia-sm90", "--setting", "matrix=off")
    assert not has_it("product T=f16 M=2", "--target", "nvidia-sm90")
    assert not has_it("product T=f32", "--target", "nvidia-sm90", "--setting", "matrix=rows")
    assert not has_it("product T=f16", "--target", "amd-gfx1030", "--setting", "matrix=rows")
    assert not has_it("product T=f16", "--target", "nvidia-sm90", "--setting", "unit=rdna4")


@pytest.mark.parametrize(
    "target, types, call",
    [
        ("amd-gfx1100", "T=bf16", "wmma_f32_16x16x16_bf16_w32("),
        ("amd-gfx1201", "T=i8 S=i32", "wmma_i32_16x16x16_iu8_w32_gfx12("),
        ("amd-gfx942", "T=f64 S=f64", "mfma_f64_16x16x4f64("),
        ("intel-xe", "T=f16", "intel_reqd_sub_group_size(8)"),
        ("intel-xe2", "T=f16", "intel_reqd_sub_group_size(16)"),
    ],
)
def test_each_target_has_its_own_instruction_by_default(oclk, target, types, call):
    assert call in oclk("emit", *words_of(oclk, f"product {types}"), "--target", target).stdout


def test_what_was_never_timed_on_nvidia_is_left_to_the_tuner(oclk):
    call = [*words_of(oclk, "product T=f64 S=f64"), *LARGE, "--target", "nvidia-sm90"]
    assert not re.search("matrix=|async=|raster=", oclk("explain", *call).stdout)
    source = oclk("emit", *call, "--setting", "matrix=rows,async=on,buffers=3").stdout
    assert all(word in source for word in ("m16n8k4.row.col.f64", "cp.async.cg", "cp.async.wait_group 1"))


def test_the_self_check_of_the_instruction():
    done = subprocess.run([*OCLGRIND, BUILD / "tests/schedule/test_matrix_check"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_drawing_marks_a_conflict(oclk):
    options = ["--target", "nvidia-sm90", "--setting", "matrix=rows,layout=strided,tile=128x128x64,buffers=1"]
    said = explain(oclk, "product T=f16 b.order=F", *options, "--svg", "new/stages.svg")
    assert said.count("reads of 16 bytes, 8-way conflicts") == 2
    drawing = ElementTree.parse(oclk.folder / "new" / "stages.svg")
    assert [each.text for each in drawing.iter() if each.get("class") == "count bad"] == ["8"] * 8
    assert "nothing to draw" in explain(oclk, "axpy", "--svg", "none.svg", status=1)
    assert not (oclk.folder / "none.svg").exists()


def test_the_drawing_keeps_a_name_as_text(oclk):
    oclk("explain", "--full", "einsum:ij,jk->ik", "--target", "mobile", "--svg", "stages.svg")
    assert "->" not in (oclk.folder / "stages.svg").read_text()
    assert any(each.text for each in ElementTree.parse(oclk.folder / "stages.svg").iter())


def test_offline_machine_code():
    done = subprocess.run(
        [sys.executable, ROOT / "tools" / "offline.py", "--quick"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and "programs pass" in done.stdout, done.stdout + done.stderr
