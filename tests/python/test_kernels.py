"""Calling kernels from Python, on each kind of array, against NumPy."""

import gc
import itertools
import tracemalloc

import ml_dtypes
import numpy as np
import oclk
import pyopencl as cl
import pyopencl.array as cla
import pytest
from numpy import float32 as f32
from numpy.testing import assert_array_equal

SOURCE = """
kernel scale<T>(alpha: T, x: T[M, N], out y: T[M, N]) { y[i, j] = alpha * x[i, j]; }
kernel split(out low: f32[N], x: f32[N], out high: f32[N], inout calls: i32[]) {
    low[i] = min(x[i], 0); high[i] = max(x[i], 0); calls[] += 1;
}
kernel count<C>(key: u8[N], out count: C[BINS]) { count[key[i]] += 1 for i in N; }
kernel smooth(x: f32[2 * N + K - 1], w: f32[K], extra: i32, out y: f32[N + extra]) {
    y[i] = sum(x[2 * i + k] * w[k] for k in K);
}"""


@pytest.fixture(scope="module")
def context():
    return oclk.Context(cache=False)


@pytest.fixture(scope="module")
def kernels(context):
    return {name: oclk.Kernel(SOURCE, name, context=context) for name in ("scale", "split", "count", "smooth")}


@pytest.fixture(params=[True, False], ids=["in place", "copied"])
def either_way(request, context, monkeypatch):
    """Host arrays as a CPU takes them, and as a GPU does."""
    monkeypatch.setattr(context, "_shares_host_memory", request.param)


def counting(*shape, dtype=f32):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


def test_a_kernel_tells_its_parameters(kernels):
    assert kernels["scale"].name == "scale"
    assert kernels["scale"].parameters == (("alpha", "T", "in", None), ("x", "T", "in", 2), ("y", "T", "out", 2))


def test_arguments_go_by_position_or_by_name(kernels, either_way):
    x, calls, mine = counting(6) - 2, np.zeros((), np.int32), np.ones(6, f32)
    for low, high in (kernels["split"](x, calls), kernels["split"](calls=calls, x=x), kernels["split"](x, calls=calls)):
        assert_array_equal([low, high], [np.minimum(x, 0), np.maximum(x, 0)])
    assert kernels["split"](x, calls, high=mine)[1] is mine and kernels["split"](mine, x, calls=calls)[0] is mine
    assert_array_equal(mine, np.minimum(x, 0))
    assert calls == 5


def test_sizes_are_solved_for_or_given_by_name(kernels):
    assert_array_equal(kernels["count"](np.uint8([2, 0, 2]), BINS=4, C=np.int32), np.int32([1, 0, 2, 0]), strict=True)
    x, w = counting(12), f32([1, 2, 3])
    assert_array_equal(kernels["smooth"](x, w, 0), np.correlate(x, w)[::2])
    assert kernels["smooth"](x, w, -1).shape == (4,)


def unaligned(x):
    moved = np.ndarray(x.shape, x.dtype, np.zeros(x.nbytes + 1, np.uint8), 1)
    moved[...] = x
    return moved


def as_field(x):
    records = np.zeros(x.shape, [("value", x.dtype), ("flag", "u1")])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "transposed": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "spaced": lambda x: np.repeat(x, 2, 1)[:, ::2],
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": unaligned,
    "field": as_field,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_goes_in_and_comes_out(kernels, either_way, layout):
    x, y = LAYOUTS[layout](counting(5, 7)), LAYOUTS[layout](counting(5, 7))
    assert kernels["scale"](3, x, y) is y
    assert_array_equal([x, y], [counting(5, 7), 3 * counting(5, 7)])


def test_broadcast_empty_and_overlapping_arrays(kernels, either_way):
    scale, wide = kernels["scale"], np.broadcast_to(counting(7), (5, 7))
    assert_array_equal(scale(2, wide), 2 * wide)
    assert scale(2, counting(0, 7)).shape == (0, 7)
    both = counting(6, 7)
    scale(2, both[:5], both[1:])
    assert_array_equal(both, [counting(7), *2 * counting(5, 7)])
    woven, calls = np.ones(12, f32), np.zeros((), np.int32)
    kernels["split"](woven[::2], counting(6) - 2, woven[1::2], calls)
    assert_array_equal(woven, [-2, 0, -1, 0, 0, 0, 0, 1, 0, 2, 0, 3])
    with pytest.raises(oclk.ArgumentError, match="'low' and 'high'.* overlap"):
        kernels["split"](woven[:6], counting(6), woven[5:11], calls)


