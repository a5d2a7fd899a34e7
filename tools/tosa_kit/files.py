"""Writes a graph as flatbuffer or JSON, and as a case for the reference model's command line."""

import functools
import importlib.util
import json
import re
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np

from tosa_kit.graph import BLOCK_SIZE, DTYPES, Array, Graph, Op, Tensor, as_array, with_scales

Tree = dict[str, Any]
SCALARS = {"bool": "Bool", "int32": "Int32", "uint32": "Uint32", "ulong": "Uint64", "uint64": "Uint64"}
FP4_AND_FP6 = {"fp4e2m1": 4, "fp6e2m3": 6, "fp6e3m2": 6}
PACKED_BITS = {"int4": 4, **FP4_AND_FP6}


def tosa_tools_file(name: str) -> Path:
    """A file of Arm's tosa-tools package, such as bin/tosa.fbs."""
    spec = importlib.util.find_spec("tosa_tools")
    if spec is None or not spec.submodule_search_locations:
        raise FileNotFoundError("the Python package tosa-tools is not installed")
    return Path(spec.submodule_search_locations[0], name)


@functools.cache
def _schema() -> tuple[dict[str, list[str]], dict[str, list[tuple[str, str]]]]:
    """The members of each enumeration and union, and the fields of each table with their types."""
    text = re.sub(r"//.*", "", tosa_tools_file("bin/tosa.fbs").read_text())
    enums, tables = {}, {}
    for kind, name, body in re.findall(r"(enum|union|table)\s+(\w+)[^{]*\{([^}]*)\}", text):
        if kind == "table":
            fields = re.findall(r"(\w+)\s*:\s*([\w\[\]]+)[^;]*;", body)
            tables[name] = fields
        else:
            enums[name] = ["NONE"] * (kind == "union") + re.findall(r"[A-Za-z]\w*", body)
    for name in ("BlockSize", "BlockShape"):  # whose members are not numbered in turn
        del enums[name]
        tables = {key: [(f, t.replace(name, "uint32")) for f, t in fields] for key, fields in tables.items()}
    tables["TosaOperator"].insert(1, ("attribute_type", "Attribute"))
    return enums, tables


def packed(type: str, values: Array) -> bytes:
    """A constant's bytes."""
    if type == "int48":
        return values.reshape(-1, 1).view(np.uint8)[:, :6].tobytes()
    if type in PACKED_BITS:
        bits = np.unpackbits(values.reshape(-1, 1).view(np.uint8), 1, PACKED_BITS[type], "little")
        return np.packbits(bits, bitorder="little").tobytes()
    return values.tobytes()


def _tensor_tree(tensor: Tensor, is_input: bool) -> Tree:
    tree: Tree = {"name": tensor.name}
    if tensor.type == "shape":
        tree["rank"] = tensor.shape[0]
    else:
        tree |= {"shape": list(tensor.shape), "type": tensor.type.upper()}
    if tensor.unranked:
        tree |= {"shape": [], "is_unranked": True}
    if tensor.stored_at:
        tree["offset"], tree["size"] = tensor.stored_at
    elif tensor.values is not None and not is_input:
        tree["data"] = packed(tensor.type, tensor.values)
    if tensor.scales:
        tree |= {"scale_type": tensor.scales.type.upper(), "block_shape": BLOCK_SIZE}
        if tensor.scales.values is not None and not is_input:
            tree["scale_data"] = tensor.scales.values.tobytes()
    if tensor.variable:
        tree |= {"variable": True, "variable_name": tensor.name}
    return tree


def _op_tree(op: Op, regions: list[Tree]) -> Tree:
    attributes = dict(op.attributes)
    for key, value in op.attributes.items():
        if isinstance(value, Graph):
            attributes[key] = _add_region(value, f"block{len(regions)}", regions)
        elif key in ("min_val", "max_val"):
            attributes[key] = as_array(op.inputs[0].type, value).tobytes()
        elif key == "acc_type":
            attributes[key] = value.upper()
    enums = _schema()[0]
    return {
        "op": op.name,
        "attribute_type": enums["Attribute"][enums["Op"].index(op.name)],
        "attribute": attributes,
        "inputs": [t.name for t in op.inputs],
        "outputs": [t.name for t in op.outputs],
    }


