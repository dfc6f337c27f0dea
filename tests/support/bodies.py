"""The same two nodes, `square` and `root`, in each kind of body."""

import onnxlab as ol

_HEAD = '<ir_version: 9, opset_import: ["":18, "my":1]> g (float[N] x) => (float[N] y) '
_FUNCTION = '<domain: "my", opset_import: ["":18, "my":1]> '
_BODY = "[square] p = Mul (v, v)  [root] o = Sqrt (p)"
_IF = f"""z = Constant <value_float = 0.0> ()  s = ReduceSum <keepdims = 0> (v)  c = Greater (s, z)
  [choose] w = If (c) <then_branch = a () => (float[N] o) {{ {_BODY} }},
                       else_branch = b () => (float[N] n) {{ [negate] n = Neg (v) }}>"""
_LOOP = (
    "<int64 turns = {TURNS}, bool go = {1}> { [repeat] y = Loop (turns, go, x) <body = l (int64 i, bool k, float[N] v)"
)
PLACES = {
    "if": f"{{ v = Identity (x)  {_IF}  y = Identity (w) }}",
    "loop": f"{_LOOP} => (bool d, float[N] o) {{ d = Identity (k)  {_BODY} }}> }}",
    "scan": f"{{ [scan] y = Scan (x) <num_scan_inputs = 1, body = s (float v) => (float o) {{ {_BODY} }}> }}",
    "sequence_map": f"""{{ items = SplitToSequence (x)
      [map] roots = SequenceMap (items) <body = m (float[1] v) => (float[1] o) {{ {_BODY} }}>
      y = ConcatFromSequence <axis = 0> (roots) }}""",
    "function": f"{{ [call] y = my.F (x) }} {_FUNCTION} F (v) => (o) {{ {_BODY} }}",
    "two_calls": f"{{ [first] h = my.F (x)  [second] y = my.F (h) }} {_FUNCTION} F (v) => (o) {{ {_BODY} }}",
    "if_in_function_in_loop": f"""{_LOOP} => (bool d, float[N] u) {{ d = Identity (k)  [call] u = my.F (v) }}> }}
      {_FUNCTION} F (v) => (w) {{ {_IF} }}""",
}


def in_body(place, turns=2):
    """It gives `abs(x)`, or `-x` where an If finds the sum of `x` negative."""
    return ol.load(_HEAD + PLACES[place].replace("TURNS", str(turns)))
