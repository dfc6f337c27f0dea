"""The outputs of one node from its inputs, or what is wrong with it."""

import math
import re
from collections.abc import Mapping

import onnx
import onnx_ir as ir

from onnxlab.errors import InferenceError, InputError, suggestion
from onnxlab.graph.elements import attribute_value, dtype_name, shape_text
from onnxlab.graph.walk import is_op, name_of
from onnxlab.infer import facts
from onnxlab.infer.causes import NodeError, onnx_message
from onnxlab.infer.facts import Fact
from onnxlab.infer.rules import Rule
from onnxlab.infer.schemas import Signature, onnx_schema, opset_of, parameter_at
from onnxlab.infer.tensor_type import as_type
from onnxlab.infer.type_text import element, from_ir, is_tensor, to_ir

ONNX_ERRORS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError, IndexError)
_OWN_DOMAINS = ("", "ai.onnx.ml")


def by_rule(node: ir.Node, rule: Rule) -> list[Fact]:
    """`node` reads facts, as in all these functions. Raises `NodeError`."""
    for index, fact in enumerate(node.inputs):
        if fact is not None and facts.kind_of(fact):
            raise NodeError(
                "rule", f"Input {index} ({fact.name!r}) is {facts.text_of(fact)}, and its rule takes tensors."
            )
    attributes = {name: attribute_value(attribute) for name, attribute in node.attributes.items()}
    try:
        result = rule([None if fact is None else facts.type_of(fact) for fact in node.inputs], attributes)
        if not isinstance(result, list | tuple):
            raise InputError(f"It returned {result!r}, and must return a list of TensorType.")
        types = list(map(as_type, result))
    except InferenceError as error:
        names = {str(index): f" ({fact.name!r})" for index, fact in enumerate(node.inputs) if fact is not None}
        text = re.sub(r"(?i)\binput (\d+)", lambda m: m[0] + names.get(m[1], ""), str(error))
        raise NodeError("rule", text) from error
    except Exception as error:  # A user's rule may raise anything, which must not hide the rest of the model.
        raise NodeError("rule", f"Its rule failed with {type(error).__name__}: {error}") from error
    if len(types) < len(node.outputs):
        raise NodeError("rule", f"It has {len(node.outputs)} outputs, and its rule gives types for {len(types)}.")
    return [facts.of_type(value.name, type_) for value, type_ in zip(node.outputs, types, strict=False)]


def require_known(node: ir.Node, opsets: Mapping[str, int], signature: Signature | None) -> None:
    """Any operator is allowed in a domain that is not ONNX's, if the model imports it."""
    opset = opset_of(opsets, node.domain)
    if not opset:
        domain = node.domain or "ai.onnx"
        raise NodeError("missing_domain", f"Its domain {domain!r} is not among the opset imports.", domain=domain)
    schema = onnx_schema(node.domain, node.op_type, opset)
    if schema is not None and schema.deprecated:
        text = f"ONNX deprecated {node.op_type} in opset {schema.since_version}, and this is opset {opset}."
        raise NodeError("deprecated_operator", text, since=schema.since_version, opset=opset)
    if schema is not None or node.domain not in _OWN_DOMAINS:
        return
    history = [s for s in onnx.defs.get_all_schemas_with_history() if s.domain == node.domain]
    if since := min((s.since_version for s in history if s.name == node.op_type), default=0):
        text = f"ONNX has {node.op_type} from opset {since} on, and this is opset {opset}."
        raise NodeError("newer_operator", text, since=since, opset=opset)
    hint = " Only ONNX Runtime knows it."
    if signature is None:
        hint = suggestion(node.op_type, {s.name for s in history}) + " If it is your own, see onnxlab.register_op."
    raise NodeError("unknown_operator", f"ONNX has no operator {node.op_type}.{hint}", op=node.op_type)


