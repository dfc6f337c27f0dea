"""Where each node sits in the hierarchy of the network that was exported."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import takewhile

import onnx_ir as ir

from onnxlab.graph.walk import bodies, name_of

Scope = tuple[str, ...]

FUNCTION = "function "
"""The scope of a function's body is this and its name."""


def node_scopes(model: ir.Model) -> dict[str, Scope]:
    """Each node's scope. A subgraph lies inside the node that holds it, and a function is a scope of its own."""
    scopes = dict(_graph_scopes(model.graph, ()))
    for function in model.functions.values():
        scopes.update(_graph_scopes(function.graph, (FUNCTION + function.name,)))
    return scopes


def common_scope(scopes: Iterable[Scope]) -> Scope:
    """The deepest scope that holds all of `scopes`."""
    return tuple(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*scopes, strict=False)))


def in_scope(scope: Scope, pattern: str) -> bool:
    """Whether the parts of `pattern` (globs) follow each other in `scope`: from its start, after a leading slash."""
    parts = [part for part in pattern.split("/") if part]
    starts = range(len(scope) - len(parts) + 1)
    return any(
        all(matches(name, part) for name, part in zip(scope[start:], parts, strict=False))
        for start in (starts[:1] if pattern.startswith("/") else starts)
    )


def matches(name: str, pattern: str) -> bool:
    """A glob match, in which a name such as `blocks[0]` also matches itself."""
    return name == pattern or fnmatchcase(name, pattern)


def _graph_scopes(graph: ir.Graph, outer: Scope) -> Iterator[tuple[str, Scope]]:
    for node in graph:
        own = _own_scope(node)
        scope = outer + own[len(common_scope([own, outer])) :]
        yield name_of(node), scope
        for attribute, body in bodies(node):
            yield from _graph_scopes(body, (*scope, f"{name_of(node).rpartition('/')[2]}.{attribute}"))


def _own_scope(node: ir.Node) -> Scope:
    namespace = node.metadata_props.get("namespace")
    if not namespace:
        return tuple(part for part in name_of(node).split("/")[:-1] if part)
    # PyTorch's newer exporter writes ": Net/layer1: Sequential/layer1.conv: Conv2d/conv2d_1: aten.conv2d.default".
    modules = [name for part in namespace.split("/")[:-1] if (name := part.partition(":")[0].strip())]
    modules = [name for name in modules if name != "_empty_nn_module_stack_from_metadata_hook"]
    scope = []
    for parent, module in zip(["", *modules], modules, strict=False):
        rest = module.removeprefix(f"{parent}.")
        scope.append(f"{parent.rpartition('.')[2]}.{rest}" if rest.isdigit() and parent else rest)
    return tuple(scope)
