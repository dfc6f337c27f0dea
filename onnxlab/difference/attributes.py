"""Compare the attributes of two nodes. One that is set to its default counts as unset."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.difference.values import Fingerprints, compare_values
from onnxlab.graph.elements import attribute_text, attribute_value
from onnxlab.infer.schemas import TYPE_ATTRIBUTES, onnx_schema

_Kind = ir.AttributeType


class Attributes(NamedTuple):
    given: Mapping[str, ir.Attr]
    defaults: Mapping[str, ir.Attr]

    @classmethod
    def of(cls, node: ir.Node, opset: int, function: ir.Function | None) -> "Attributes":
        if function is None:
            defaults = _defaults(node.domain, node.op_type, opset)
        else:
            defaults = {name: a for name, a in function.attributes.items() if a.value is not None}
        plain = ((name, a) for name, a in node.attributes.data.items() if a.type not in (_Kind.GRAPH, _Kind.GRAPHS))
        return cls({name: a for name, a in plain if name not in defaults or _key(a) != _key(defaults[name])}, defaults)

    def get(self, name: str) -> ir.Attr | None:
        return self.given.get(name, self.defaults.get(name))

    def tensors(self) -> list[ir.TensorProtocol]:
        return [a.value for a in self.given.values() if _is_tensor(a)]

    def fingerprint(self, prints: Fingerprints) -> Hashable:
        return tuple((name, prints(a.value) if _is_tensor(a) else _key(a)) for name, a in sorted(self.given.items()))


def attribute_changes(a: Attributes, b: Attributes, *, is_retyped: bool) -> Iterator[str]:
    """What only sets the dtype of a retyped node is left out."""
    shared = () if a.defaults is b.defaults else sorted(a.defaults.keys() & b.defaults.keys())
    for name in dict.fromkeys([*a.given, *b.given, *shared]):
        old, new = a.get(name), b.get(name)
        if is_retyped and (name in TYPE_ATTRIBUTES or _is_zero_fill(name, old, new)):
            continue
        if old is not None and new is not None and _is_tensor(old) and _is_tensor(new):
            if change := compare_values(old.value, new.value).change:
                yield f"{name}: {change}"
                continue
            if is_retyped or old.value.dtype == new.value.dtype:
                continue
        elif _key(old) == _key(new):
            continue
        before, after = attribute_text(old), attribute_text(new)
        yield f"{name}: values differ" if before == after else f"{name}: {before} → {after}"


def _is_zero_fill(name: str, old: ir.Attr | None, new: ir.Attr | None) -> bool:
    """A ConstantOfShape fills with float32 zeros unless told otherwise, so a cast gives it a `value`."""
    given = [a for a in (old, new) if a is not None]
    return name == "value" and len(given) == 1 and _is_tensor(given[0]) and not given[0].value.numpy().any()


def _is_tensor(attribute: ir.Attr) -> bool:
    return attribute.type is _Kind.TENSOR and not attribute.is_ref()


def _key(attribute: ir.Attr | None) -> Hashable:
    """Text, since NaN differs from itself and -1 hashes like -2."""
    if attribute is None:
        return None
    value = attribute_value(attribute)
    if attribute.type in (_Kind.FLOAT, _Kind.FLOATS, _Kind.TENSOR, _Kind.TENSORS) and not attribute.is_ref():
        arrays = value if attribute.type is _Kind.TENSORS else [value]
        return repr([a.tolist() if isinstance(a, np.ndarray) else np.asarray(a, np.float32).tolist() for a in arrays])
    return repr(value)


@cache
def _defaults(domain: str, op: str, opset: int) -> Mapping[str, ir.Attr]:
    schema = onnx_schema(domain, op, opset)
    protos = {} if schema is None else {name: a.default_value for name, a in schema.attributes.items()}
    return {name: ir.serde.deserialize_attribute(proto) for name, proto in protos.items() if proto.type}
