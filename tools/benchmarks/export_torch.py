"""Exports one PyTorch network: to TOSA 1.0 with ExecuTorch's Arm backend, and to ONNX for the peers.

Runs in the `export` environment: python -m benchmarks.export_torch MODEL TYPE FOLDER
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from executorch.backends.arm import quantizer as arm
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

Example = tuple[torch.nn.Module, tuple[torch.Tensor, ...]]
SPECS = {"f32": "TOSA-1.0+FP", "f16": "TOSA-1.0+FP", "i8": "TOSA-1.0+INT", "i16": "TOSA-1.0+INT+int16"}


class Sentence(torch.nn.Module):  # type: ignore[misc]
    """A BERT encoder from token ids to hidden states, for one sentence without padding."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.bert = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")

    def forward(self, ids: torch.Tensor) -> Any:
        words = self.bert.embeddings
        x = words.word_embeddings(ids) + words.token_type_embeddings.weight[0]
        x = words.LayerNorm(x + words.position_embeddings.weight[: ids.shape[1]])
        return self.bert.encoder(x).last_hidden_state


class DecoderStep(torch.nn.Module):  # type: ignore[misc]
    """One token through a GPT-2-shaped decoder, attending to a cache of earlier keys and values."""

    def __init__(self, layers: int, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        sizes = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
        self.blocks = torch.nn.ModuleList(
            torch.nn.ModuleList(
                [torch.nn.Linear(*s) for s in sizes] + [torch.nn.LayerNorm(width) for _ in range(2)]
            )
            for _ in range(layers)
        )

    def forward(self, x: torch.Tensor, *cache: torch.Tensor) -> torch.Tensor:
        for i, (query, key, value, mix, up, down, first, second) in enumerate(self.blocks):
            q, k, v = (layer(first(x)).reshape(self.heads, 1, -1) for layer in (query, key, value))
            keys, values = torch.cat([cache[2 * i], k], 1), torch.cat([cache[2 * i + 1], v], 1)
            weights = torch.softmax(q @ keys.transpose(1, 2) * q.shape[2] ** -0.5, -1)
            x = x + mix((weights @ values).reshape(x.shape))
            x = x + down(torch.nn.functional.gelu(up(second(x))))
        return x


def vision(name: str, pretrained: bool = False, size: int = 224) -> Example:
    return timm.create_model(name, pretrained=pretrained), (torch.randn(1, 3, size, size),)


MODELS: dict[str, Callable[[], Example]] = {
    "resnet18": lambda: vision("resnet18.a1_in1k", pretrained=True),
    "minilm": lambda: (
        Sentence("sentence-transformers/all-MiniLM-L6-v2"),
        (torch.randint(1000, 30000, (1, 128), dtype=torch.int32),),
    ),
    "vit_tiny": lambda: vision("vit_tiny_patch16_224"),
    "decoder_step": lambda: (
        DecoderStep(4, 512, 8),
        (torch.randn(1, 1, 512), *(torch.randn(8, 255, 64) for _ in range(8))),
    ),
}


def quantize(
    model: torch.nn.Module, inputs: tuple[torch.Tensor, ...], spec: TosaCompileSpec, dtype: str
) -> Any:
    config = (
        arm.get_symmetric_quantization_config
        if dtype == "i8"
        else arm.get_symmetric_a16w8_quantization_config
    )
    quantizer = arm.TOSAQuantizer(spec)
    quantizer.set_global(config(is_per_channel=True))
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(check_guards=False), quantizer)
    prepared(*inputs)
    return convert_pt2e(prepared)


def delegate_inputs(program: Any, inputs: tuple[torch.Tensor, ...]) -> list[torch.Tensor]:
    """The values that reach the TOSA graph: ExecuTorch quantises inputs outside it."""
    module = program.module()
    graph = module.graph
    call = next(
        node for node in graph.nodes if node.target is torch.ops.higher_order.executorch_call_delegate
    )
    interpreter = torch.fx.Interpreter(module)
    interpreter.env = dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))

    def evaluate(node: torch.fx.Node) -> Any:
        if node not in interpreter.env:
            for operand in node.all_input_nodes:
                interpreter.env[operand] = evaluate(operand)
            return interpreter.run_node(node)
        return interpreter.env[node]

    return [evaluate(node) for node in call.args[1:]]


def write_tosa(model: torch.nn.Module, inputs: tuple[torch.Tensor, ...], dtype: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        spec = TosaCompileSpec(SPECS[dtype]).dump_intermediate_artifacts_to(scratch)
        lowered = to_edge_transform_and_lower(
            torch.export.export(quantize(model, inputs, spec, dtype) if dtype[0] == "i" else model, inputs),
            partitioner=[TOSAPartitioner(spec)],
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
        graphs = list(Path(scratch).glob("*.tosa"))
        if len(graphs) != 1:
            raise SystemExit(f"ExecuTorch split the network into {len(graphs)} TOSA graphs")
        shutil.move(graphs[0], folder / "model.tosa")
    for i, value in enumerate(delegate_inputs(lowered.exported_program(), inputs)):
        np.save(folder / f"input-{i}.npy", value.contiguous().numpy())


def main(name: str, dtype: str, folder: Path) -> None:
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    model, inputs = MODELS[name]()
    model.eval()
    if dtype == "f16":
        model, inputs = model.half(), tuple(x.half() for x in inputs)
    write_tosa(model, inputs, dtype, folder)
    torch.onnx.export(model, inputs, folder / "peers/model.onnx", opset_version=20, external_data=False)
    np.savez(folder / "peers/onnx-inputs.npz", *(x.numpy() for x in inputs))
    np.save(folder / "peers/expected.npy", model(*inputs).numpy())


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
