"""Signatures of all operators that can run: ONNX's, and those that ONNX Runtime adds."""

from functools import cache
from typing import Any

from onnxlab.infer.schemas import Parameter, Signature, onnx_signature


@cache
def signature(domain: str, op: str, opset: int) -> Signature | None:
    if (known := onnx_signature(domain, op, opset)) is not None:
        return known
    versions = [schema for schema in _runtime_schemas().get((domain, op), []) if schema.since_version <= opset]
    if not versions:
        return None
    newest = max(versions, key=lambda schema: schema.since_version)
    return Signature.of(newest, lambda p: Parameter(p.name, p.typeStr, p.isHomogeneous))


@cache
def _runtime_schemas() -> dict[tuple[str, str], list[Any]]:
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

    schemas: dict[tuple[str, str], list[Any]] = {}
    for schema in get_all_operator_schema():
        schemas.setdefault((schema.domain, schema.name), []).append(schema)
    return schemas