def test_a_cpu_uses_host_arrays_where_they_lie(kernels, context, monkeypatch):
    assert context._shares_host_memory
    x, y = counting(500, 700), np.empty((500, 700), f32)
    monkeypatch.setattr(oclk._call, "allocate", None)
    tracemalloc.start()
    kernels["scale"](2, x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert_array_equal(y, 2 * x)


def test_narrow_floats_are_ml_dtypes(kernels):
    x = counting(5, 7).astype(ml_dtypes.bfloat16)
    assert_array_equal(kernels["scale"](0.5, x), (x / 2).astype(x.dtype), strict=True)


X = counting(5, 7)
CALLS = np.zeros((), np.int32)
REFUSALS = {
    "'x' must be of type f32, but is of type f64": lambda k: k["split"](np.zeros(3), CALLS),
    "'x' has the dtype <U1": lambda k: k["split"](["a"], CALLS),
    "'x' must have rank 2": lambda k: k["scale"](1, X[0]),
    "'x' has 9 axes": lambda k: k["scale"](1, np.zeros((1,) * 9)),
    "'x' is a masked array": lambda k: k["scale"](1, np.ma.array(X)),
    "axis 0 of argument 'y' has the extent 7": lambda k: k["scale"](1, X, X.T.copy()),
    "'x' of kernel 'scale' is missing": lambda k: k["scale"](1),
    "'alpha' of kernel 'scale' is missing; 'alfa' is not": lambda k: k["scale"](x=X, alfa=2),
    "no parameter 'z'": lambda k: k["scale"](1, X, z=X),
    "unknown name 'K'": lambda k: k["scale"](1, X, K=3),
    "'alpha' is given twice": lambda k: k["scale"](1, X, alpha=1),
    "at most 3 arguments": lambda k: k["scale"](1, X, X, X),
    "M is given as 4, but axis 0 of argument 'x'": lambda k: k["scale"](1, X, M=4),
    "'calls' is an output, but the array is read-only": lambda k: k["split"](X[0], np.broadcast_to(CALLS, ())),
    "'calls' is an output and must be an array": lambda k: k["split"](X[0], 0),
    "needs the size BINS": lambda k: k["count"](np.uint8([1]), C="int32"),
    "gives the type C": lambda k: k["count"](np.uint8([1]), BINS=2),
    "no size gives that": lambda k: k["smooth"](X[0], X[0, :3], 0),
    "'extra' must be of type i32": lambda k: k["smooth"](X[0], X[0, :2], 1.5),
    "'extra' is 2147483648": lambda k: k["smooth"](X[0], X[0, :2], 2**31),
    "'alpha' is 1e\\+39": lambda k: k["scale"](1e39, X),
    "'alpha' is 70000": lambda k: k["scale"](70000, X.astype(np.float16)),
    "'alpha' is a float64 that its type float32 would round": lambda k: k["scale"](np.float64(0.1), X),
    "'alpha' must be a scalar": lambda k: k["scale"](X, X),
    "'x' and 'y' belong to different contexts": lambda k: k["scale"](
        1, oclk.to_device(X), oclk.to_device(X, k["scale"].context)
    ),
    "unknown target 'abacus'": lambda k: k["scale"].explain(1, X, target="abacus"),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_wrong_call_names_the_argument(kernels, words):
    with pytest.raises(oclk.ArgumentError, match=words):
        REFUSALS[words](kernels)


def test_an_error_in_the_text_has_its_caret():
    with pytest.raises(oclk.SourceError, match=r"did you mean `sqrt`\?\n.*sqtr.*\n +\^") as caught:
        oclk.Kernel("kernel f(inout x: f32[N]) {\n x[i] = sqtr(x[i]); }")
    assert (caught.value.line, caught.value.column) == (2, 9)
    with pytest.raises(oclk.ArgumentError, match="NUL"):
        oclk.Kernel("kernel f(inout x: f32[N]) { x[i] = 1; }\0 and more")


def test_explain_and_emit_print_what_the_command_does(kernels, request):
    command = request.getfixturevalue("oclk")
    words = (f"{command.kernel(SOURCE)}:scale", "M=5", "N=7", "--target", "nvidia-sm90")
    scale, target = kernels["scale"], {"target": "nvidia-sm90"}
    assert scale.explain(1, X, **target) == command("explain", *words).stdout
    assert scale.explain(1, M=5, N=7, T=f32, full=True, **target) == command("explain", *words, "--full").stdout
    for stage in ("array", "steps", "group", "opencl"):
        assert scale.emit(1, X, stage=stage, **target) == command("emit", *words, "--stage", stage).stdout


def test_a_plan_keeps_its_setting_and_its_shapes(kernels):
    plan = kernels["scale"].plan(1, X, setting="style=gpu")
    assert "style=gpu" in plan.setting and plan.scratch_bytes == 0
    assert_array_equal(plan(2, X), 2 * X)
    with pytest.raises(oclk.ArgumentError, match="the plan was made for 5"):
        plan(2, X[:4])


def test_a_convolutions_plan_takes_new_strides_unless_they_overflow_its_indices(context):
    convolve = oclk.Kernel.standard("conv1d", context=context)
    x, w, y = counting(1, 2, 9), counting(3, 2, 2), np.zeros((1, 3, 4), f32)

    def plan(stride):
        return convolve.plan(x, w, stride, 0, 1, y, setting="contract:style=gpu,tile=4x4x4,reg=2x2")

    for planned in (1, 2**30):
        y[...] = 0
        plan(planned)(x, w, 2, 0, 1, y)
        assert_array_equal(y, np.einsum("bcjs,fcs->bfj", x[..., :8].reshape(1, 2, 4, 2), w))
    with pytest.raises(oclk.ArgumentError, match="the range of argument 'stride'"):
        plan(1)(x, w, 2**30, 0, 1, y)


def test_a_plan_over_a_range(kernels):
    plan = kernels["scale"].plan(1, X, ranges={"M": (2, 5)})
    assert_array_equal(plan(2, X[:3]), 2 * X[:3])
    with pytest.raises(oclk.ArgumentError, match="M"):
        plan(2, X[:1])


# ---- Device arrays ----


def test_arrays_stay_on_the_device_and_outlive_what_made_them():
    context = oclk.Context(cache=False)
    scale = oclk.Kernel(SOURCE, "scale")
    y = scale(3, scale(2, oclk.to_device(X, context)))
    assert isinstance(y, oclk.Array) and y.context is context
    del context, scale
    gc.collect()
    assert_array_equal(y.numpy(), 6 * X, strict=True)


def test_views_are_numpys(context, rng):
    host = counting(4, 6, 8, dtype=np.int32)
    device = oclk.to_device(host, context)
    keys = [1, -1, None, slice(None), slice(1, None, 2), slice(None, None, -2), slice(3, 1)]
    for key in itertools.product(keys, keys, [..., *keys]):
        order = rng.permutation(host[key].ndim)
        wanted, view = host[key].transpose(order), device[key].transpose(order)
        assert_array_equal(view.numpy(), wanted, strict=True)
        for shape in [(-1,), (2, 1, -1), (-1, 4)] * (wanted.size > 0 and wanted.size % 4 == 0):
            if np.shares_memory(wanted.reshape(shape), host):
                assert_array_equal(view.reshape(shape).numpy(), wanted.reshape(shape))
            else:
                pytest.raises(oclk.ArgumentError, view.reshape, shape)
    assert_array_equal(device[1:, :, 2:6].view(np.int64).numpy(), host[1:, :, 2:6].view(np.int64))
    for key in (4, [0, 1], True, (0, 0, 0, 0), (..., ...)):
        pytest.raises(IndexError, device.__getitem__, key)


def test_assigning_to_a_view(context):
    device, host = oclk.zeros((5, 7), f32, context), np.zeros((5, 7), f32)
    for array in (device, host):
        array[1] = X[2]
        array[:, 3] = 0.5
    assert_array_equal(device, host)
    with pytest.raises(oclk.ArgumentError, match="float64"):
        device[0] = np.zeros(7)


def test_pyopencl_arrays_keep_their_queue_and_their_events(kernels):
    opencl = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(opencl, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    x, later, gate = cla.to_device(queue, np.zeros_like(X)), cla.to_device(queue, X), cl.UserEvent(opencl)
    x.add_event(cl.enqueue_copy(cl.CommandQueue(opencl), x.data, later.data, wait_for=[gate]))
    kernels["scale"](1, later[1:]).finish()
    y = kernels["scale"](2, x[1:])
    assert isinstance(y, cla.Array) and y.queue is queue and y.events[-1] == x.events[-1]
    assert y.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert_array_equal(y.get(), 2 * X[1:])
    assert_array_equal(oclk.matmul(later, X.T).get(), X @ X.T)
