"""Models of any size, made in code."""

from pathlib import Path

import numpy as np
import onnx

_HEADER = '<ir_version: 9, opset_import: ["" : 18]>'


def chain(blocks: int, *, scoped: bool = False) -> onnx.ModelProto:
    """Five nodes and a weight for each block. Scopes hold 50 blocks each."""
    weights = ", ".join(f"float[4] w{i} = {{1, 2, 3, 4}}" for i in range(blocks))
    step = """a{0} = Mul (t{0}, w{0}) s{0} = Shape (a{0}) r{0} = Reshape (a{0}, s{0})
        e{0} = Tanh (r{0}) t{1} = Add (e{0}, t{0})"""
    body = " ".join(step.format(i, i + 1) for i in range(blocks))
    model = onnx.parser.parse_model(f"{_HEADER} g (float[N,4] t0) => (float[N,4] t{blocks}) <{weights}> {{ {body} }}")
    for index, node in enumerate(model.graph.node if scoped else ()):
        node.name = f"/stage.{index // 250}/block.{index // 5 % 50}/{node.op_type}"
    return model


def grid(side: int) -> onnx.ModelProto:
    """`side` rows of `side` nodes, each of which reads two of the row above."""
    cells = ((row, column) for row in range(side) for column in range(side))
    body = " ".join(
        f'["/row.{r}/Mul_{c}"] t{r + 1}_{c} = Mul ({f"t{r}_{c}, t{r}_{min(c + 1, side - 1)}" if r else "x, x"})'
        for r, c in cells
    )
    return onnx.parser.parse_model(f"{_HEADER} g (float[4] x) => (float[4] t{side}_0) {{ {body} }}")


def heavy(path: Path, layers: int = 32, width: int = 4096, *, seeded: bool = False) -> Path:
    """Over 2 GB of weights, in a file beside the model. They are zeros, which take no room, unless `seeded`."""
    body = " ".join(f'["/layer.{i}/MatMul"] t{i + 1} = MatMul (t{i}, w{i})' for i in range(layers))
    model = onnx.parser.parse_model(f"{_HEADER} g (float[N,{width}] t0) => (float[N,{width}] t{layers}) {{ {body} }}")
    size = 4 * width * width
    for i in range(layers):
        weight = model.graph.initializer.add(name=f"w{i}", data_type=onnx.TensorProto.FLOAT, dims=[width, width])
        weight.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": "heavy.data", "offset": i * size, "length": size}.items():
            weight.external_data.add(key=key, value=str(value))
    with path.with_name("heavy.data").open("wb") as file:
        file.truncate(layers * size)
        for i in range(layers * seeded):
            (np.random.default_rng(i).standard_normal(width * width, np.float32) * width**-0.5).tofile(file)
    path.write_bytes(model.SerializeToString())
    return path


def resnet() -> onnx.ModelProto:
    """ResNet-18 with seeded weights, named as PyTorch exports it: `pixel_values` [N,3,224,224] to `logits` [N,1000]."""
    model = onnx.parser.parse_model(
        f"{_HEADER} resnet18 (float[N,3,224,224] pixel_values) => (float[N,1000] logits) {{}}"
    )
    rng = np.random.default_rng(0)

    def add(op: str, scope: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [item if isinstance(item, str) else f"{scope}.weight{i}" for i, item in enumerate(inputs)]
        weights = ((item, name) for item, name in zip(inputs, names, strict=True) if not isinstance(item, str))
        model.graph.initializer.extend(onnx.numpy_helper.from_array(w.astype("float32"), name) for w, name in weights)
        output = "logits" if op == "Gemm" else f"{scope}/{op}_output_0"
        model.graph.node.append(onnx.helper.make_node(op, names, [output], f"{scope}/{op}", **attributes))
        return output

    def conv(scope: str, x: str, source: int, width: int, size: int, stride: int) -> str:
        weight = rng.normal(0, (source * size * size) ** -0.5, (width, source, size, size))
        x = add("Conv", f"{scope}/conv", x, weight, strides=[stride] * 2, pads=[size // 2] * 4)
        scale, variance = rng.uniform(0.5, 1.5, (2, width))
        return add("BatchNormalization", f"{scope}/bn", x, scale, *rng.normal(0, 0.1, (2, width)), variance)

    x, source = add("Relu", "/stem", conv("/stem", "pixel_values", 3, 64, 7, 2)), 64
    x = add("MaxPool", "/stem", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for index, width in enumerate([64, 64, 128, 128, 256, 256, 512, 512]):
        scope, stride = f"/layer{index // 2 + 1}/block.{index % 2}", width // source
        y = add("Relu", f"{scope}/first", conv(f"{scope}/first", x, source, width, 3, stride))
        y = conv(f"{scope}/second", y, width, width, 3, 1)
        skip = x if stride == 1 else conv(f"{scope}/downsample", x, source, width, 1, stride)
        x, source = add("Relu", scope, add("Add", scope, y, skip)), width
    x = add("Flatten", "/head", add("GlobalAveragePool", "/head", x))
    add("Gemm", "/head", x, rng.normal(0, 0.04, (1000, 512)), rng.normal(0, 0.1, 1000), transB=1)
    return model
