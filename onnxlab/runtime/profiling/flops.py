"""The arithmetic that a node's definition asks for. A multiplication and an addition count as two."""

import math
from collections.abc import Callable

import onnx_ir as ir

from onnxlab.runtime.profiling.shapes import Dims, Shapes

_MOVES = """Cast CastLike Compress Concat ConcatFromSequence Constant ConstantOfShape DepthToSpace Dropout Expand
    EyeLike Flatten Gather GatherElements GatherND Identity If Loop NonZero OneHot Optional OptionalGetElement
    OptionalHasElement Pad Range Reshape ReverseSequence Scan SequenceAt SequenceConstruct SequenceEmpty SequenceErase
    SequenceInsert SequenceLength Shape Size Slice SpaceToDepth Split SplitToSequence Squeeze Tile Transpose Trilu
    Unsqueeze Where"""
_ELEMENTWISE = """Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
    Ceil Celu Clip Cos Cosh CumSum Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish IsInf
    IsNaN LeakyRelu Less LessOrEqual Log Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu Shrink Sigmoid
    Sign Sin Sinh Softplus Softsign Sqrt Sub Swish Tan Tanh ThresholdedRelu Xor"""
_REDUCTIONS = """ArgMax ArgMin GlobalAveragePool GlobalMaxPool ReduceLogSum ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum"""

_PER_OUTPUT = dict.fromkeys(_ELEMENTWISE.split(), 1) | {
    **dict.fromkeys(("BatchNormalization", "QuantizeLinear", "DequantizeLinear"), 2),
    **dict.fromkeys(("RMSNormalization", "DynamicQuantizeLinear"), 4),
    **dict.fromkeys(("Softmax", "LogSoftmax"), 5),
    **dict.fromkeys(("LayerNormalization", "InstanceNormalization", "GroupNormalization"), 7),
}
_PER_INPUT = dict.fromkeys(_REDUCTIONS.split(), 1) | dict.fromkeys(
    ("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"), 2
)
_FREE = frozenset(_MOVES.split())


class _UnknownShapeError(Exception):
    pass


class _Operands:
    def __init__(self, node: ir.Node, shapes: Shapes) -> None:
        self.node, self._shapes = node, shapes

    def _dims(self, value: ir.Value | None) -> Dims:
        if (dims := self._shapes(value)) is None:
            raise _UnknownShapeError
        return dims

    def __getitem__(self, index: int) -> Dims:
        return self._dims(self.node.inputs[index])

    def has(self, index: int) -> bool:
        return index < len(self.node.inputs) and self.node.inputs[index] is not None

    @property
    def results(self) -> int:
        return math.prod(self._dims(self.node.outputs[0]))


def _matmul(x: _Operands) -> int:
    return 2 * x.results * x[0][-1]


def _gemm(x: _Operands) -> int:
    return x.results * (2 * x[0][0 if x.node.attributes.get_int("transA", 0) else 1] + x.has(2))


def _conv(x: _Operands, weight: int = 1, bias: int | None = 2) -> int:
    return x.results * (2 * math.prod(x[weight][1:]) + (bias is not None and x.has(bias)))


def _conv_transpose(x: _Operands) -> int:
    return 2 * math.prod(x[0]) * math.prod(x[1][1:]) + (x.results if x.has(2) else 0)


def _recurrent(x: _Operands) -> int:
    return 2 * math.prod(x[0][:2]) * (math.prod(x[1]) + math.prod(x[2]))


def _pool(x: _Operands) -> int:
    return x.results * math.prod(x.node.attributes.get_ints("kernel_shape", ()))


def _scatter(x: _Operands) -> int:
    return 0 if x.node.attributes.get_string("reduction", "none") == "none" else math.prod(x[2])


def _einsum(x: _Operands) -> float:
    terms = x.node.attributes.get_string("equation", "").replace(" ", "").partition("->")[0].split(",")
    if len(terms) != 2 or "." in "".join(terms):
        return math.nan
    sizes = sorted(pair for index, term in enumerate(terms) for pair in zip(term, x[index], strict=True))
    return 2 * math.prod(dict(sizes).values())


PRODUCTS: dict[str, Callable[[_Operands], float]] = {
    **dict.fromkeys(("MatMul", "MatMulInteger", "QLinearMatMul", "MatMulNBits"), _matmul),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), _recurrent),
    "Gemm": _gemm,
    "Einsum": _einsum,
    "Conv": _conv,
    "ConvInteger": lambda x: _conv(x, bias=None),
    "QLinearConv": lambda x: _conv(x, weight=3, bias=8),
    "ConvTranspose": _conv_transpose,
}
_RULES: dict[str, Callable[[_Operands], float]] = {
    **PRODUCTS,
    **dict.fromkeys(("MaxPool", "AveragePool"), _pool),
    **dict.fromkeys(("Sum", "Max", "Min"), lambda x: x.results * (len(x.node.inputs) - 1)),
    "Mean": lambda x: x.results * len(x.node.inputs),
    **dict.fromkeys(("ScatterND", "ScatterElements"), _scatter),
    "Resize": lambda x: 0 if x.node.attributes.get_string("mode", "nearest") == "nearest" else math.nan,
}


def flops(node: ir.Node, shapes: Shapes) -> float:
    """For one execution. NaN without a rule for the operator, or without the shapes that the rule needs."""
    op, operands = node.op_type, _Operands(node, shapes)
    if node.domain not in ("", "com.microsoft"):
        return math.nan
    try:
        if op in _PER_OUTPUT:
            return _PER_OUTPUT[op] * operands.results
        if op in _PER_INPUT:
            return _PER_INPUT[op] * math.prod(operands[0])
        return _RULES[op](operands) if op in _RULES else 0 if op in _FREE else math.nan
    except _UnknownShapeError:
        return math.nan
