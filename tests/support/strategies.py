"""Random graphs for property tests."""

from hypothesis import strategies as st

from tests.support.models import parse

# Each keeps values within [-1, 1] or near it, so that float16 has no excuse.
_UNARY = ["Relu ({})", "Tanh ({})", "Sigmoid ({})", "Neg ({})", "Transpose ({})", "Softmax ({})", "Mul ({}, w)"]
_BINARY = ["Mul ({}, {})", "Max ({}, {})", "Mean ({}, {})", "Min ({}, {})"]
_SCOPES = ["", "/a", "/b", "/a/x", "/a/y", "/b/x", "/c/deep/er"]


@st.composite
def graphs(draw, most=14):
    """A valid float32 model whose nodes lie in any scopes, with branches, a shared weight and two outputs."""
    tensors, lines = ["x", "z"], []
    for index in range(draw(st.integers(2, most))):
        call = draw(st.sampled_from(_UNARY + _BINARY))
        call = call.format(*(draw(st.sampled_from(tensors[-6:])) for _ in range(2)))
        lines.append(f'["{draw(st.sampled_from(_SCOPES))}/n{index}"] t{index} = {call}')
        tensors.append(f"t{index}")
    outputs = f"float[3,3] {tensors[-1]}, float[3,3] {draw(st.sampled_from(tensors[2:-1]))}"
    body = "\n".join(lines)
    return parse(f"g (float[3,3] x, float[3,3] z) => ({outputs}) <float[3] w = {{0.3, -0.7, 0.9}}> {{ {body} }}")


def subsets(model):
    return st.lists(st.sampled_from([node.name for node in model.nodes]), unique=True)
