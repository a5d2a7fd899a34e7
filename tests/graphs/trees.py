"""Graphs as the JSON trees that files hold, for any TOSA version, and a way to check or run them."""

import json
import re
import subprocess

import numpy as np

from tosa_kit import files, jit


def tensor(name, type, shape, data=None, **fields):
    """`data` is an array, whose bytes are stored as they are."""
    tree = {"name": name, "type": type, "shape": list(shape), **fields}
    return tree if data is None else tree | {"data": list(np.asarray(data).tobytes())}


def shape_value(name, values):
    """`values` is a list, or the length of one that an operator computes."""
    if isinstance(values, int):
        return {"name": name, "rank": values}
    return {"name": name, "rank": len(values), "data": list(np.array(values, np.int64).tobytes())}


def op(name, inputs, outputs, **attributes):
    operands = {"inputs": inputs.split(), "outputs": outputs.split()}
    return {"op": name, "attribute_type": "NONE", "attribute": attributes, **operands}


def block(tensors, ops, inputs="x", outputs="y", name="main"):
    """Tensors with data get their CONST operators."""
    constants = [
        op("CONST_SHAPE" if "rank" in t else "CONST", "", t["name"])
        for t in tensors
        if "data" in t and not t.get("variable")
    ]
    tree = {"name": name, "operators": constants + ops, "inputs": inputs.split(), "outputs": outputs.split()}
    tree["tensors"] = [t for t in tensors if "rank" not in t]
    shapes = [t for t in tensors if "rank" in t]
    return tree | ({"shapes": shapes} if shapes else {})


def graph(version, *blocks):
    major, minor = map(int, version.split("."))
    root = {"version": {"_major": major, "_minor": minor, "_patch": 0, "_draft": False}}
    if major == 0 and minor <= 50:
        return root | {"blocks": list(blocks)}
    return root | {"regions": [{"name": "main", "blocks": list(blocks)}]}


def unary(version, name, type, shape, result=None, result_shape=None, **attributes):
    """y = name(x)"""
    y = tensor("y", result or type, shape if result_shape is None else result_shape)
    return graph(version, block([tensor("x", type, shape), y], [op(name, "x", "y", **attributes)]))


class Files:
    """Writes graphs into a folder and calls the command on them."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, content):
        """`content` is a tree, text or bytes."""
        content = json.dumps(content, indent=1) if isinstance(content, dict) else content
        path = self.folder / "graph"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def call(self, command, content, *flags):
        arguments = [jit.COMMAND, command, self.write(content), *flags]
        return subprocess.run(arguments, capture_output=True, text=True, check=False)

    def report(self, content, *flags):
        return json.loads(self.call("check", content, "--json", *flags).stdout)

    def verdict(self, content, *flags):
        """The status, then the rules that are broken."""
        report = self.report(content, *flags)
        return [report["status"], *(message["rule"] for message in report["diagnostics"])]

    def parsed(self, content):
        done = self.call("dump", content, "--stage", "parsed")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def assert_fails(self, content, status, pattern, *flags):
        done = self.call("check", content, *flags)
        assert (done.returncode, bool(re.search(pattern, done.stderr))) == (status, True), done.stderr

    def run(self, content, *flags, **inputs):
        """The outputs by name."""
        for name, array in inputs.items():
            np.save(self.folder / f"{name}.npy", array)
        arguments = [f"--input={name}={self.folder / name}.npy" for name in inputs]
        done = self.call("run", content, "-o", self.folder / "results", *arguments, *flags)
        assert done.returncode == 0, done.stderr
        return {path.stem: np.load(path) for path in (self.folder / "results").iterdir()}

    def flatbuffer(self, tree, schema):
        """Compiled by flatc, against the text of a schema."""
        (self.folder / "schema.fbs").write_text(schema)
        (self.folder / "tree.json").write_text(json.dumps(tree))
        flatc = files.tosa_tools_file("bin/flatc")
        subprocess.run([flatc, "--binary", "schema.fbs", "tree.json"], cwd=self.folder, check=True)
        (path,) = set(self.folder.glob("tree.*")) - {self.folder / "tree.json"}
        return path.read_bytes()