def by_signature(node: ir.Node, opset: int, signature: Signature) -> list[Fact]:
    """The output types that follow from those of the inputs alone, which must be allowed and must agree."""
    bound: dict[str, Fact] = {}
    for index, fact in enumerate(node.inputs):
        parameter, type_ = parameter_at(signature.inputs, index), fact and from_ir(fact.type)
        if fact is None or not type_ or not signature.inputs:
            continue
        what, allowed = f"Its input {fact.name!r} is {_kind(fact)}", signature.allowed(parameter.variable)
        if type_ not in allowed:
            names = sorted(dtype_name(element(other)) if is_tensor(other) else other for other in allowed)
            takes = ", ".join(names) if len(names) <= 8 else "other types"
            text = f"{what}, and {parameter.name} of {node.op_type} takes {takes} at opset {opset}."
            raise NodeError("unsupported_type", text, tensor=fact.name, dtype=_kind(fact), opset=opset)
        if parameter.homogeneous and from_ir((first := bound.setdefault(parameter.variable, fact)).type) != type_:
            text = f"{what} and {first.name!r} is {_kind(first)}. They must have the same type."
            raise NodeError("mixed_types", text, tensors=(fact.name, first.name), dtypes=(_kind(fact), _kind(first)))
    found = []
    for index, value in enumerate(node.outputs):
        variable = parameter_at(signature.outputs, index).variable
        only = to_ir(next(iter(allowed))) if len(allowed := signature.allowed(variable)) == 1 else None
        found.append(Fact(name=value.name, type=bound[variable].type if variable in bound else only))
    return found


def _kind(fact: Fact) -> str:
    return facts.kind_of(fact) + dtype_name(facts.dtype_of(fact))


def by_onnx(node: ir.Node, proto: onnx.NodeProto, opsets: Mapping[str, int]) -> list[Fact]:
    """Raises `NodeError` only if it knew the types of all inputs."""
    schema = onnx_schema(node.domain, node.op_type, opset_of(opsets, node.domain))
    given = {name_of(fact): fact for fact in node.inputs if fact is not None}
    if schema is None or any(fact.type is None for fact in given.values()):
        return [Fact() for _ in node.outputs]
    types = {name: facts.to_proto(fact) for name, fact in given.items()}
    data = {name: ir.serde.serialize_tensor(f.const_value) for name, f in given.items() if f.const_value is not None}
    imports = [onnx.helper.make_opsetid(*pair) for pair in opsets.items()]
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types, data, opset_imports=imports)
    except ONNX_ERRORS as error:
        if "ParseData type mismatch" in str(error):  # It reads no int32 axes, which the schemas allow.
            return [Fact() for _ in node.outputs]
        inputs = ", ".join(facts.text_of(fact) for fact in node.inputs[:6] if fact is not None)
        raise NodeError("shape", onnx_message(error) + (f" Its inputs are {inputs}." if inputs else "")) from error
    results = [facts.of_proto(value.name, found.get(name_of(value))) for value in node.outputs]
    if is_op(node, "Reshape") and node.inputs[0] is not None:
        _require_same_size(node.inputs[0], results[0])
    if is_op(node, "Conv", "ConvTranspose"):
        _require_channels(node)
    return results


def _require_channels(node: ir.Node) -> None:
    """ONNX's inference lets this pass."""
    given, kernel = (None if fact is None else facts.shape_of(fact) for fact in [*node.inputs, None, None][:2])
    if not kernel or len(kernel) < 2 or not isinstance(kernel[0], int) or not isinstance(kernel[1], int):
        return
    group = node.attributes.get_int("group", 1)
    if group < 1 or kernel[0] % group:
        text = f"Its weights, {shape_text(kernel)}, do not divide into {group} groups."
        raise NodeError("channels", text, group=group)
    wanted = kernel[1] * group if node.op_type == "Conv" else kernel[0]
    if given and len(given) > 1 and isinstance(given[1], int) and given[1] != wanted:
        text = f"With group={group} its weights take {wanted} channels, and its input has {given[1]}."
        raise NodeError("channels", text, group=group, expected=wanted, actual=given[1])


def _require_same_size(source: Fact, result: Fact) -> None:
    """ONNX's inference lets this pass."""
    shapes = [fact.shape.numpy() for fact in (source, result) if fact.shape is not None and fact.shape.is_static()]
    if len(shapes) == 2 and math.prod(shapes[0]) != math.prod(shapes[1]):
        text = f"It cannot make {shape_text(shapes[1])} of {source.name!r}, which is {shape_text(shapes[0])}."
        raise NodeError("reshape", text, tensor=source.name, shapes=tuple(shapes))


def verify(proto: onnx.NodeProto, opsets: Mapping[str, int]) -> None:
    """The number of inputs and outputs, and the attributes."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {**opsets, "": opset_of(opsets)}
    try:
        onnx.checker.check_node(proto, context)
    except onnx.checker.ValidationError as error:
        raise NodeError("schema", onnx_message(error)) from error
