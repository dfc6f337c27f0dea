"""What an operator's schema says about types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import onnx
import onnx_ir as ir

TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
"""The attributes through which schemas let a node choose the type of its output."""


@dataclass(frozen=True)
class Parameter:
    name: str
    variable: str
    """A type variable such as `T`, or the one type that is allowed."""
    homogeneous: bool = True


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    constraints: Mapping[str, frozenset[str]]
    attributes: Mapping[str, ir.AttributeType]

    @property
    def type_attribute(self) -> str | None:
        return next((name for name in TYPE_ATTRIBUTES if name in self.attributes), None)

    def allowed(self, variable: str) -> frozenset[str]:
        return self.constraints.get(variable, frozenset({variable}))

    @classmethod
    def of(cls, schema: Any, parameter: Callable[[Any], Parameter]) -> "Signature":
        """From a schema of ONNX or of ONNX Runtime, which differ only in how they describe a parameter."""
        return cls(
            tuple(map(parameter, schema.inputs)),
            tuple(map(parameter, schema.outputs)),
            {c.type_param_str: frozenset(c.allowed_type_strs) for c in schema.type_constraints},
            {name: ir.AttributeType(int(attribute.type)) for name, attribute in schema.attributes.items()},
        )


Signatures = Callable[[str, str, int], Signature | None]
"""Finds the signature for a domain, an operator and an opset."""


def parameter_at(parameters: Sequence[Parameter], index: int) -> Parameter:
    """The last parameter stands for all further ones, as a variadic one does."""
    return parameters[min(index, len(parameters) - 1)] if parameters else Parameter("", "")


@cache
def onnx_schema(domain: str, op: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


@cache
def onnx_signature(domain: str, op: str, opset: int) -> Signature | None:
    schema = onnx_schema(domain, op, opset)
    return None if schema is None else Signature.of(schema, lambda p: Parameter(p.name, p.type_str, p.is_homogeneous))


def opset_of(opsets: Mapping[str, int], domain: str = "") -> int:
    """The imported version of `domain`, or 0. ONNX's own domain has two spellings."""
    return opsets.get(domain) or (opsets.get("ai.onnx", 0) if domain == "" else 0)


def node_signature(node: ir.Node, opsets: Mapping[str, int], signatures: Signatures) -> Signature | None:
    return signatures(node.domain, node.op_type, opset_of(opsets, node.domain))
