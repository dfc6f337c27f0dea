"""Sets of nodes."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from html import escape

import numpy as np
import numpy.typing as npt
import onnx
import onnx_ir as ir

from onnxlab.errors import InputError, suggestion
from onnxlab.graph.elements import Catalog, Node, Nodes
from onnxlab.graph.scopes import in_scope, matches
from onnxlab.graph.walk import all_nodes, bodies, handed_values, name_of, origin, read_values

_SHOWN = 12


class Selection:
    """Some nodes of a model, in the model's order. Combine selections with `|`, `&` and `-`."""

    def __init__(self, catalog: Catalog, names: Iterable[str]) -> None:
        self._catalog, self._names = catalog, frozenset(names)

    def __iter__(self) -> Iterator[Node]:
        return (node for name, node in self._catalog.nodes.items() if name in self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, node: object) -> bool:
        return (node.name if isinstance(node, Node) else node) in self._names

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and self._names == other._names

    def __hash__(self) -> int:
        return hash(self._names)

    def __or__(self, other: Nodes) -> "Selection":
        return Selection(self._catalog, self._names | self._catalog.names(other))

    def __and__(self, other: Nodes) -> "Selection":
        return Selection(self._catalog, self._names & self._catalog.names(other))

    def __sub__(self, other: Nodes) -> "Selection":
        return Selection(self._catalog, self._names - self._catalog.names(other))

    def upstream(self) -> "Selection":
        """These nodes, and every node that they depend on."""
        return self._spread(lambda source, reader: (reader, source))

    def downstream(self) -> "Selection":
        """These nodes, and every node that depends on them."""
        return self._spread(lambda source, reader: (source, reader))

    def _spread(self, direct: Callable[[str, str], tuple[str, str]]) -> "Selection":
        steps: dict[str, list[str]] = {}
        for source, reader in _dependencies(self._catalog.model):
            start, end = direct(name_of(source), name_of(reader))
            steps.setdefault(start, []).append(end)
        reached, pending = set(self._names), list(self._names)
        while pending:
            new = set(steps.get(pending.pop(), ())) - reached
            reached |= new
            pending.extend(new)
        return Selection(self._catalog, reached)

    def __repr__(self) -> str:
        names = ", ".join([repr(node.name) for node in self][:3]) + (", …" if len(self) > 3 else "")
        return f"<Selection of {len(self):,} node{'' if len(self) == 1 else 's'}{names and ': '}{names}>"

    def _repr_html_(self) -> str:
        rows = "".join(f"<li><code>{escape(n.name)}</code> {escape(n.op)}</li>" for n in list(self)[:_SHOWN])
        more = f"<li>and {len(self) - _SHOWN:,} more</li>" if len(self) > _SHOWN else ""
        return f"<b>{len(self):,} selected</b><ul class='tex2jax_ignore mathjax_ignore'>{rows}{more}</ul>"


Patterns = str | Iterable[str]


def select(
    catalog: Catalog, op: Patterns | None, name: Patterns | None, scope: Patterns | None, dtype: npt.DTypeLike | None
) -> Selection:
    nodes: Iterable[Node] = catalog.nodes.values()
    if op is not None:
        ops = _patterns("op", op)
        _warn_of_typos(ops, {node.op for node in nodes})
        nodes = [node for node in nodes if node.op in ops]
    if name is not None:
        globs = _patterns("name", name)
        nodes = [node for node in nodes if any(matches(node.name, glob) for glob in globs)]
    if scope is not None:
        scopes = _patterns("scope", scope)
        nodes = [node for node in nodes if any(in_scope(catalog.scopes[node.name], pattern) for pattern in scopes)]
    if dtype is not None:
        try:
            wanted = np.dtype(dtype)
        except TypeError as error:
            raise InputError(f"{dtype!r} is not a dtype. Use a NumPy name, such as 'float16'.") from error
        nodes = [node for node in nodes if any(t and t.dtype is not None and t.dtype == wanted for t in node.outputs)]
    return Selection(catalog, (node.name for node in nodes))


def _patterns(condition: str, given: Patterns) -> list[str]:
    patterns = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise InputError(f"`{condition}` is {given!r}, and must be text, or a list of texts.")
    return patterns


def _warn_of_typos(ops: list[str], present: set[str]) -> None:
    """An operator that a model lacks selects nothing. One that does not exist is more likely a slip."""
    for op in (op for op in ops if op not in present and not onnx.defs.has(op)):
        if hint := suggestion(op, present):
            warnings.warn(f"There is no operator {op!r}, so it selects nothing.{hint}", stacklevel=4)


def _dependencies(model: ir.Model) -> Iterator[tuple[ir.Node, ir.Node]]:
    """Pairs of a node and one that needs it. A call or a Loop needs the results of its body."""
    handed = handed_values(model)
    for node in all_nodes(model):
        function = model.functions.get(node.op_identifier())
        inner = [body for _, body in bodies(node)] + ([] if function is None else [function.graph])
        for value in (*read_values(node), *(value for body in inner for value in body.outputs)):
            if (source := origin(value, handed).producer()) is not None:
                yield source, node
