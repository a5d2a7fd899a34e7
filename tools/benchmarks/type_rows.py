"""The operators and types that the sweep times. A row names its types as the specification's tables do."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .drawing import SCALED, UNSIGNED

Types = dict[str, str]

INTEGERS = ["int8", "int16", "int32"]
WIDE = ["fp16", "bf16", "fp32"]
FP8 = ["fp8e4m3", "fp8e5m2"]
BLOCKS = [SCALED + type for type in (*FP8, "fp6e2m3", "fp6e3m2", "fp4e2m1", "mxint8")]
MOVED = ["bool", *INTEGERS, "int64", *WIDE, *FP8]
WITH_INT64 = """ABS ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_NOT BITWISE_OR BITWISE_XOR CLZ CONCAT IDENTITY
    INTDIV LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT MAXIMUM MINIMUM MUL NEGATE PAD REDUCE_MAX REDUCE_MIN REDUCE_SUM
    RESHAPE REVERSE SELECT SLICE SUB TILE TRANSPOSE"""


def released(shared: Path) -> dict[str, list[Types]]:
    """Every row of TOSA 1.0."""
    operators = json.loads((shared / "tosa/op-types.json").read_text())["operators"]
    return {
        name: [
            {key: re.sub(r"^i", "int", str(value).removesuffix("_t")) for key, value in row["types"].items()}
            for row in operator["rows"]
        ]
        for name, operator in operators.items()
    }


def each(names: str, fields: str, *rows: Iterable[str]) -> Iterator[tuple[str, Types]]:
    for name in names.split():
        for row in rows:
            yield name, dict(zip(fields.split(), row, strict=True))


def products() -> Iterator[tuple[str, Types]]:
    """Where any two of a dozen types may be multiplied, each is with itself, and a few with another."""
    mixed = [("fp8e4m3", "fp8e5m2"), ("bf16", "fp8e4m3"), ("bf16", BLOCKS[4]), ("fp32", "fp16")]
    pairs = [*((type, type) for type in (*FP8, "fp16", "bf16", *BLOCKS)), *mixed]
    to_fp32 = [(*pair, "fp32", "fp32") for pair in pairs]
    narrow = [(*mixed[0], "fp16", "fp16"), (*mixed[1], "bf16", "fp32")]
    fields = "in_t weight_t out_t acc_t"
    yield from each("CONV2D CONV3D TRANSPOSE_CONV2D", fields, *to_fp32, *narrow)
    yield from each("DEPTHWISE_CONV2D", fields, *to_fp32[:2])
    yield from each("CONV2D_BLOCK_SCALED", fields, *to_fp32[4:9])

    fields = "in_t weight_t out_t"
    plain = [("int8", "int8", "int32"), ("int16", "int16", "int48"), ("fp16",) * 3, ("fp32",) * 3]
    to_bf16 = [(*pair, "bf16") for pair in (("bf16", "bf16"), *mixed[:3])]
    yield from each("MATMUL", fields, *(row[:3] for row in to_fp32[:2]), (*FP8, "fp32"), (*FP8, "fp16"))
    yield from each("MATMUL_T", fields, *plain, *(row[:3] for row in to_fp32), *to_bf16)
    yield from each("MATMUL_T_BLOCK_SCALED", fields, *((type, type, "fp32") for type in BLOCKS))


def casts() -> Iterator[tuple[str, Types]]:
    """Each block-scaled type meets fp32 and one narrower float."""
    blocks = [*(("fp32", block) for block in BLOCKS), *zip(("fp16", "bf16", *FP8) * 2, BLOCKS, strict=False)]
    pairs = [("bool", "int64"), ("int32", "int64"), ("bool", "fp32"), *blocks]
    widened = [("int8", "int16"), ("int8", "int32"), ("int16", "int32"), ("int32", "int64")]
    widened += [("int8", "fp16"), ("int8", "bf16"), *((type, "fp32") for type in INTEGERS)]
    unsigned = [(UNSIGNED + source, result) for source, result in widened]
    yield from each("CAST", "in_t out_t", *pairs, *(pair[::-1] for pair in pairs), *unsigned)
    apart = [(("fp32", "bf16")[i % 2], block) for i, block in enumerate(BLOCKS)]
    yield from each("CAST_TO_BLOCK_SCALED", "in_t out_t", *apart)
    yield from each("CAST_FROM_BLOCK_SCALED", "out_t in_t", *apart)


def drafted(old: dict[str, list[Types]]) -> Iterator[tuple[str, Types]]:
    """What the 1.1 draft adds to `old`. Moving a block-scaled tensor is the same work whatever its values are."""
    yield from each(WITH_INT64, "in_out_t", ["int64"])
    yield from each("EQUAL GREATER GREATER_EQUAL", "in_t out_t", ("int64", "bool"))
    yield from each("ARGMAX ARGMIN", "in_t out_t", *((type, "int64") for type in MOVED[1:]))
    for name, like in (("ARGMIN", "ARGMAX"), *((f"{p}_ADAPTIVE", p) for p in ("AVG_POOL2D", "MAX_POOL2D"))):
        yield from ((name, types) for types in old[like])
    fields = "in_out_t index_t"
    yield from each("GATHER SCATTER", fields, ("bool", "int32"), *((type, "int64") for type in MOVED))
    yield from each("ROW_GATHER", fields, *((type, "int32") for type in MOVED), ("fp32", "int64"))
    yield from each("ROW_GATHER ROW_GATHER_BLOCK_SCALED", fields, (BLOCKS[0], "int32"))
    moves = "CONCAT IDENTITY RESHAPE RESHAPE_BLOCK_SCALED REVERSE SLICE TILE TRANSPOSE"
    yield from each(moves, "in_out_t", BLOCKS[:1])
    yield from each("RESIZE", "in_t out_t", *((type, type) for type in (*FP8, BLOCKS[0])))
    yield from casts()
    yield from products()
