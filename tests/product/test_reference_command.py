"""The reference model's command line: the same arguments must leave the same files and exit code."""

import shutil

import numpy as np
import pytest
import samples
from samples import assert_refused, call, identity, write_case

from tosa_kit import command
from tosa_kit.graph import Graph


def arrays(folder):
    loaded = {path.relative_to(folder): np.load(path) for path in folder.rglob("*.npy")}
    return {name: (array.dtype, array.shape, array.tobytes()) for name, array in loaded.items()}


@pytest.fixture
def both(tosa_jit, tmp_path, monkeypatch):
    """Runs both programs, each in a copy of the case, and returns the exit code and the new files' names."""

    def run(graph, *flags):
        case = write_case(graph, tmp_path / "case")
        (case / "out").mkdir()
        write_case(samples.difference(right=samples.X), case / "other")
        np.save(case / "state.npy", np.array([100, 200], np.float32))
        results = []
        for name, program in ("theirs", command.reference_model()), ("ours", tosa_jit):
            monkeypatch.chdir(shutil.copytree(case, tmp_path / name))
            done = command.run_case(program, "desc.json", "out", *flags)
            results.append((done.returncode, arrays(tmp_path / name)))
        assert results[1] == results[0], done.stderr
        return done.returncode, sorted(str(name) for name, _ in results[1][1].items() - arrays(case).items())

    return run


RESULTS = ["out/result-0.npy", "out/result-1.npy"]


@pytest.mark.parametrize(
    "type", ["bool", "int4", "int8", "int16", "int32", "int48", "fp16", "bf16", "fp32", "fp8e4m3", "fp8e5m2"]
)
def test_each_type_is_saved_as_the_model_saves_it(both, type):
    assert both(identity(type)) == (0, RESULTS[:1])


@pytest.mark.parametrize(
    ("flags", "written"),
    [
        ("", RESULTS),
        ("--validate_only 1", []),
        ("--validate_only=0 --eval=1", RESULTS),
        ("--eval 0", []),
        ("--output_tensors 0", []),
        ("--tosa_file test.json", RESULTS),
        ("--ifm_name right,left", RESULTS),
        ("--ifm_file left.npy,left.npy", RESULTS),
        ("--ofm_name size,delta --ofm_file a.npy,b.npy", ["out/a.npy", "out/b.npy"]),
        ("--flatbuffer_dir other", RESULTS),
        ("-l NONE -d ALL -o log.txt --fp_format 0.3 --terminate_early -p 0", RESULTS),
    ],
)
def test_flags(both, flags, written):
    assert both(samples.difference(), *flags.split()) == (0, written)


@pytest.mark.parametrize(("graph", "code"), [(samples.overflowing, 1), (samples.invalid, 2)])
def test_exit_codes(both, graph, code):
    assert both(graph()) == (code, [])


@pytest.mark.parametrize(("flags", "code"), [("", 1), ("--tosa_level EIGHTK", 1), ("--tosa_level NONE", 0)])
def test_level(both, flags, code):
    g = Graph()
    g.output(g.op("MAX_POOL2D", g.input("fp32", np.ones((1, 1, 1, 1))), kernel=[1, 1], stride=[9000, 1]))
    assert both(g, *flags.split())[0] == code


@pytest.mark.parametrize(("load", "total"), [("0", [11, 22]), ("1", [101, 202])])
def test_variables_are_saved_and_on_request_loaded(both, load, total):
    flags = (
        "--variable_name",
        "total",
        "--variable_file",
        "state.npy",
        "--initialize_variable_tensor_from_numpy",
        load,
    )
    assert both(samples.accumulator(), *flags) == (0, ["out/result-0.npy", "state.npy"])
    assert np.load("state.npy").tolist() == total


def test_flags_alone_need_no_descriptor(tosa_jit, tmp_path):
    (write_case(identity(), tmp_path) / "desc.json").unlink()
    flags = "--tosa_file=test.tosa", "--ifm_name=x", "--ifm_file=x.npy", "--ofm_name=y", "--ofm_file=y.npy"
    assert call(*flags, cwd=tmp_path).returncode == 0
    assert np.array_equal(np.load(tmp_path / "y.npy"), samples.X)


def test_precise_mode_is_refused(tosa_jit, tmp_path):
    assert_refused(
        call("--test_desc", write_case(identity(), tmp_path) / "desc.json", "--precise_mode=1"), "fp64"
    )
