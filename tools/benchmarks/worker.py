"""One peer running one model, in a process of its own: python -m benchmarks.worker PEER MODEL INPUTS EXPECTED THREADS

Prints a line of JSON when the first run is done. Then each line read is a number of seconds to keep running, and is
answered with the times of those runs. Inputs are bound beforehand and outputs left in place, so that the timed call
holds as little Python as each runtime allows.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .cases import Array

Runner = tuple[Callable[[], Any], Callable[[], list[Array]]]  # run; fetch the outputs
Loader = Callable[[Path, list[Array], int], Runner]


def litert() -> Loader:
    from ai_edge_litert.interpreter import Interpreter

    def load(model: Path, inputs: list[Array], threads: int) -> Runner:
        interpreter = Interpreter(str(model), num_threads=threads)  # XNNPACK is its default delegate
        interpreter.allocate_tensors()
        for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], array)
        return interpreter.invoke, lambda: [
            interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()
        ]

    return load


def onnxruntime() -> Loader:
    import onnxruntime as ort

    def load(model: Path, inputs: list[Array], threads: int) -> Runner:
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        binding = session.io_binding()
        for declared, array in zip(session.get_inputs(), inputs, strict=True):
            binding.bind_cpu_input(declared.name, array)
        for declared in session.get_outputs():
            binding.bind_output(declared.name)
        return lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu

    return load


def openvino() -> Loader:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # a benchmark sends no usage statistics
    import openvino as ov

    def load(model: Path, inputs: list[Array], threads: int) -> Runner:
        core = ov.Core()
        graph = core.read_model(model)
        graph.reshape({i: list(array.shape) for i, array in enumerate(inputs)})
        # Left to itself, it computes fp32 models in bf16 where the CPU has that.
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
        }
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        for i, array in enumerate(inputs):
            request.set_input_tensor(i, ov.Tensor(array))
        infer = super(
            ov.InferRequest, request
        ).infer  # the native method, under the Python that sorts arguments
        return lambda: infer({}, True, False), lambda: [tensor.data for tensor in request.output_tensors]

    return load


def iree() -> Loader:
    import iree.runtime as rt

    def load(model: Path, inputs: list[Array], threads: int) -> Runner:
        rt.flags.parse_flags(f"--task_topology_group_count={threads}")
        config = rt.Config("local-sync" if threads == 1 else "local-task")
        main = rt.load_vm_module(rt.VmModule.mmap(config.vm_instance, str(model)), config).main
        arguments = [rt.asdevicearray(config.device, array) for array in inputs]

        def fetch() -> list[Array]:
            results = main(*arguments)
            return [result.to_host() for result in (results if isinstance(results, tuple) else [results])]

        return lambda: main(*arguments), fetch

    return load


RUNTIMES = {"litert": litert, "onnxruntime": onnxruntime, "openvino": openvino, "iree": iree}


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def time_runs(run: Callable[[], Any], seconds: float) -> list[float]:
    """Milliseconds of each run, after one that warms the caches and wakes the threads."""
    run()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append((time.perf_counter() - start) * 1e3)
    return times


def correlation(outputs: list[Array], expected: Array) -> float:
    """Peers round and store quantised values in their own ways, so they are only held to the same pattern."""
    output = next(array for array in outputs if array.size == expected.size)
    return float(np.corrcoef(output.ravel(), expected.ravel())[0, 1])


def main(peer: str, model: Path, inputs: Path, expected: Path, threads: int) -> None:
    python_mb, arrays = memory_mb("VmRSS"), list(np.load(inputs).values())
    load = RUNTIMES[peer]()
    start = time.perf_counter()
    run, fetch = load(model, arrays, threads)
    run()
    first = {"first_ms": (time.perf_counter() - start) * 1e3, "peak_mb": memory_mb("VmHWM") - python_mb}
    print(
        json.dumps(first | {"correlation": correlation(fetch(), np.load(expected))}),
        flush=True,
    )
    for line in sys.stdin:
        print(json.dumps(time_runs(run, float(line))), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[5]))
