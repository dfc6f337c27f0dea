"""Small models that read back their own outputs, with NumPy twins."""

import numpy as np
import onnx

import onnxlab as ol

HEAD = '<ir_version: 9, opset_import: ["": 18]> g '
TABLE, OUT = (
    np.random.default_rng(seed).normal(size=shape).astype("f") for seed, shape in enumerate([(16, 8), (8, 16)])
)


def accumulator(state="state", output="stateN"):
    """In float16, its sum stops growing at 2,048 times the input."""
    return ol.load(f"""{HEAD} (float[b, 1] x, float[b, 1] {state}) => (float[b, 1] y, float[b, 1] {output})
        {{ [add] {output} = Add ({state}, x) [root] y = Sqrt ({output}) }}""")


def decoder(gain=1.0):
    """The logits come from the sum of the text's embeddings, each turned by its position."""
    proto = onnx.parser.parse_model(f"""{HEAD} (int64[b, n] input_ids, int64[b, total] attention_mask,
        int64[b, n] position_ids, float[b, past, 8] "past_key_values.0.key")
        => (float[b, 1, 16] logits, float[b, total, 8] "present.0.key")
        <int64[1] last = {{2}}, float gain = {{{gain}}}> {{
        [embed] e = Gather (table, input_ids)
        p = Cast <to = 1> (position_ids)  [turn] c = Cos (p)  c3 = Unsqueeze (c, last)  [key] k = Mul (e, c3)
        [gain] old = Mul ("past_key_values.0.key", gain)
        [append] "present.0.key" = Concat <axis = 1> (old, k)
        m = Cast <to = 1> (attention_mask)  one = Constant <value_ints = [1]> ()  m3 = Unsqueeze (m, one)
        [attend] h = MatMul (m3, "present.0.key")  [head] logits = MatMul (h, out) }}""")
    proto.graph.initializer.extend(map(onnx.numpy_helper.from_array, (TABLE, OUT), ("table", "out")))
    return ol.load(proto)


def logits_after(tokens, ages=0, gain=1.0):
    """`ages` tells how often each token has gone through the cache."""
    return (TABLE[tokens] * (np.cos(np.arange(len(tokens))) * gain ** np.asarray(ages))[:, None]).sum(0) @ OUT
