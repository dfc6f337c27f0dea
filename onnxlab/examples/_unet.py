"""A U-Net."""

import numpy as np

from onnxlab.examples._sketch import Example, Sketch, Value


def unet() -> Example:
    """Two levels down and up again, with a nearest and a linear Resize. It casts to float16 without harm."""
    net = Sketch("unet")
    with net.scope("down.0"):
        fine = _block(net, net.input("image", ["batch", 3, 32, 32]), 3, 8)
    with net.scope("down.1"):
        coarse = _block(net, _pool(net, fine), 8, 16)
    with net.scope("middle"):
        x = _block(net, _pool(net, coarse), 16, 32)
    with net.scope("up.0"):
        x = _block(net, net.op("Concat", _enlarge(net, x, "nearest"), coarse, axis=1), 48, 16)
    with net.scope("up.1"):
        x = _block(net, net.op("Concat", _enlarge(net, x, "linear"), fine, axis=1), 24, 8)
    with net.scope("head"):
        x = net.op("Sigmoid", _conv(net, "conv", x, 8, 1))
    model = net.finish(x, "mask", ["batch", 1, 32, 32])
    return Example(model, {"image": net.rng.uniform(size=(1, 3, 32, 32)).astype(np.float32)})


def _conv(net: Sketch, name: str, x: Value, inputs: int, outputs: int) -> Value:
    with net.scope(name):
        weight = net.weight("weight", net.rng.normal(0, (2 / (9 * inputs)) ** 0.5, (outputs, inputs, 3, 3)))
        bias = net.weight("bias", net.rng.normal(0, 0.1, outputs))
        return net.op("Conv", x, weight, bias, kernel_shape=[3, 3], pads=[1, 1, 1, 1])


def _block(net: Sketch, x: Value, inputs: int, outputs: int) -> Value:
    x = net.op("Relu", _conv(net, "conv1", x, inputs, outputs))
    return net.op("Relu", _conv(net, "conv2", x, outputs, outputs))


def _pool(net: Sketch, x: Value) -> Value:
    return net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])


def _enlarge(net: Sketch, x: Value, mode: str) -> Value:
    return net.op("Resize", x, None, net.weight("scales", [1, 1, 2, 2]), mode=mode)
