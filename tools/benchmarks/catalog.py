"""The benchmark's networks. Standard library only."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Network:
    """`origin` says what writes the TOSA graph:

    script: networks/make_networks.py in the shared folder, as TOSA 0.80.
    tflite: Arm's converter, from a trained model in the shared folder.
    keras: Arm's converter, from a model in export_keras.py.
    torch: ExecuTorch's Arm backend, from a model in export_torch.py.
    variant: Arm's converter, from a model in variants.py.

    Nothing has been tuned to an `extra` network.
    """

    name: str
    origin: Literal["script", "tflite", "keras", "torch", "variant"]
    source: str = ""
    extra: bool = False

    @property
    def dtype(self) -> str:
        return self.name.rpartition("_")[2]


KERAS = ["mobilenet_v3", "efficientnet", "densenet", "inception", "unet", "detector", "shufflenet"]
KERAS += ["segmenter", "upscaler", "speech", "transformer", "recurrent", "convnext", "regnet", "stylist"]
NETWORKS = [
    Network("mobilenet_v2_i8", "script"),
    Network("mobilenet_v2_f32", "script"),
    Network("resnet18_i8", "script"),
    Network("resnet18_f32", "script"),
    Network("resnet50_i8", "script"),
    Network("resnet50_f32", "script"),
    Network("encoder_f32", "script"),
    Network("tfl_anomaly_i8", "tflite", "ad01_int8"),
    Network("tfl_keywords_i8", "tflite", "kws_ref_model"),
    Network("tfl_keywords_f32", "tflite", "kws_ref_model_float32"),
    Network("tfl_resnet8_i8", "tflite", "pretrainedResnet_quant"),
    Network("tfl_resnet8_f32", "tflite", "pretrainedResnet"),
    Network("tfl_person_i8", "tflite", "vww_96_int8"),
    Network("tfl_person_f32", "tflite", "vww_96_float"),
    Network("tfl_mobilenet_v2_i8", "tflite", "mobilenet_v2_quantized_1x3x224x224"),
    Network("et_resnet18_i8", "torch", "resnet18"),
    Network("et_resnet18_f32", "torch", "resnet18"),
    Network("et_minilm_i8", "torch", "minilm"),
    Network("et_minilm_f32", "torch", "minilm"),
    Network("narrow_mobilenet_i8", "variant", "narrow_mobilenet"),
    Network("narrow_mobilenet_f32", "variant", "narrow_mobilenet"),
    Network("batched_resnet_i8", "variant", "batched_resnet"),
    Network("batched_resnet_f32", "variant", "batched_resnet"),
    Network("wide_kernels_i8", "variant", "wide_kernels"),
    Network("wide_kernels_f32", "variant", "wide_kernels"),
    Network("et_vit_tiny_f32", "torch", "vit_tiny"),
    Network("et_decoder_step_f32", "torch", "decoder_step"),
    Network("et_resnet18_i16", "torch", "resnet18"),
    Network("et_resnet18_f16", "torch", "resnet18"),
    Network("plain_stack_i8", "variant", "plain_stack", extra=True),
    Network("plain_stack_f32", "variant", "plain_stack", extra=True),
    Network("batched_separable_i8", "variant", "batched_separable", extra=True),
    Network("batched_separable_f32", "variant", "batched_separable", extra=True),
    *(Network(f"keras_{name}_{dtype}", "keras", name) for name in KERAS for dtype in ("i8", "f32")),
]
