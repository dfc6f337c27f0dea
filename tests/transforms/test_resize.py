import numpy as np
import onnx_graphsurgeon as gs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse, sample

MODES = st.sampled_from(["nearest", "linear", "cubic"])
COORDINATES = st.sampled_from(["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"])


def resize(shape, *, scales=None, sizes=None, attributes='mode = "nearest"', opset=18):
    given_ = f"float[4] s = {{1, 1, {scales}}}" if scales else f"int64[4] s = {{1, 1, {sizes}}}"
    empty = "e" if opset < 13 else ""
    operands = f"x, {empty}, s" if scales else f"x, {empty}, {empty}, s"
    return parse(
        f"g (float[1,1,{shape}] x) => (float[1,1,?,?] y) <{given_}, float[0] e = {{}}> "
        f"{{ [up] y = Resize <{attributes}> ({operands}) }}",
        opset,
    )


def assert_same(model, converted, height, width):
    assert_valid(converted)
    x = {"x": np.random.default_rng(0).uniform(size=(1, 1, height, width)).astype(np.float32)}
    np.testing.assert_allclose(in_runtime(converted, x)[0], in_runtime(model, x)[0], atol=1e-5)


@pytest.mark.parametrize("opset", [11, 13, 18, 19])
@pytest.mark.parametrize("shape", ["5,7", "H,W"])
def test_whole_scales_become_sizes_and_come_back(shape, opset):
    model = resize(shape, scales="2, 3", attributes='mode = "linear"', opset=opset)
    sized = model.convert_resize(to="sizes")
    assert sized.nodes[-1].inputs[3].dtype == np.int64
    assert_same(model, sized, 5, 7)
    assert_same(model, sized.convert_resize(to="scales"), 5, 7)


@settings(max_examples=150)
@given(
    st.integers(2, 40),
    st.integers(1, 60),
    st.sampled_from([0.5, 0.7, 1.3, 1.5, 2.5]),
    MODES,
    COORDINATES,
    st.booleans(),
)
def test_a_conversion_gives_the_same_values_or_refuses(length, size, scale, mode, coordinates, is_open):
    attributes = f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}"'
    shape = "H,4" if is_open else f"{length},4"
    for to, given_ in (("sizes", {"scales": f"{scale}, 2"}), ("scales", {"sizes": f"{size}, 8"})):
        model = resize(shape, attributes=attributes, **given_)
        try:
            converted = model.convert_resize(to=to)
        except ol.TransformError as error:
            assert "Resize 'up'" in str(error)
        else:
            assert_same(model, converted, length, 4)


@pytest.mark.parametrize(("scale", "size"), [(1.5, 7), (1.1, 5)])
def test_a_scale_that_samples_elsewhere_than_any_size_is_refused(scale, size):
    with pytest.raises(ol.TransformError, match=f"takes axis 2 from 5 to {size}"):
        resize("5,4", scales=f"{scale}, 2", attributes='mode = "linear"').convert_resize(to="sizes")


def test_only_the_chosen_resize_is_converted(unet):
    converted = unet.model.convert_resize("/up.0/Resize")
    assert [(change.node, change.applied) for change in converted.changes] == [("/up.0/Resize", True)]
    assert [len(node.inputs) for node in converted.select(op="Resize")] == [4, 3]
    np.testing.assert_array_equal(in_runtime(converted, unet.inputs), in_runtime(unet.model, unet.inputs))


def test_cast_resize_io_widens_each_resize_and_twice_equals_once(unet):
    once = unet.model.cast("float16").cast_resize_io()
    assert_valid(once)
    assert all(node.inputs[0].dtype == node.outputs[0].dtype == np.float32 for node in once.select(op="Resize"))
    assert all(node.outputs[0].dtype == np.float16 for node in once.select(op="Concat"))
    assert names(once.cast_resize_io().nodes) == names(once.nodes)
    np.testing.assert_allclose(in_runtime(once, unet.inputs), in_runtime(unet.model, unet.inputs), atol=1e-2)


def test_a_bare_graphsurgeon_graph_is_edited_in_place():
    x, roi, scales, y = (gs.Variable(name, np.float16) for name in ("x", "roi", "scales", "y"))
    node = gs.Node("Resize", inputs=[x, roi, scales], outputs=[y])
    graph = gs.Graph([node])
    for _ in range(2):
        assert ol.cast_resize_io(graph) is graph
        assert [n.op for n in graph.nodes] == ["Cast", "Cast", "Cast", "Resize", "Cast"]
        assert [tensor.dtype for tensor in (*node.inputs, *node.outputs)] == [np.float32] * 4
        assert graph.nodes[-1].outputs[0] is y


def test_a_graphsurgeon_graph_without_types_has_them_inferred(unet):
    graph = unet.model.cast("float16").to_graphsurgeon()
    edited = ol.load(ol.cast_resize_io(graph))
    assert_valid(edited)
    assert all(node.outputs[0].dtype == np.float32 for node in edited.select(op="Resize"))


def test_set_resize_mode_gives_what_a_model_written_that_way_gives():
    changed = resize("5,7", scales="2, 3").set_resize_mode(mode="cubic", coordinates="align_corners")
    written = resize(
        "5,7", scales="2, 3", attributes='mode = "cubic", coordinate_transformation_mode = "align_corners"'
    )
    assert_same(written, changed, 5, 7)
    assert changed.changes[0].kind == "resize_mode"


def test_a_mode_that_the_opset_lacks_names_the_way_out():
    with pytest.raises(ol.TransformError, match=r"Resize 'up' cannot use half_pixel_symmetric .* to_opset\(19\)"):
        resize("5,7", scales="2, 3").set_resize_mode(coordinates="half_pixel_symmetric")
    with pytest.raises(ol.InputError, match="Did you mean 'linear'"):
        resize("5,7", scales="2, 3").set_resize_mode(mode="bilinear")


def test_a_resize_in_a_function_is_not_converted_for_one_of_its_calls():
    model = parse("""g (float[1,1,4,4] a, float[1,1,6,6] b) => (float[1,1,8,8] y, float[1,1,12,12] z) {
        y = local.Up (a) z = local.Up (b) }
        <domain: "local", opset_import: ["" : 18]> Up (x) => (r) {
            s = Constant <value = float[4] {1, 1, 2, 2}> () r = Resize (x, , s) }""")
    assert [out.shape[-1] for out in in_runtime(model.convert_resize(), sample(model))] == [8, 12]


def test_cast_resize_io_leaves_sizes_and_omitted_inputs_as_they_are():
    model = resize("5,7", sizes="10, 9").cast("float16", keep_io=False).cast_resize_io()
    (node,) = model.select(op="Resize")
    assert [tensor and tensor.dtype for tensor in node.inputs] == [np.float32, None, None, np.int64]
    assert model.outputs[0].dtype == np.float16


def test_interpolated_integers_convert_only_by_an_exact_scale():
    model = parse("""g (uint8[1,2,3,7] x) => (uint8[1,2,7,7] y) <int64[4] s = {1, 2, 7, 7}> {
        [up] y = Resize <mode = "linear"> (x, , , s) }""")
    with pytest.raises(ol.TransformError, match="'up' interpolates integers"):
        model.convert_resize(to="scales")
