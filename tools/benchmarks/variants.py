"""Convolutional networks with other widths, resolutions, kernel sizes and batch sizes than the usual ones.

Each takes the layer builder of the shared folder's networks/net.py, and returns the outputs.
"""

from typing import Any


def narrow_mobilenet(net: Any) -> list[Any]:
    """Inverted residuals at 176 x 144, with 5 x 5 depthwise layers and widths that fill no vector."""
    x = net.conv(net.input([1, 176, 144, 3]), 24, 3, 2, "relu6")
    for expand, channels, kernel, stride, repeats in [
        (3, 20, 3, 2, 2),
        (3, 40, 5, 2, 3),
        (6, 72, 5, 2, 3),
        (6, 136, 3, 2, 3),
    ]:
        for i in range(repeats):
            y = net.conv(x, x.shape[3] * expand, act="relu6")
            y = net.conv(
                net.conv(y, y.shape[3], kernel, 1 if i else stride, "relu6", depthwise=True), channels
            )
            x = net.add(x, y) if i else y
    return [net.conv(net.global_pool(net.conv(x, 600, act="relu6")), 365)]


def batched_resnet(net: Any) -> list[Any]:
    """Basic residual blocks on a batch of six 72 x 72 images."""
    x = net.conv(net.input([6, 72, 72, 3]), 48, 3, 2, "relu")
    for width in (48, 96, 192):
        x = x if width == 48 else net.conv(x, width, 3, 2, "relu")
        for _ in range(2):
            x = net.add(x, net.conv(net.conv(x, width, 3, act="relu"), width, 3), "relu")
    return [net.conv(net.global_pool(x), 100)]


def wide_kernels(net: Any) -> list[Any]:
    """Dense 9 x 9, 5 x 5 and 2 x 2 layers and a 7 x 7 depthwise one, on an image of odd size."""
    x = net.max_pool(net.conv(net.input([1, 131, 131, 1]), 40, 9, 1, "relu"), 3, 2)
    x = net.conv(net.conv(x, 56, 5, 1, "relu"), 112, 2, 2, "relu")
    x = net.conv(net.conv(x, 112, 7, 1, "relu", depthwise=True), 160, 5, 2, "relu")
    return [net.conv(net.global_pool(x), 50)]


def plain_stack(net: Any) -> list[Any]:
    """3 x 3 layers between pools, as in VGG, at 100 x 76."""
    x = net.input([1, 100, 76, 3])
    for width, repeats in [(40, 2), (80, 2), (176, 3), (288, 2)]:
        for _ in range(repeats):
            x = net.conv(x, width, 3, act="relu")
        x = net.max_pool(x, 2, 2)
    return [net.conv(net.conv(net.global_pool(x), 640, act="relu"), 200)]


def batched_separable(net: Any) -> list[Any]:
    """Depthwise and pointwise layers in turn, on a batch of three 128 x 160 images."""
    x = net.conv(net.input([3, 128, 160, 3]), 24, 3, 2, "relu6")
    for width, stride in [(48, 1), (96, 2), (96, 1), (192, 2), (192, 1), (384, 2), (384, 1), (768, 2)]:
        x = net.conv(net.conv(x, x.shape[3], 3, stride, "relu6", depthwise=True), width, act="relu6")
    return [net.conv(net.global_pool(x), 120)]
