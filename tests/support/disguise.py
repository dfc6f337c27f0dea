"""The same model under other names."""

import random

import onnxlab as ol
from onnxlab.graph.names import proto_bodies

WAYS = ["stripped", "shuffled", "numbered"]


def disguised(model, way, seed=0):
    """The model with its nodes in another order and its names replaced, and the new name of each node.

    `shuffled` deals the old names out anew, and `numbered` gives names such as Conv_3.
    """
    rng, proto = random.Random(seed), model.to_proto()
    for body in reversed(proto_bodies(proto)):
        _resort(body, rng)
    bodies = proto_bodies(proto)
    graphs = [body for body in bodies if hasattr(body, "initializer")]
    nodes = [node for body in bodies for node in body.node]
    infos = [info for g in graphs for info in (*g.input, *g.output, *g.initializer)]
    infos += [info for body in bodies for info in body.value_info]
    lists = [names for owner in (*nodes, *proto.functions) for names in (owner.input, owner.output)]
    tensors = sorted({*(info.name for info in infos), *(name for names in lists for name in names)} - {""})
    pool = tensors if way == "shuffled" else [str(index) for index in range(len(tensors))]
    new = {"": "", **dict(zip(tensors, rng.sample(pool, len(pool)), strict=True))}
    for info in infos:
        info.name = new[info.name]
    for names in lists:
        names[:] = [new[name] for name in names]
    olds = [node.name for node in nodes]
    for index, (node, other) in enumerate(zip(nodes, rng.sample(olds, len(olds)), strict=True)):
        node.name = {"stripped": "", "shuffled": other, "numbered": f"{node.op_type}_{index}"}[way]
        del node.metadata_props[:]
    result = ol.load(proto)
    return result, dict(zip(olds, (n.name for body in proto_bodies(result.to_proto()) for n in body.node), strict=True))


def _resort(body, rng):
    """A node with a subgraph stays after all that came before it, since it may read any of that."""
    ready, keys = {}, []
    for node in body.node:
        holds = any(attribute.HasField("g") for attribute in node.attribute)
        keys.append(max(keys if holds else [ready.get(name, 0) for name in node.input], default=0) + rng.random())
        ready.update(dict.fromkeys(node.output, keys[-1]))
    nodes = [node.SerializeToString() for _, node in sorted(zip(keys, body.node, strict=True), key=lambda p: p[0])]
    del body.node[:]
    for node in nodes:
        body.node.add().ParseFromString(node)
