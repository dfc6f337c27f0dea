"""A transformer block that float16 breaks."""

import numpy as np

from onnxlab.examples._sketch import Example, Sketch, Value

_WIDTH, _HEADS = 64, 4


def transformer_block() -> Example:
    """Attention and an MLP, each followed by a spelled-out LayerNorm. The first of those overflows in float16.

    Trained transformers often carry one channel of very large values. Here it lies near 310, which float16 holds.
    Its square does not.
    """
    net = Sketch("transformer_block")
    x = net.input("embeddings", ["batch", "tokens", _WIDTH])
    x = _norm(net, "attention_norm", net.op("Add", x, _attention(net, x)))
    x = _norm(net, "mlp_norm", net.op("Add", x, _mlp(net, x)))
    model = net.finish(x, "hidden", ["batch", "tokens", _WIDTH])
    return Example(model, {"embeddings": net.rng.normal(size=(2, 16, _WIDTH)).astype(np.float32)})


def _linear(net: Sketch, name: str, x: Value, inputs: int, outputs: int, outlier: float = 0) -> Value:
    bias = net.rng.normal(0, 0.1, outputs)
    bias[7] += outlier
    with net.scope(name):
        product = net.op("MatMul", x, net.weight("weight", net.rng.normal(0, inputs**-0.5, (inputs, outputs))))
        return net.op("Add", product, net.weight("bias", bias))


def _attention(net: Sketch, x: Value) -> Value:
    def heads(name: str, order: list[int]) -> Value:
        shape = net.weight("heads", [0, 0, _HEADS, _WIDTH // _HEADS], np.int64)
        return net.op("Transpose", net.op("Reshape", _linear(net, name, x, _WIDTH, _WIDTH), shape), perm=order)

    with net.scope("attention"):
        scores = net.op("MatMul", heads("query", [0, 2, 1, 3]), heads("key", [0, 2, 3, 1]))
        weights = net.op("Softmax", net.op("Mul", scores, net.weight("scale", (_WIDTH // _HEADS) ** -0.5)), axis=-1)
        mixed = net.op("Transpose", net.op("MatMul", weights, heads("value", [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        merged = net.op("Reshape", mixed, net.weight("merged", [0, 0, _WIDTH], np.int64))
        return _linear(net, "output", merged, _WIDTH, _WIDTH, outlier=310)


def _mlp(net: Sketch, x: Value) -> Value:
    with net.scope("mlp"):
        wide = _linear(net, "up", x, _WIDTH, 4 * _WIDTH)
        return _linear(net, "down", net.op("Mul", wide, net.op("Sigmoid", wide)), 4 * _WIDTH, _WIDTH)


def _norm(net: Sketch, name: str, x: Value) -> Value:
    with net.scope(name):
        last = net.weight("axes", [-1], np.int64)
        centred = net.op("Sub", x, net.op("ReduceMean", x, last))
        variance = net.op("ReduceMean", net.op("Pow", centred, net.weight("two", 2)), last)
        deviation = net.op("Sqrt", net.op("Add", variance, net.weight("epsilon", 1e-5)))
        scaled = net.op("Mul", net.op("Div", centred, deviation), net.weight("weight", net.rng.normal(1, 0.1, _WIDTH)))
        return net.op("Add", scaled, net.weight("bias", net.rng.normal(0, 0.1, _WIDTH)))
