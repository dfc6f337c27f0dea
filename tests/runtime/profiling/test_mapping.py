import numpy as np
import pytest
from hypothesis import given, settings

from tests.support.models import names, parse, sample
from tests.support.strategies import graphs


def kernels(graph, inputs=None, opset=18):
    return parse(graph, opset).profile(inputs, repeats=1).nodes


def weight(name, *shape):
    return f"float[{','.join(map(str, shape))}] {name} = {{{', '.join(['0.5'] * int(np.prod(shape)))}}}"


def test_a_fused_kernel_covers_its_nodes_and_counts_for_the_product():
    (row,) = kernels(f"""g (float[4,8] x, float[8,3] w) => (float[4,3] y) <{weight("b", 3)}> {{
        ["/fc/mm"] m = MatMul (x, w) ["/fc/bias"] a = Add (m, b) [act] y = Relu (a) }}""").itertuples()
    assert (row.node, row.scope, row.covers, row.shared) == ("/fc/mm", "/fc", ("/fc/mm", "/fc/bias", "act"), True)


def test_a_spelled_out_layer_norm_is_found_again():
    steps = ["m = ReduceMean <axes = [-1]> (x)", "d = Sub (x, m)", "p = Pow (d, two)"]
    steps += ["v = ReduceMean <axes = [-1]> (p)", "e = Add (v, eps)", "s = Sqrt (e)", "n = Div (d, s)"]
    steps += ["g = Mul (n, gain)", "y = Add (g, bias)"]
    (row,) = kernels(
        f"""g (float[2,4] x) => (float[2,4] y) <float two = {{2}}, float eps = {{1e-5}}, {weight("gain", 4)},
        {weight("bias", 4)}> {{ {" ".join(f"[step{i}] {step}" for i, step in enumerate(steps))} }}""",
        opset=13,
    ).itertuples()
    assert (row.op, row.covers) == ("LayerNormalization", tuple(f"step{i}" for i in range(9)))


def test_convolutions_in_another_layout_keep_their_names_and_pay_for_the_change():
    weights = f"{weight('v', 16, 16, 1, 1)}, {weight('k', 16)}"
    table = kernels(f"""g (float[1,16,8,8] x) => (float[1,16,8,8] y) <{weights}> {{
        [conv1] a = Conv (x, v) [norm] n = BatchNormalization (a, k, k, k, k) [relu1] b = Relu (n)
        [conv2] c = Conv (b, v) [skip] d = Add (c, b) [relu2] y = Relu (d) }}""")
    assert sorted(name for covers in table.covers for name in covers) == [
        "conv1",
        "conv2",
        "norm",
        "relu1",
        "relu2",
        "skip",
    ]
    by_node = table[table.op.str.contains("Conv")].set_index("node").covers
    assert by_node["conv1"] == ("conv1", "norm", "relu1")
    assert by_node["conv2"][0] == "conv2"
    # Whether the layout changes depends on the processor.
    assert set(table[table.op == "ReorderInput"].node) <= {"conv1"}
    assert set(table[table.op == "ReorderOutput"].node) <= {"conv2", "skip"}


def test_the_casts_that_the_cpu_adds_around_float16_count_for_their_node():
    table = kernels("g (float16[2,2] x) => (float16 y) { [det] y = Det (x) }")
    assert sorted(zip(table.op, table.node, table.covers, strict=True)) == [
        ("Cast", "det", ()),
        ("Cast", "det", ()),
        ("Det", "det", ("det",)),
    ]


@pytest.mark.parametrize(("condition", "taken"), [(True, "yes"), (False, "no")])
def test_only_the_branch_that_ran_is_listed(condition, taken):
    graph = """g (float[4] x, bool c) => (float[4] y) { [pick] y = If (c) <
        then_branch = a () => (float[4] t) { [yes] t = Exp (x) },
        else_branch = b () => (float[4] e) { [no] e = Exp (x) }> }"""
    assert set(kernels(graph, {"x": np.ones(4), "c": condition}).node) == {"pick", taken}


def test_a_loop_s_body_counts_for_every_turn_and_not_again_for_the_loop():
    profile = parse("""g (float[64,64] x) => (float[64,64] y) <int64 n = {5}> { [loop] y = Loop (n, "", x) <body =
        b (int64 i, bool go, float[64,64] v) => (bool on, float[64,64] w) { on = Identity (go) [step] w = Tanh (v) }> }
        """).profile(repeats=1)
    assert profile.nodes.set_index("node").flops[["loop", "step"]].tolist() == [0, 5 * 64 * 64]
    assert [node for node, *_ in profile._timeline if not node.startswith("Identity")] == ["step"] * 5


def test_each_call_of_a_function_counts_for_the_node_in_its_body():
    table = kernels("""g (float[4] x) => (float[4] y) { a = local.F (x) y = local.F (a) }
        <domain: "local", opset_import: ["" : 18]> F (p) => (q) { [inner] q = Tanh (p) }""")
    assert table.node.tolist() == ["inner", "inner"]


def test_an_operator_that_the_runtime_spells_out_keeps_its_name_and_counts_once():
    table = kernels("g (float[4] x) => (float[4] y) { [mish] y = Mish (x) }")
    assert (set(table.node), table.flops.sum()) == ({"mish"}, 4)


def test_names_that_look_like_the_runtime_s_own_mislead_nothing():
    table = kernels("""g (float[4] x) => (float[4] y) {
        ["<n1>"] a = Exp (x) ["a"] b = Sin (a) ["a_kernel_time"] y = Cos (b) }""")
    assert dict(zip(table.op, table.node, strict=True)) == {"Exp": "<n1>", "Sin": "a", "Cos": "a_kernel_time"}


@settings(max_examples=25)
@given(graphs())
def test_every_kernel_names_a_node_and_a_plain_one_has_its_operator(model):
    table, ops = model.profile(sample(model), repeats=1).nodes, {node.name: node.op for node in model.nodes}
    assert table.node.isin(names(model.nodes)).all()
    for row in table[table.op.isin(ops.values()) & table.covers.map(bool)].itertuples():
        assert row.op in [ops[name] for name in row.covers]
