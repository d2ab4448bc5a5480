"""Reading and writing .npy files."""

import resource
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

COPY = "kernel copy<T>(x: T[A, B, C], out y: T[A, B, C]) { y[a, b, c] = x[a, b, c]; }"
SAMPLE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def copy_file(runner, status=0):
    return runner(runner.kernel(COPY), "x=x.npy", status=status)


def write_header(runner, dictionary):
    header = dictionary.encode()
    (runner.folder / "x.npy").write_bytes(
        b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + SAMPLE.tobytes()
    )


@pytest.mark.parametrize("code", "f8 f4 f2 i8 u8 i4 u4 i2 u2 i1 u1 b1 c8 c16".split())
def test_every_version_order_and_byte_order_loads(reference, code):
    values = (SAMPLE * 5 + (1j * SAMPLE if code[0] == "c" else 0)).astype(code)
    for version, order, byte_order in [(v, o, b) for v in (1, 2, 3) for o in "CF" for b in "<>"]:
        with open(reference.folder / "x.npy", "wb") as file:
            np.lib.format.write_array(file, values.astype(byte_order + code, order=order), (version, 0))
        copy_file(reference)
        assert_array_equal(reference.load("results")["y"], values, strict=True)


def test_headers_from_other_writers_load(reference):
    write_header(reference, '{"shape":(2L,3L,4L,),\t"fortran_order":False,"descr":"=f4"}\r\n')
    copy_file(reference)
    assert_array_equal(reference.load("results")["y"], SAMPLE)


def test_a_file_cut_off_anywhere_is_refused(reference):
    reference.save(x=SAMPLE)
    whole = (reference.folder / "x.npy").read_bytes()
    for length in [*range(1, 13), 60, 127, 128, 129, len(whole) - 1]:
        (reference.folder / "x.npy").write_bytes(whole[:length])
        assert "x.npy is cut off" in copy_file(reference, status=1).stderr


@pytest.mark.parametrize(
    "descr, shape, cause",
    [
        ("'|O'", "(2, 3, 4)", "NumPy type '|O'"),
        ("'<V2'", "(2, 3, 4)", "unsigned integers of their width"),
        ("[('a', '<f4')]", "(2, 3, 4)", "records"),
        ("'<f4'", "(2, -3, 4)", "expected an extent"),
        ("'<f4'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", "limit of 8"),
        ("'<f4'", "(4294967296, 4294967296, 4)", "fit in memory"),
        ("'<f4'", "(2, 3, 40000000000)", "cut off"),
        ("'<f4'", "(0, 4611686018427387904, 4)", "4611686018427387904"),
        ("'<f4'", "(2, 3, 4), 'shape': (1,)", "damaged"),
        ("'<f4'", "(24,)", "rank 3"),
    ],
)
def test_a_bad_header_is_refused_with_its_cause(reference, descr, shape, cause):
    write_header(reference, f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}")
    assert cause in copy_file(reference, status=1).stderr


@pytest.mark.parametrize(
    "contents, cause",
    [(b"", "empty"), (b"1,2,3\n", "not a .npy"), (b"PK\3\4", ".npz"), (b"\x93NUMPY\4\0\0\0", "version 4")],
)
def test_other_files_are_refused(reference, contents, cause):
    (reference.folder / "x.npy").write_bytes(contents)
    assert cause in copy_file(reference, status=1).stderr


@pytest.mark.parametrize("obstacle", ["a folder in the way", "no room"])
def test_a_failed_write_leaves_every_file_as_it_was(reference, obstacle):
    source = reference.kernel("kernel two(out small: i32[2], out large: i32[9999]) { small[i] = 1; large[i] = 2; }")
    results = reference.folder / "results"
    results.mkdir()
    (results / "small.npy").write_text("old")
    if obstacle == "no room":
        (results / "large.npy").write_text("old")
        done = reference(
            source,
            status=1,
            restore_signals=False,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        )
    else:
        (results / "large.npy").mkdir()
        done = reference(source, status=1)
    assert "cannot write results/large.npy" in done.stderr
    assert sorted(path.name for path in results.iterdir()) == ["large.npy", "small.npy"]
    assert all(path.read_text() == "old" for path in results.iterdir() if path.is_file())
