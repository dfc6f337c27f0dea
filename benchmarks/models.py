"""Models of any size, made in code."""

from pathlib import Path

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


def heavy(path: Path, layers: int = 32, width: int = 4096) -> Path:
    """Over 2 GB of weights, in a file beside the model."""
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
    path.write_bytes(model.SerializeToString())
    return path
