"""Give random operators the same draws in every run, in every version of a model, on every device."""

import zlib
from collections.abc import Iterable

import numpy as np
import onnx_ir as ir

from onnxlab.errors import RunError
from onnxlab.graph.copy import working_copy
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder, swap_names
from onnxlab.graph.walk import RANDOM_OPS, all_nodes, bodies, constant_of, is_op, name_of
from onnxlab.infer.dtypes import ValueTypes
from onnxlab.infer.schemas import opset_of
from onnxlab.infer.type_text import element

_POOL = 65_521  # A prime, so that the draws do not repeat along an axis of a usual size.
_ALIAS = "onnxlab.draws_as"


def random_nodes(nodes: Iterable[ir.Node]) -> list[ir.Node]:
    return [node for node in nodes if is_op(node, *RANDOM_OPS, "Dropout")]


def draws_anew(node: ir.Node) -> bool:
    """Whether the node, or one inside it, gives other values in each run of a session."""
    if is_op(node, "Dropout"):
        training = node.inputs[2] if len(node.inputs) > 2 else None
        return training is not None and ((mode := constant_of(training)) is None or bool(mode.numpy().any()))
    return is_op(node, *RANDOM_OPS) or any(draws_anew(inner) for _, body in bodies(node) for inner in body)


def drawing_like(reference: ir.Model, model: ir.Model) -> ir.Model:
    """Draws go by a node's name. Where two models name their random nodes differently, their order pairs them."""
    ours, theirs = (random_nodes(all_nodes(each)) for each in (reference, model))
    if {node.name for node in theirs} <= {node.name for node in ours}:
        return model
    model = working_copy(model, RunError)
    theirs = random_nodes(all_nodes(model))
    for op in {node.op_type for node in theirs}:
        alike = ([node for node in nodes if node.op_type == op] for nodes in (ours, theirs))
        for a, b in zip(*alike, strict=False):
            b.metadata_props[_ALIAS] = name_of(a)
    return model


def fix_draws(model: ir.Model, types: ValueTypes) -> bool:
    """Replace random nodes, in place, by reads from a seeded pool. Tells whether any was replaced.

    A `seed` is not enough: each run of one session draws anew, and each device has its own generator. It is all
    that is left for Multinomial, Dropout, and opsets that cannot slice by a computed size: see `Config.reloads`.
    """
    nodes = random_nodes(all_nodes(model))
    fresh, replaced = Namer.of(model) if nodes else Namer(()), False
    for node in nodes:
        seed = zlib.crc32(node.metadata_props.get(_ALIAS, name_of(node)).encode()) % 2**24
        dtype, opset = element(types.get(node.outputs[0])), opset_of(model.opset_imports)
        if is_op(node, "Dropout"):
            if opset >= 12:
                node.attributes["seed"] = ir.AttrInt64("seed", seed)
        elif (
            is_op(node, "Multinomial")
            or opset < 10
            or dtype is None
            or any(a.is_ref() for a in node.attributes.values())
        ):
            node.attributes["seed"] = ir.AttrFloat32("seed", seed)
        else:
            _replace(node, dtype, np.random.default_rng(seed), Builder(node, fresh))
            replaced = True
    return replaced


def _replace(node: ir.Node, dtype: ir.DataType, rng: np.random.Generator, build: Builder) -> None:
    setting = node.attributes.get_float
    if "Normal" in node.op_type:
        pool = rng.normal(setting("mean", 0.0), setting("scale", 1.0), _POOL)
    else:
        pool = rng.uniform(setting("low", 0.0), setting("high", 1.0), _POOL)
    like = node.inputs[0] if node.inputs else None
    shape = build.constant(node.attributes.get_ints("shape"), np.int64) if like is None else build.op("Shape", like)
    one = build.constant([1], np.int64)
    count = build.op("ReduceProd", build.op("Concat", shape, one, axis=0))
    repeats = build.op("Add", build.op("Div", count, build.constant([_POOL], np.int64)), one)
    enough = build.op("Tile", build.constant(pool, np.float32), repeats)
    draws = build.op("Reshape", build.op("Slice", enough, build.constant([0], np.int64), count), shape)
    if like is not None and node.op_type == "Bernoulli":
        draws = build.op("Less", draws, build.op("Cast", like, to=int(ir.DataType.FLOAT)))
    result, old = build.op("Cast", draws, to=int(dtype)), node.outputs[0]
    result.type, result.shape = old.type, old.shape
    old.replace_all_uses_with(result, replace_graph_outputs=True)
    swap_names(old, result)
    assert node.graph is not None
    node.graph.remove(node, safe=True)