def _add_region(graph: Graph, name: str, regions: list[Tree]) -> str:
    block: Tree = {"name": name}
    regions.append({"name": name, "blocks": [block]})
    block["operators"] = [_op_tree(op, regions) for op in graph.ops]
    block["tensors"] = [_tensor_tree(t, t in graph.inputs) for t in graph.tensors if t.type != "shape"]
    block["inputs"] = [t.name for t in graph.inputs]
    block["outputs"] = [t.name for t in graph.outputs]
    block["shapes"] = [_tensor_tree(t, False) for t in graph.tensors if t.type == "shape"]
    return name


def _tree(graph: Graph) -> Tree:
    regions: list[Tree] = []
    _add_region(graph, "main", regions)
    minor, patch = (1, 0) if graph.draft else (0, 2)
    version = {"_major": 1, "_minor": minor, "_patch": patch, "_draft": graph.draft}
    return {"version": version, "regions": regions}


def _build(builder: Any, type: str, value: Any) -> int:
    """Writes a string, vector or table and returns its offset."""
    if type == "string":
        return int(builder.CreateSharedString(value))
    if type == "[ubyte]":
        builder.Prep(8, len(value))
        return int(builder.CreateByteVector(value))
    if type == "[int32]":
        return int(builder.CreateNumpyVector(np.array(value, np.int32)))
    if type.startswith("["):
        offsets = [_build(builder, type[1:-1], item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())
    return _build_table(builder, type, value)


def _build_table(builder: Any, table: str, tree: Tree) -> int:
    enums, tables = _schema()
    slots = []
    for slot, (name, type) in enumerate(tables[table]):
        if name not in tree:
            continue
        if name == "attribute":
            slots.append(("UOffsetTRelative", slot, _build(builder, tree["attribute_type"], tree[name])))
        elif type in enums:
            slots.append(("Uint8" if type == "Attribute" else "Uint32", slot, enums[type].index(tree[name])))
        elif type in SCALARS:
            slots.append((SCALARS[type], slot, tree[name]))
        else:
            slots.append(("UOffsetTRelative", slot, _build(builder, type, tree[name])))
    assert len(slots) == len(tree), f"{table} does not have all of {list(tree)}"
    builder.StartObject(len(tables[table]))
    for kind, slot, value in slots:
        getattr(builder, f"Prepend{kind}Slot")(slot, value, None)
    return int(builder.EndObject())


def flatbuffer(graph: Graph) -> bytes:
    builder = flatbuffers.Builder(1 << 14)
    builder.Finish(_build(builder, "TosaGraph", _tree(graph)), b"TOSA")
    return bytes(builder.Output())


def json_text(graph: Graph) -> str:
    return json.dumps(_tree(graph), default=list)


def save_npy(path: Path, array: Array, type: str = "") -> None:
    """In the reference model's spelling, where fp8e5m2 and mxint8 are uint8, and fp4 and fp6 are packed in it."""
    if type in FP4_AND_FP6:
        array = np.frombuffer(packed(type, array), np.uint8).reshape(*array.shape[:-1], -1)
    np.save(path, array.view(np.uint8) if array.dtype == DTYPES["fp8e5m2"] or type == "mxint8" else array)


def load_npy(path: Path, tensor: Tensor) -> Array:
    array: Array = np.load(path)
    if tensor.type in FP4_AND_FP6:
        bits = np.unpackbits(array.view(np.uint8), bitorder="little").reshape(-1, PACKED_BITS[tensor.type])
        array = np.packbits(bits, 1, "little")
    return np.asarray(array.view(DTYPES[tensor.type])).reshape(tensor.shape)


def write_case(graph: Graph, folder: Path, form: str = "tosa") -> Path:
    """Writes test.tosa or test.json, the inputs, and desc.json, whose path it returns."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"test.{form}").write_bytes(flatbuffer(graph) if form == "tosa" else json_text(graph).encode())
    for tensor, values in zip(with_scales(graph.inputs), graph.input_values(), strict=True):
        save_npy(folder / f"{tensor.name}.npy", values, tensor.type)
    desc = {
        "tosa_file": f"test.{form}",
        "ifm_name": [t.name for t in graph.inputs],
        "ifm_file": [f"{t.name}.npy" for t in graph.inputs],
        "ofm_name": [t.name for t in graph.outputs],
        "ofm_file": [f"result-{i}.npy" for i in range(len(graph.outputs))],
        "expected_failure": False,
    }
    (folder / "desc.json").write_text(json.dumps(desc, indent=2))
    return folder / "desc.json"
