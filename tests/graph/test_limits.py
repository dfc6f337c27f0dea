import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support.models import in_runtime, text


def nested(depth):
    body = "y0 = Relu (x)"
    for level in range(depth):
        other = f"e () => (float[2] n{level}) {{ n{level} = Neg (x) }}"
        body = f"y{level + 1} = If (c) <then_branch = t () => (float[2] y{level}) {{ {body} }}, else_branch = {other}>"
    return text(f"g (float[2] x, bool c) => (float[2] y{depth}) {{ {body} }}")


def calls(depth, each):
    functions = ['<domain: "local", opset_import: ["" : 18]> F0 (t0) => (t1) { t1 = Relu (t0) }']
    for level in range(1, depth):
        body = " ".join(f"t{i + 1} = local.F{level - 1} (t{i})" for i in range(each))
        functions.append(f'<domain: "local", opset_import: ["local" : 1]> F{level} (t0) => (t{each}) {{ {body} }}')
    return text(f"g (float[2] x) => (float[2] y) {{ y = local.F{depth - 1} (x) }} " + " ".join(functions))


@pytest.mark.parametrize("source", [nested(24), calls(24, 1)], ids=["subgraphs", "calls"])
def test_a_model_at_the_limit_of_nesting_works(source):
    half = ol.load(source).cast("float16")
    assert half.check() == []
    assert "<img" in half._repr_html_()
    assert list(half.run().values()) != []


@pytest.mark.parametrize("source", [nested(25), nested(3000), calls(25, 1), calls(3000, 1)], ids=range(4))
def test_deeper_nesting_is_refused(source):
    with pytest.raises(ol.LoadError, match="more than 24 deep"):
        ol.load(source)


def test_a_file_that_is_too_deep_for_protobuf_says_so():
    data = b""  # From the inside out: an attribute, its node, that node's graph, and so on.
    for tag in [b"\x2a", b"\x0a", b"\x32"] * 50 + [b"\x2a", b"\x0a", b"\x3a"]:
        size = len(data)
        data = tag + (bytes([size]) if size < 128 else bytes([size % 128 + 128, size // 128])) + data
    with pytest.raises(ol.LoadError, match="more than 24 deep"):
        ol.load(data)


def test_calls_that_multiply_past_the_limit_are_refused():
    with pytest.raises(ol.LoadError, match="over 2,000,000 nodes"):
        ol.load(calls(20, 10))


@pytest.mark.integration
def test_weights_over_2_gb_open_through_links_cast_run_and_save_over_their_source(tmp_path):
    """Nine tables of 256 MB, which are zero but for the row that is read, and so take no room on disk."""
    rows, width, count = 2**16, 1024, 9
    lookups = " ".join(f"r{i} = Gather (w{i}, k)" for i in range(count))
    total = ", ".join(f"r{i}" for i in range(count))
    proto = onnx.parser.parse_model(text(f"g (int64 k) => (float[{width}] y) {{ {lookups} y = Sum ({total}) }}"))
    with (tmp_path / "blob").open("wb") as file:
        for i in range(count):
            weight = proto.graph.initializer.add(name=f"w{i}", data_type=1, dims=[rows, width], data_location=1)
            for key, value in {"location": "w.bin", "offset": i * rows * width * 4, "length": rows * width * 4}.items():
                weight.external_data.add(key=key, value=str(value))
            file.seek(((i + 1) * rows - 1) * width * 4)
            file.write(np.full(width, i, np.float32).tobytes())
    (folder := tmp_path / "snapshot").mkdir()
    (folder / "w.bin").symlink_to(tmp_path / "blob")
    (tmp_path / "graph").write_bytes(proto.SerializeToString())
    (path := folder / "model.onnx").symlink_to(tmp_path / "graph")
    inputs = {"k": np.array(rows - 1)}

    model = ol.load(path)
    assert model.check() == []
    assert model.edit(lambda graph: None).to_opset(13).run(inputs)["y"][0] == 36
    model.cast("float16", "Gather_r0").save(path)
    (data,) = folder.glob("model.onnx*.data")
    assert set(folder.iterdir()) == {path, data, folder / "w.bin"}
    assert in_runtime(path, inputs)[0][0] == 36
    assert model.tensor("w8").value[-1, 0] == 8
    data.unlink()
