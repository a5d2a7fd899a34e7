"""Exports one Keras network with seeded weights to TFLite. These have more in them than convolutions.

Runs in the `tensorflow` environment: python -m benchmarks.export_keras MODEL TYPE FILE
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import applications, layers, ops


def conv(x: Any, width: int, kernel: int = 1, stride: int = 1, act: str | None = "relu", **more: Any) -> Any:
    x = layers.Conv2D(width, kernel, stride, "same", use_bias=False, **more)(x)
    return layers.Activation(act)(layers.BatchNormalization()(x))


def dense(x: Any, width: int, act: str | None = None) -> Any:
    return layers.Dense(width, act, bias_initializer="random_normal")(x)


def depthwise(x: Any, stride: int) -> Any:
    return layers.BatchNormalization()(layers.DepthwiseConv2D(3, stride, "same", use_bias=False)(x))


def unet(x: Any) -> Any:
    """Transposed convolutions, joined to what was kept on the way down."""
    kept = []
    for width in (16, 32, 64):
        kept.append(conv(conv(x, width, 3), width, 3))
        x = layers.MaxPool2D()(kept[-1])
    x = conv(x, 128, 3)
    for skip in reversed(kept):
        width = skip.shape[-1]
        x = ops.concatenate([layers.Conv2DTranspose(width, 2, 2)(x), skip], -1)
        x = conv(conv(x, width, 3), width, 3)
    return layers.Conv2D(2, 1, activation="sigmoid")(x)


def detector(x: Any) -> Any:
    """As YOLO: SiLU, split and joined channels, a chain of wide pools, and a nearest upsampling."""

    def stage(x: Any, width: int) -> Any:
        parts = ops.split(conv(x, width, act="silu"), 2, -1)
        inner = conv(conv(parts[1], width // 2, 3, act="silu"), width // 2, 3, act="silu")
        return conv(ops.concatenate([*parts, parts[1] + inner], -1), width, act="silu")

    levels = [conv(x, 16, 3, 2, "silu")]
    for width in (32, 64, 128, 256):
        levels.append(stage(conv(levels[-1], width, 3, 2, "silu"), width))
    pools = [conv(levels[-1], 128, act="silu")]
    for _ in range(3):
        pools.append(layers.MaxPool2D(5, 1, "same")(pools[-1]))
    x = layers.UpSampling2D()(conv(ops.concatenate(pools, -1), 256, act="silu"))
    return layers.Conv2D(84, 1)(stage(ops.concatenate([x, levels[-2]], -1), 128))


def shufflenet(x: Any) -> Any:
    """Half of the channels go round each block, and the halves are interleaved."""
    x = layers.MaxPool2D(3, 2, "same")(conv(x, 24, 3, 2))
    for half, repeats in [(58, 4), (116, 8), (232, 4)]:
        for i in range(repeats):
            left, right = ops.split(x, 2, -1) if i else (conv(depthwise(x, 2), half), x)
            right = conv(depthwise(conv(right, half), 1 if i else 2), half)
            pixels = left.shape[:3]
            x = ops.reshape(ops.concatenate([left, right], -1), (*pixels, 2, half))
            x = ops.reshape(ops.transpose(x, (0, 1, 2, 4, 3)), (*pixels, 2 * half))
    return layers.Dense(1000)(layers.GlobalAveragePooling2D()(conv(x, 1024)))


def segmenter(x: Any) -> Any:
    """As DeepLab: dilated layers side by side, then bilinear resizing back to the image."""
    x = conv(x, 32, 3, 2)
    for width, stride in [(64, 2), (128, 2), (128, 1), (192, 1)]:
        x = conv(ops.relu(depthwise(x, stride)), width)
    x = ops.concatenate([conv(x, 64), *(conv(x, 64, 3, dilation_rate=rate) for rate in (2, 4, 6))], -1)
    return layers.UpSampling2D(8, interpolation="bilinear")(layers.Conv2D(21, 1)(conv(x, 96)))


def upscaler(x: Any) -> Any:
    """Few channels on many pixels, leaky units, and channels that become pixels."""
    for width, kernel in [(32, 5), (12, 1), (12, 3), (12, 3), (32, 1)]:
        x = conv(x, width, kernel, act="leaky_relu")
    return layers.Lambda(lambda x: tf.nn.depth_to_space(x, 3))(layers.Conv2D(27, 3, padding="same")(x))


def speech(x: Any) -> Any:
    """Gated layers along time alone, causal and dilated."""
    x = layers.Conv1D(96, 5, padding="same")(x)
    for rate in (1, 2, 4, 8, 16, 32):
        value, gate = ops.split(layers.Conv1D(192, 3, padding="causal", dilation_rate=rate)(x), 2, -1)
        x = x + layers.Conv1D(96, 1)(ops.tanh(value) * ops.sigmoid(gate))
    return layers.Dense(29, activation="softmax")(x)


def transformer(x: Any) -> Any:
    for _ in range(3):
        y = layers.LayerNormalization()(x)
        q, k, v = (ops.transpose(layers.Reshape((-1, 4, 40))(dense(y, 160)), (0, 2, 1, 3)) for _ in range(3))
        y = ops.softmax(ops.matmul(q, ops.transpose(k, (0, 1, 3, 2))) / 6.3) @ v
        x = x + dense(layers.Reshape((-1, 160))(ops.transpose(y, (0, 2, 1, 3))), 160)
        x = x + dense(dense(layers.LayerNormalization()(x), 640, "silu"), 160)
    return x


def convnext(x: Any) -> Any:
    """Wide depthwise layers, and a normalisation of each pixel."""
    for width, patch in [(40, 4), (80, 2), (160, 2)]:
        x = layers.Conv2D(width, patch, patch)(x)
        for _ in range(2):
            y = layers.LayerNormalization()(layers.DepthwiseConv2D(7, padding="same")(x))
            x = x + layers.Dense(width)(layers.Dense(4 * width, "silu")(y))
    return layers.Dense(100)(layers.GlobalAveragePooling2D()(x))


def regnet(x: Any) -> Any:
    """Convolutions in groups of 16 channels, which TOSA spells out one by one."""
    x = conv(x, 32, 3, 2)
    for width, repeats in [(32, 1), (64, 2), (160, 4), (384, 3)]:
        for i in range(repeats):
            y = conv(conv(x, width), width, 3, 1 if i else 2, groups=width // 16)
            x = ops.relu(conv(y, width, act=None) + (x if i else conv(x, width, 1, 2, None)))
    return layers.Dense(1000)(layers.GlobalAveragePooling2D()(x))


def recurrent(x: Any) -> Any:
    """An LSTM, unrolled."""
    return layers.Dense(12)(layers.LSTM(128, unroll=True)(x))


def stylist(x: Any) -> Any:
    """Mirrored padding, a normalisation of each channel over its image, and a wide layer at either end."""

    def block(x: Any, width: int, kernel: int, stride: int = 1) -> Any:
        sides = (kernel // 2, kernel // 2)
        x = layers.Conv2D(width, kernel, stride)(ops.pad(x, [(0, 0), sides, sides, (0, 0)], "reflect"))
        return layers.LayerNormalization((1, 2), center=False, scale=False)(x)

    for width, kernel, stride in [(16, 9, 1), (32, 3, 2), (48, 3, 2)]:
        x = ops.relu(block(x, width, kernel, stride))
    for _ in range(3):
        x = x + block(ops.relu(block(x, 48, 3)), 48, 3)
    for width in (32, 16):
        x = ops.relu(block(layers.UpSampling2D()(x), width, 3))
    return layers.Conv2D(3, 9, padding="same", activation="tanh")(x)


def stock(name: str) -> Callable[[Any], Any]:
    return lambda x: (
        getattr(applications, name)(weights=None, input_tensor=x, classifier_activation=None).output
    )


STOCK = {
    "mobilenet_v3": ("MobileNetV3Small", 224),
    "efficientnet": ("EfficientNetB0", 224),
    "densenet": ("DenseNet121", 128),
    "inception": ("InceptionV3", 171),
}
MODELS: dict[str, tuple[Callable[[Any], Any], tuple[int, ...]]] = {
    **{name: (stock(kind), (size, size, 3)) for name, (kind, size) in STOCK.items()},
    "unet": (unet, (128, 160, 1)),
    "detector": (detector, (256, 320, 3)),
    "shufflenet": (shufflenet, (224, 224, 3)),
    "segmenter": (segmenter, (256, 256, 3)),
    "upscaler": (upscaler, (120, 160, 3)),
    "speech": (speech, (400, 40)),
    "transformer": (transformer, (150, 160)),
    "convnext": (convnext, (160, 160, 3)),
    "regnet": (regnet, (192, 192, 3)),
    "recurrent": (recurrent, (24, 40)),
    "stylist": (stylist, (128, 128, 3)),
}


def main(name: str, dtype: str, path: Path) -> None:
    keras.utils.set_random_seed(1)
    build, shape = MODELS[name]
    image = keras.Input(shape, batch_size=1)
    model, sample = keras.Model(image, build(image)), np.random.default_rng(1).random((1, *shape), "f4")
    # Untrained layers shrink their inputs to nothing, until the normalisations have seen some.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0
            # With half of their units off, the deepest would magnify rounding until no two runtimes agreed.
            if name in STOCK:
                layer.beta.assign(ops.ones_like(layer.beta))
    model(sample, training=True)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if dtype == "i8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: [[sample]]
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    path.write_bytes(converter.convert())


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
