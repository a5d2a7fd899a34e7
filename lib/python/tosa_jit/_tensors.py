"""TOSA tensors as NumPy arrays."""

import ctypes as c
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tosa_jit import _native

Array = NDArray[Any]

_DTYPES = {"int4": "i1", "int48": "i8", "shape": "i8", "fp16": "f2", "fp32": "f4"} | {
    name: name for name in ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16")
}
# ml_dtypes' names for the floats that NumPy lacks.
_EXTENSIONS = {
    "bf16": "bfloat16",
    "fp8e4m3": "float8_e4m3fn",
    "fp8e5m2": "float8_e5m2",
    "fp8ue8m0": "float8_e8m0fnu",
    "fp6e2m3": "float6_e2m3fn",
    "fp6e3m2": "float6_e3m2fn",
    "fp4e2m1": "float4_e2m1fn",
}


@dataclass(frozen=True)
class Tensor:
    """An input, output or variable. A float type that NumPy lacks has a `dtype` of raw bytes."""

    name: str
    type: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __str__(self) -> str:
        return f"{self.name} ({self.type} {list(self.shape)})"


def describe(info: _native.TensorInfo) -> Tensor:
    name = _native.library.tj_type_name(info.type).decode()
    dtype = np.dtype(_DTYPES.get(name, "V2" if name == "bf16" else "V1"))
    return Tensor(_native.decoded(info.name), name, tuple(info.shape.dims[: info.shape.rank]), dtype)


def index_of(tensors: Sequence[Tensor], name: str) -> int:
    names = [tensor.name for tensor in tensors]
    if name not in names:
        raise KeyError(f"{name!r} is not one of {names}")
    return names.index(name)


def _holds_bits_of(dtype: np.dtype[Any], tensor: Tensor) -> bool:
    plain = dtype.isnative and (dtype.kind == "u" or dtype.type is np.void)
    return dtype.itemsize == tensor.dtype.itemsize and (plain or dtype.name == _EXTENSIONS.get(tensor.type))


def _converted(array: Array, tensor: Tensor, may_round: bool) -> Array:
    if tensor.dtype.kind == "V" and _holds_bits_of(array.dtype, tensor):
        return array.view(tensor.dtype)
    kinds = {"f": "fiu" if may_round else "f", "i": "iu", "u": "iu", "b": "biu", "V": ""}[tensor.dtype.kind]
    if array.dtype.kind not in kinds:
        raise TypeError(f"{tensor} cannot take an array of {array.dtype}")
    with np.errstate(over="ignore"):
        result = array.astype(tensor.dtype, order="C")
    changed = (result != array) & ~np.isnan(array)
    if may_round and tensor.dtype.kind == "f":
        changed &= np.isinf(result)
    if changed.any():
        position = [int(i) for i in np.argwhere(changed)[0]]
        raise ValueError(f"{tensor} cannot hold {array[tuple(position)]}, at {position}, exactly")
    return result


def conform(value: ArrayLike, tensor: Tensor) -> Array:
    """A dense array for the tensor: `value` itself if it is one. Only Python's own floats are rounded."""
    array = np.asarray(value)
    if array.shape != tensor.shape:
        raise ValueError(f"{tensor} cannot take an array of shape {list(array.shape)}")
    if array.dtype != tensor.dtype:
        array = _converted(array, tensor, may_round=not hasattr(value, "dtype"))
    return array if array.flags.c_contiguous else array.copy(order="C")


def address(array: Array) -> int:
    """The first way is several times as fast."""
    try:
        return c.addressof(c.c_char.from_buffer(array))  # type: ignore[arg-type, unused-ignore]
    except (TypeError, ValueError):  # read-only or empty
        return array.ctypes.data


def view(pointer: int, info: _native.TensorInfo, writeable: bool) -> Array:
    tensor = describe(info)
    array = np.frombuffer((c.c_char * info.size).from_address(pointer), tensor.dtype).reshape(tensor.shape)
    array.flags.writeable = writeable
    return array
