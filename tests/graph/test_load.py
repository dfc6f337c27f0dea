import pickle

import numpy as np
import onnx
import onnx_graphsurgeon as gs
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse, text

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


@pytest.fixture
def external(tmp_path):
    onnx.save(ol.examples.unet().model.to_proto(), tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    return tmp_path / "m.onnx"


def test_weights_open_through_links_as_in_a_download_cache(external, tmp_path, unet):
    (tmp_path / "snapshot").mkdir()
    for name in ("m.onnx", "w.bin"):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / name)
    found = ol.load(tmp_path / "snapshot/m.onnx").run(unet.inputs)["mask"]
    np.testing.assert_allclose(found, in_runtime(external, unet.inputs)[0], atol=1e-6)


def test_missing_external_weights_are_named(external):
    external.with_name("w.bin").unlink()
    with pytest.raises(ol.LoadError, match=r"w\.bin, which is missing"):
        ol.load(external)


def test_weights_outside_the_folder_are_refused(external):
    proto = onnx.load(external, load_external_data=False)
    next(w for w in proto.graph.initializer if w.external_data).external_data[0].value = "../w.bin"
    external.write_bytes(proto.SerializeToString())
    with pytest.raises(ol.LoadError, match="outside the model's folder"):
        ol.load(external)
