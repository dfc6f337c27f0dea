import pickle

import numpy as np
import onnx
import onnx_graphsurgeon as gs
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse, text
from tests.support.weights import factor, scaling

SCALE = text("g (float[2] x) => (float[2] y) <float[2] w = {2, 3}> { [scale] y = Mul (x, w) }")
X = {"x": np.ones(2, np.float32)}


@pytest.mark.parametrize("form", ["text", "proto", "bytes", "path", "str", "surgeon", "windows text"])
def test_every_form_of_a_model_gives_the_same_values(form, tmp_path):
    proto, path = onnx.parser.parse_model(SCALE), tmp_path / "MÖDEL one.ONNX"
    path.write_bytes(proto.SerializeToString())
    (tmp_path / "m.onnxtxt").write_text(SCALE, encoding="utf-8-sig", newline="\r\n")
    source = {
        "text": SCALE,
        "proto": proto,
        "bytes": path.read_bytes(),
        "path": path,
        "str": str(path),
        "surgeon": gs.import_onnx(proto),
        "windows text": tmp_path / "m.onnxtxt",
    }[form]
    assert in_runtime(ol.load(source), X)[0].tolist() == [2, 3]


def test_a_proto_is_left_as_it_was():
    proto = onnx.parser.parse_model(text("g (float[2] x) => (float[2] y) { y = Relu (x) }"))
    before = proto.SerializeToString()
    ol.load(proto).cast("float16")
    assert proto.SerializeToString() == before


@pytest.mark.parametrize(
    ("content", "verdict"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04archive/data.pkl", "PyTorch checkpoint"),
        (pickle.dumps({"weights": 1}), "pickle"),
        (onnx.parser.parse_model(SCALE).SerializeToString()[:30], "truncated"),
    ],
)
def test_what_is_no_model_is_named_for_what_it_is(content, verdict, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ol.LoadError, match=verdict):
        ol.load(tmp_path / "model.onnx")


def test_an_empty_text_file_is_called_empty(tmp_path):
    (tmp_path / "m.onnxtxt").touch()
    with pytest.raises(ol.LoadError, match="is empty"):
        ol.load(tmp_path / "m.onnxtxt")


def test_a_misspelt_path_gets_a_suggestion(tmp_path):
    ol.load(SCALE).save(tmp_path / "model.onnx")
    with pytest.raises(ol.LoadError, match=r"Did you mean 'model\.onnx'"):
        ol.load(tmp_path / "modle.onnx")


def test_missing_and_repeated_names_are_made_up_the_same_way_each_time():
    graph = "g (float[2] x) => (float[2] y) { [twin] a = Relu (x) [twin] b = Neg (a) y = Abs (b) }"
    assert names(parse(graph).nodes) == names(parse(graph).nodes) == ["twin", "twin_1", "Abs_y"]


def test_sibling_subgraphs_get_tensors_of_their_own_names():
    model = parse("""g (bool c, float[2] x) => (float[2] y) {
        y = If (c) <then_branch = a () => (float[2] r) { r = Relu (x) },
                    else_branch = b () => (float[2] r) { r = Neg (x) }> }""")
    assert len({node.outputs[0].name for node in model.nodes}) == 3
    assert in_runtime(model, {"c": np.array(False), **X})[0].tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("body", "problem"), [("a = Add (x, y) y = Relu (a)", "form a cycle"), ("y = Add (x, ghost)", "'ghost'")]
)
def test_a_broken_graph_opens_and_says_why_it_cannot_change(body, problem):
    model = parse(f"g (float[2] x) => (float[2] y) {{ {body} }}")
    assert "<img" in model._repr_html_()
    with pytest.raises(ol.TransformError, match=problem):
        model.cast("float16")


def test_unsorted_nodes_cast_and_run():
    model = parse("g (float[2] x) => (float[2] y) { y = Neg (a) a = Relu (x) }").cast("float16")
    assert_valid(model)
    assert model.run(X)["y"].tolist() == [-1, -1]


def test_a_map_output_and_a_sparse_weight_survive():
    proto = onnx.parser.parse_model(SCALE)
    del proto.graph.initializer[:]
    values, where = onnx.numpy_helper.from_array(np.float32([5]), "w"), onnx.numpy_helper.from_array(np.int64([1]))
    proto.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, where, [2]))
    scores = onnx.helper.make_map_type_proto(onnx.TensorProto.INT64, onnx.helper.make_tensor_type_proto(1, []))
    proto.graph.output.append(onnx.helper.make_value_info("scores", onnx.helper.make_sequence_type_proto(scores)))
    proto.graph.node.append(
        onnx.helper.make_node("ZipMap", ["y"], ["scores"], domain="ai.onnx.ml", classlabels_int64s=[7, 8])
    )
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    model = ol.load(proto)
    assert model.to_proto().graph.output[1] == proto.graph.output[1]
    assert model.cast("float16").run(X)["scores"] == [{7: 0, 8: 5}]


@pytest.mark.parametrize("suffix", [".json", ".onnxjson", ".textproto", ".pbtxt", ".txtpb", ".prototxt"])
def test_json_and_textproto_load_as_onnx_writes_them(suffix, tmp_path):
    onnx.save(onnx.parser.parse_model(SCALE), path := tmp_path / f"m{suffix}")
    (windows := tmp_path / f"W{suffix.upper()}").write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    for source in (path, windows, path.read_text()):
        assert in_runtime(ol.load(source), X)[0].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("name", "content", "verdict"),
    [
        ("config.json", '{"hidden_size": 384}', "not an ONNX model in JSON.*hidden_size"),
        ("m.json", "{}", "without a graph"),
        ("m.json", "[1, 2]", "not an ONNX model in JSON"),
        ("m.json", '{"graph": ' + '{"node": [{"attribute": [{"g": ' * 500 + "{}" + "}]}]}" * 500 + "}", "deep"),
        ("caffe.prototxt", 'layer { name: "conv1" }', "not an ONNX model in textproto"),
        ("m.textproto", "graph {" + "node { attribute { g {" * 5000, "deep"),
        ("m.onnx", '{"irVersion": "9"}', "is JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_text_that_is_no_model_says_why(name, content, verdict, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(ol.LoadError, match=verdict):
        ol.load(tmp_path / name)


@pytest.mark.parametrize(
    ("address", "revision"),
    [("", None), ("@v1.0", "v1.0"), ("@refs/pr/3", "refs/pr/3"), ("@dev%2Fhalf", "dev/half")],
)
def test_a_hub_address_gives_its_revision_to_the_graph_and_the_weights(address, revision, tmp_path, monkeypatch):
    scaling(2).save(tmp_path / "m.onnx", external_data=True)
    asked = []

    def download(repo, file, revision):
        asked.append((repo, file, revision))
        return tmp_path / file.removeprefix("onnx/")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert factor(f"hf://owner/repo{address}/onnx/m.onnx") == 2
    assert asked == [("owner/repo", file, revision) for file in ("onnx/m.onnx", "onnx/m.onnx.data")]
