"""Writes the fuzzers' first inputs, a folder for each target, into the folder given."""

import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("tools", "tests/graphs", "tests/mlir")]

import trees
from mlir_tools import GENERIC, LOCATIONS, arm

from random_graphs.generate import generate
from tosa_kit import DTYPES, files

EXAMPLE = ROOT / "docs/examples/edges"


def small_graphs():
    """Up to three for each operator."""
    seen = []
    for graph in map(generate, range(600)):
        names = {op.name for op in graph.ops}
        if any(seen.count(name) < 3 for name in names) and len(files.flatbuffer(graph)) < 5000:
            seen += names
            yield graph


def old_graphs():
    pool = {"kernel": [2, 2], "stride": [1, 1], "pad": [0, 1, 0, 1]}
    scale = {"multiplier": [1 << 30], "shift": [31], "scale32": True, "input_zp": 128}
    for version in ("0.40", "0.60", "0.80"):
        yield trees.unary(version, "MAX_POOL2D", "INT8", [1, 3, 3, 2], **pool)
        yield trees.unary(version, "RESCALE", "UINT8", [5], "INT8", **scale)
        yield trees.unary(version, "CLAMP", "INT16", [5], min_int=-3, max_int=4)


def mlir(flatbuffer):
    text = arm("tosa-translate", flatbuffer, "--deserialize").split(b"WARNING")[0]
    return text, arm("tosa-opt", text, GENERIC, LOCATIONS)


def open_shapes(graph):
    """With its results' shapes left to be inferred, a graph stays valid when a size or an attribute changes."""
    for op in graph.ops:
        for result in op.outputs if op.inputs else ():
            result.unranked = True
    return files.flatbuffer(graph) + bytes(8)


def tensors():
    for i, dtype in enumerate([*DTYPES.values(), np.uint8, np.uint64, np.float64, ">i4", ">f8"]):
        array, stream = np.arange(6).reshape(2, 3).astype(dtype, order="CF"[i % 2]), io.BytesIO()
        np.lib.format.write_array(stream, array, version=(1 + i % 3, 0))
        yield stream.getvalue()
    yield (EXAMPLE / "image.json").read_bytes()
    yield b'{type: "float16", data: [[1.5, NaN], [-Infinity, 1e-3]]}'


def descriptors(graph):
    yield (EXAMPLE / "desc.json").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        fields = json.loads(files.write_case(graph, Path(folder)).read_text())
    more = {"variable_name": "v", "variable_file": ["v.npy"], "expected_return_code": 2}
    yield json.dumps(fields | more | {"meta": {"compliance": {}, "data_gen": {}}}).encode()


def main(folder):
    graphs = list(small_graphs())
    flatbuffers = [files.flatbuffer(graph) for graph in graphs]
    texts = [files.json_text(graph) for graph in graphs] + [json.dumps(tree) for tree in old_graphs()]
    written = [path.read_bytes() for path in (ROOT / "tests/mlir").glob("*.mlir")]
    seeds = {
        "json": [text.encode() for text in texts] + [(EXAMPLE / "graph.json").read_bytes()],
        "flatbuffer": flatbuffers,
        "mlir": written + [text for flatbuffer in flatbuffers[::3] for text in mlir(flatbuffer)],
        "tensor": tensors(),
        "descriptor": descriptors(graphs[0]),
        "compile": map(open_shapes, graphs),
    }
    for target, contents in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for i, content in enumerate(contents):
            (folder / target / f"seed-{i}").write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
