import numpy as np

import onnxlab as ol
from onnxlab.graph.copy import working_copy
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder, can_be_output, remove_unread, replace_output, replace_value
from tests.support.models import in_runtime, parse

MODEL = parse("""g (float[2] x, bool c) => (float[2] a, float[2] y) <float[2] w = {10, 10}> {
    [add] a = Add (x, w)
    [choose] y = If (c) <then_branch = t () => (float[2] p) { [inner] p = Abs (a) },
                         else_branch = e () => (float[2] q) { q = Neg (x) }> }""")


def spliced(change):
    copy = working_copy(MODEL._ir, None)
    change(copy.graph[0].outputs[0], Builder(copy.graph[0], Namer.of(copy)))
    model = ol.Model(copy)
    assert not model.check()
    assert [output.name for output in model.outputs] == ["a", "y"]
    return model, np.stack(in_runtime(model, {"x": np.float32([1, 2]), "c": np.array(True)})).tolist()


def test_a_replacement_serves_outputs_and_subgraphs_under_the_old_name():
    def change(a, build):
        replace_value(a, build.op("Neg", a.producer().inputs[0]))
        assert [node.name for node in remove_unread([a])] == ["add"]

    model, values = spliced(change)
    assert values == [[-1, -2], [1, 2]]
    assert not model.to_proto().graph.initializer


def test_a_node_after_a_value_serves_its_consumers_and_only_on_request_the_output():
    def double(a, build):
        return build.after("Mul", a, build.constant(2, np.float32)).outputs[0]

    assert spliced(double)[1] == [[11, 12], [22, 24]]
    assert spliced(lambda a, build: replace_output(a, double(a, build)))[1] == [[22, 24], [22, 24]]


def test_only_an_inner_result_of_the_same_graph_can_become_an_output():
    model = parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { a = Add (x, w) y = Neg (a) }")
    values, graph = model._catalog.values, model._ir.graph
    assert [name for name, value in values.items() if can_be_output(value, graph)] == ["a"]
    assert not can_be_output(values["a"], MODEL._ir.graph)
