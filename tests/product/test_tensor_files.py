"""Tensor files, as NumPy writes and reads them."""

import io
import json

import ml_dtypes
import numpy as np
import pytest
from samples import assert_refused, call, identity, write_case

pytestmark = pytest.mark.usefixtures("tosa_jit")

CUBE = np.arange(-12, 12).reshape(2, 3, 4)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def tensor_json(type, data):
    return json.dumps({"type": type, "data": data}).encode()


def feed(folder, type, shape, content):
    """Runs IDENTITY on a file with this content."""
    write_case(identity(type, np.zeros(shape)), folder)
    (folder / "x.npy").write_bytes(content)
    return call("run", folder, "-o", folder / "out")


def read_back(folder, type, shape, content):
    done = feed(folder, type, shape, content)
    assert done.returncode == 0, done.stderr
    return np.load(folder / "out/result-0.npy")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("type", "stored", "result"),
    [
        ("int8", "i1", "i1"),
        ("int8", ">i8", "i1"),
        ("int16", ">i2", "i2"),
        ("int32", "i1", "i4"),
        ("int48", "i8", "i8"),
        ("fp32", ">f4", "f4"),
        ("fp32", "f8", "f4"),
        ("fp16", ">f8", "f2"),
        ("fp32", "f2", "f4"),
    ],
)
def test_any_order_and_width_gives_the_same_values(tmp_path, type, stored, result, order):
    got = read_back(tmp_path, type, CUBE.shape, npy(CUBE.astype(stored, order=order)))
    assert got.dtype == result
    assert np.array_equal(got, CUBE)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (1, 2)])
def test_each_format_and_rank(tmp_path, version, shape):
    array = np.full(shape, 7, np.int32)
    read_back(tmp_path, "int32", shape, npy(array, version))
    assert (tmp_path / "out/result-0.npy").read_bytes() == npy(array)


@pytest.mark.parametrize(
    ("type", "dtype"),
    [("bf16", ml_dtypes.bfloat16), ("fp8e4m3", ml_dtypes.float8_e4m3fn), ("fp8e5m2", ml_dtypes.float8_e5m2)],
)
def test_floats_that_numpy_lacks_come_as_bits_or_as_values(tmp_path, type, dtype):
    values = [1.5, -0.25, 0.0, 6.0]
    want = np.array(values, dtype)
    for content in npy(want), npy(np.array(values, "f4")), tensor_json(want.dtype.name, values):
        assert read_back(tmp_path, type, [4], content).tobytes() == want.tobytes()


def test_json_rounds_to_its_own_type_and_has_special_values(tmp_path):
    values = [[0.1, np.nan], [-np.inf, -0.0]]
    got = read_back(tmp_path, "fp32", [2, 2], tensor_json("float32", values))
    assert got.tobytes() == np.array(values, "f4").tobytes()
    assert read_back(tmp_path, "bool", [2], tensor_json("bool", [True, False])).tolist() == [True, False]


def test_json_stands_in_for_a_missing_npy(tmp_path):
    write_case(identity("int32", [0, 0]), tmp_path)
    (tmp_path / "x.npy").unlink()
    (tmp_path / "x.json").write_bytes(tensor_json("int32", [3, -4]))
    assert "= 3 -4" in call("run", tmp_path).stdout


GOOD = npy(np.zeros((2, 2), "i1"))


@pytest.mark.parametrize(
    ("type", "content", "words"),
    [
        ("int8", npy(np.array([[0, 1], [128, 2]])), ["[1, 0]", "128", "int8"]),
        ("int8", npy(np.array([[0, 1], [2, 200]], "u1")), ["[1, 1]", "200"]),
        ("int32", npy(np.full((2, 2), 2**64 - 1, "u8")), [str(2**64 - 1)]),
        ("int48", npy(np.full((2, 2), 2**47)), [str(2**47)]),
        ("bool", npy(np.full((2, 2), 2)), ["is 2"]),
        ("fp32", npy(np.full((2, 2), 0.1)), ["0.1", "float64"]),
        ("fp16", npy(np.full((2, 2), 70000, "f4")), ["70000"]),
        ("int8", npy(np.zeros((2, 2), "f4")), ["wrong type", "float32", "int8"]),
        ("fp32", npy(np.zeros((2, 2), "i4")), ["wrong type"]),
        ("bf16", npy(np.zeros((2, 2), "u2")), ["wrong type"]),
        ("int8", npy(np.zeros(4, "i1")), ["wrong shape", "[4]", "[2, 2]"]),
        ("fp32", npy(np.zeros((2, 2), "c8")), ["<c8"]),
        ("int8", npy(np.zeros((2, 2), "i1,i1")), ["descr"]),
        ("int8", GOOD[:-1], ["cut short"]),
        ("int8", GOOD[:30], ["cut short"]),
        ("int8", GOOD.replace(b"(2, 2), }" + b" " * 19, b"(9999999999, 9999999999), } "), ["too large"]),
        ("int8", b"", ["empty"]),
        ("int8", b"PK\3\4", [".npz"]),
        ("int8", b"1,2\n3,4\n", ["neither"]),
        ("int8", tensor_json("int8", [[1, 2], [3]]), ["ragged"]),
        ("int8", tensor_json("int8", [[1, 2], [3, 4.5]]), ["4.5"]),
        ("int32", tensor_json("int8", [[1, 2], [3, 300]]), ["300"]),
        ("fp32", tensor_json("float32", [[1, 2], [3, 1e39]]), ["1e+39"]),
        ("int8", b'{"type": "int8", "dat": []}', ["dat "]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_what_does_not_fit_is_named(tmp_path, type, content, words):
    assert_refused(feed(tmp_path, type, [2, 2], content), "x.npy", *words)
    assert not (tmp_path / "out").exists()
