"""The kernels that keep a sum, or a product, in 16 bits between its steps."""

from functools import reduce

import onnx_ir as ir

from onnxlab.runtime.half_kernels.writer import Writer

_END = 2**62


def cumulative_sum(w: Writer, node: ir.Node) -> ir.Value | None:
    """After `cumsum_impl.cu`, which has no bfloat16.

    In reverse, it adds up each result by itself, from that position to the end. That takes the square of the time, so
    here one sum runs from the end, and loses about as much.
    """
    data, axis = (*node.inputs, None)[:2]
    if data is None or axis is None or w.dtype is not ir.DataType.FLOAT16:
        return None
    ways = {name: bool(node.attributes.get_int(name, 0)) for name in ("exclusive", "reverse")}

    def write(w: Writer) -> ir.Value:
        shape, at = w("Shape", data), w("Reshape", w.cast(axis, ir.DataType.INT64), [1])
        inner = w("ReduceProd", w("Concat", w("Slice", w("Slice", shape, at, [_END]), [1], [_END]), [1], axis=0))
        length = w("Gather", shape, at)
        cube = w("Transpose", w("Reshape", data, w("Concat", [-1], length, inner, axis=0)), perm=[1, 0, 2])
        _, sums = w.running_sum(w("Flatten", cube), **ways)
        return w("Reshape", w("Transpose", w("Reshape", sums, w("Shape", cube)), perm=[1, 0, 2]), shape)

    return w.either(w.cast(w("Size", data), ir.DataType.BOOL), write, data)


def variadic_sum(w: Writer, node: ir.Node) -> ir.Value | None:
    terms = [value for value in node.inputs if value is not None]
    return reduce(lambda total, term: w.stored(w("Add", total, term)), terms) if len(terms) > 2 else None


def einsum(w: Writer, node: ir.Node) -> ir.Value | None:
    """It sums over the axes that only one operand has, and then multiplies the operands in pairs, from the left."""
    left, arrow, result = (
        node.attributes.get_string("equation", "").replace(" ", "").replace("...", ".").partition("->")
    )
    terms, values = left.split(","), [value for value in node.inputs if value is not None]
    if not arrow:
        result = "." * ("." in left) + "".join(
            sorted(axis for axis in left if axis.isalpha() and left.count(axis) == 1)
        )
    if len(terms) != len(values) or len(terms) < 2:
        return None

    def step(operands: list[tuple[str, ir.Value]], axes: str) -> tuple[str, ir.Value]:
        equation = f"{','.join(term for term, _ in operands)}->{axes}".replace(".", "...")
        return axes, w.stored(w("Einsum", *(value for _, value in operands), equation=equation))

    def needed(axes: str, others: list[str]) -> str:
        return "".join(axis for axis in dict.fromkeys(axes) if axis == "." or axis in "".join([*others, result]))

    operands = list(zip(terms, values, strict=True))
    for index, term in enumerate(terms):
        if set(axes := needed(term, terms[:index] + terms[index + 1 :])) != set(term):
            operands[index] = step([operands[index]], axes)
    if len(terms) == 2 and not w.nodes:
        return None
    product = operands[0]
    for index, operand in enumerate(operands[1:], 2):
        axes = needed(product[0] + operand[0], terms[index:]) if terms[index:] else result
        product = step([product, operand], axes)
    return product[1]
