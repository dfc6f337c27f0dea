"""The colouring by kind of operator."""

import re
from collections.abc import Sequence
from functools import cache

from onnxlab.draw.overlays import GREY, Overlay, Tone, dtype_overlay
from onnxlab.graph.network import Network

# By parts of names, so that quantized and fused variants, such as QLinearConv and FastGelu, fall in with their kind.
_KINDS = {
    Tone("matrix or convolution", "#b9dff6"): "Conv|MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN|FT$",
    Tone("norm, pool or sum", "#a9e2cd"): "Norm|Pool|Reduce|LRN|CumSum|ArgM|TopK",
    Tone("activation", "#f9c9a6"): "[Ee]lu|Sigmoid|Tanh|Soft|Swish|Mish|Erf|Clip",
    Tone(
        "arithmetic", "#f8efb4"
    ): "^(Add|Sub|Mul|Div|Pow|Sqrt|Neg|Abs|Exp|Log|Min|Max|Mean|Sum|Mod|Reciprocal|Floor|Ceil"
    "|Round|Sign|A?([Ss]in|[Cc]os|[Tt]an)h?)$",
    Tone("moves values", "#e6d3ec"): "Reshape|Transpose|[Ss]queeze|Flatten|Concat|Split|Slice|Gather|Scatter|Pad|Tile"
    "|Expand|Resize|Upsample|Depth|Identity",
}
_OTHER, _GROUP = Tone("other", GREY), Tone("", "#f4f6f9")


@cache
def _tone(op: str) -> Tone:
    return next((tone for tone, pattern in _KINDS.items() if re.search(pattern, op)), _OTHER)


def operator_overlay(network: Network) -> Overlay:
    dtypes = dtype_overlay(network)

    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        return _tone(network.nodes[names[0]]["op"]) if len(names) == 1 else _GROUP, dtypes.paint(names)[1]

    return Overlay("Operator", (*_KINDS, _OTHER), paint, tells_dtype=True)
