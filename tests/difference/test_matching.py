import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.disguise import WAYS, disguised
from tests.support.models import cases, in_runtime, names, parse, sample
from tests.support.strategies import graphs, subsets

ways, seeds = st.sampled_from(WAYS), st.integers(0, 99)


def found(diff):
    return {verb: sorted(names(records)) for verb, records in diff._lists.items() if records}


@given(graphs(), ways, seeds)
def test_names_and_the_order_of_nodes_make_no_difference(model, way, seed):
    other, _ = disguised(model, way, seed)
    diff = ol.diff(model, other)
    assert not diff
    ops = {node.name: node.op for node in other.nodes}
    assert [ops[diff.renamed.get(node.name, node.name)] for node in model.nodes] == [node.op for node in model.nodes]


@pytest.mark.parametrize("case", cases("cast"), ids=lambda case: case.stem)
def test_a_disguised_cast_has_only_new_casts_and_types(case):
    model = ol.load(case)
    assert not ol.diff(model, disguised(model, "shuffled")[0])
    diff = ol.diff(model, disguised(model.cast("float16"), "stripped")[0])
    assert diff.changed == diff.removed == ()
    assert {record.message for record in diff.added} <= {"Cast"}


@given(graphs(), ways, st.data())
def test_a_disguised_partial_cast_retypes_as_many_nodes_as_were_cast(model, way, data):
    chosen = data.draw(subsets(model))
    half, _ = disguised(model.cast("float16", chosen), way)
    diff = ol.diff(model, half)
    assert diff.changed == diff.removed == ()
    assert sorted(names(diff.added)) == sorted(names(half.select(op="Cast")))
    assert sum(record.kind == "node" for record in diff.retyped) == len(chosen)


@given(graphs(), ways, st.data())
def test_a_rewiring_that_changes_the_outputs_is_never_missed(model, way, data):
    proto = model.to_proto()
    index = data.draw(st.integers(0, len(proto.graph.node) - 1))
    earlier = ["x", "z", *(node.output[0] for node in proto.graph.node[:index])]
    proto.graph.node[index].input[0] = data.draw(st.sampled_from(earlier))
    other, _ = disguised(ol.load(proto), way)
    is_same = np.array_equal(in_runtime(model, sample(model)), in_runtime(other, sample(other)))
    assert ol.diff(model, other) or is_same
    assert len(ol.diff(model, proto).changed) <= 1


def edited(model, seed):
    """With a bypassed node, an inserted one, another operator and another weight. And the records to expect."""
    rng, proto = np.random.default_rng(seed), model.to_proto()
    graph, outputs = proto.graph, names(model.outputs)
    inner = [node for node in graph.node if node.output[0] not in outputs]
    gone = rng.choice([i for i, node in enumerate(inner) if node.op_type in ("Softmax", "Sqrt", "Erf", "Relu")])
    others = [i for i, node in enumerate(inner) if node.op_type in ("MatMul", "Conv") and abs(i - gone) > 1]
    gone, swapped, followed = (inner[i] for i in (gone, *rng.choice(others, 2, replace=False)))
    weights = [w for w in graph.initializer if w.data_type == onnx.TensorProto.FLOAT and w.dims]
    weight = weights[rng.integers(len(weights))]
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight) + 1, weight.name))
    swapped.op_type = "Mul"
    graph.node.insert(
        list(graph.node).index(followed) + 1, onnx.helper.make_node("Abs", ["before"], followed.output, "new")
    )
    followed.output[0] = "before"
    for node in graph.node:
        node.input[:] = [gone.input[0] if name == gone.output[0] else name for name in node.input]
    expected = {"added": ["new"], "removed": [gone.name], "changed": sorted([swapped.name, weight.name])}
    graph.node.remove(gone)
    return ol.load(proto), expected


def assert_edits_found(model, seed):
    other, expected = edited(model, seed)
    assert found(ol.diff(model, other)) == expected
    hidden, new = disguised(other, WAYS[seed % 3], seed)
    diff = ol.diff(model, hidden)
    changed = sorted(new.get(name) or diff.renamed.get(name, name) for name in expected["changed"])
    assert found(diff) == {"added": [new["new"]], "removed": expected["removed"], "changed": changed}


@pytest.mark.parametrize("seed", range(6))
def test_just_the_edits_are_found_without_names(block, unet, seed):
    assert_edits_found(block.model, seed)
    assert_edits_found(unet.model, seed)


def test_numbered_names_that_are_off_by_one_do_not_mislead():
    def chain(gains):
        body = " ".join(f"[Mul_{i}] t{i + 1} = Mul (t{i}, w{i})" for i in range(len(gains)))
        weights = ", ".join(f"float w{i} = {{{gain}}}" for i, gain in enumerate(gains))
        return parse(f"g (float[2] t0) => (float[2] t{len(gains)}) <{weights}> {{ {body} }}")

    assert found(ol.diff(chain([2, 3, 4, 5, 6]), chain([2, 9, 3, 4, 5, 6]))) == {"added": ["Mul_1", "w1"]}


def test_a_long_chain_of_like_nodes_needs_no_recursion():
    def chain(prefix, skipped=()):
        ops = [("Relu", "Tanh", "Neg")[i % 3] for i in range(3000) if i not in skipped]
        body = " ".join(f"{prefix}{i + 1} = {op} ({prefix}{i})" for i, op in enumerate(ops))
        return parse(f"g (float[2] {prefix}0) => (float[2] {prefix}{len(ops)}) {{ {body} }}")

    assert found(ol.diff(chain("a"), chain("b", (700, 2000)))) == {"removed": ["Neg_a2001", "Tanh_a701"]}


@pytest.mark.download
def test_edits_of_a_published_model_are_found_without_names(real):
    assert_edits_found(real("piper"), 0)


@pytest.mark.download
def test_a_published_model_and_its_cast_differ_in_types_only(real):
    model = real("minilm")
    half, _ = disguised(model.cast("float16"), "shuffled")
    diff = ol.diff(model, half)
    assert (diff.changed, diff.removed) == ((), ())
    assert len(diff.added) == len(half.nodes) - len(model.nodes)
    assert sum(r.kind == "weight" for r in diff.retyped) == sum(
        w.data_type == 10 for w in half.to_proto().graph.initializer
    )
