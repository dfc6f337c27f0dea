import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import onnxlab as ol
from onnxlab.cli import main
from onnxlab.cli.arguments import transform_summaries
from onnxlab.transforms.contract import transforms_of
from tests.support.models import parse
from tests.support.quantized import net, quantize

MODEL = parse("""
    g (float16[1,1,2,2] x) => (float16[1,1,4,4] y) <float[4] scales = {1, 1, 2, 2}> {
        [idle] a = Identity (x)
        [up] b = Resize (a, , scales)
        [act] c = LeakyRelu (b)
        [soft] y = Softmax <axis = 2> (c)
    }""")


def use_tanh(graph):
    graph.nodes[2].op = "Tanh"


CALLS = {
    "cast --dtype float32 --nodes act --nodes-op Softmax": lambda m: m.cast("float32", ["act", "soft"]),
    "cast-resize-io": lambda m: m.cast_resize_io(),
    "convert-resize --nodes 'u*' --to sizes": lambda m: m.convert_resize("up", to="sizes"),
    "set-resize-mode --mode linear": lambda m: m.set_resize_mode(mode="linear"),
    "to-opset 13": lambda m: m.to_opset(13),
    "to_opset 19": lambda m: m.to_opset(19),
    "set-input-shapes x=N,1,2,?": lambda m: m.set_input_shapes({"x": ["N", 1, 2, None]}),
    "extract --nodes act soft": lambda m: m.extract(["act", "soft"]),
    "simplify": lambda m: m.simplify(),
    "rename x 12": lambda m: m.rename("x", "12"),
    "set-attribute soft axis -1": lambda m: m.set_attribute("soft", "axis", -1),
    "set-attribute soft axis None": lambda m: m.set_attribute("soft", "axis", None),
    "set-attribute up mode linear": lambda m: m.set_attribute("up", "mode", "linear"),
    "bypass act": lambda m: m.bypass("act"),
    "expose b c": lambda m: m.expose(["b", "c"]),
    "edit tanh.py": lambda m: m.edit(use_tanh),
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("m.onnx")
    Path("tanh.py").write_text("print('a')\ndef edit(graph):\n    print('b')\n    graph.nodes[2].op = 'Tanh'\n")


@pytest.mark.parametrize("line", CALLS)
def test_a_command_writes_what_its_method_gives(run, line):
    command, _, rest = line.partition(" ")
    status, data, _ = run(f"{command} m.onnx {rest} -o out.onnx --json")
    expected = CALLS[line](MODEL)
    assert (status, data["output"]) == (0, "out.onnx")
    assert onnx.load("out.onnx") == expected.to_proto() != MODEL.to_proto()
    assert [(c["node"], c["kind"]) for c in data["changes"]] == [(c.node, c.kind) for c in expected.changes]
    assert run(f"{command} m.onnx {rest} -o out.onnx")[0] == 2
    status, printed, _ = run(f"{command} m.onnx {rest} -o out.onnx --force")
    assert (status, str(expected.changes) in printed) == (0, True)


def test_dequantize_takes_its_reference(run):
    model, inputs = net()
    small = quantize(model, inputs, "dynamic")
    model.save("float.onnx"), small.save("int8.onnx")
    assert run("dequantize int8.onnx --nodes-op ConvInteger --reference float.onnx -o out.onnx")[0] == 0
    assert onnx.load("out.onnx") == small.dequantize(small.select(op="ConvInteger"), reference=model).to_proto()


def test_every_transform_is_listed_tested_and_documented(capsys):
    declared = {name: transform.summary for name, transform in transforms_of(ol.Model).items()}
    assert transform_summaries() == declared
    assert {line.split()[0].replace("-", "_") for line in CALLS} | {"dequantize"} == declared.keys()
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    for command in (name.replace("_", "-") for name in declared):
        assert f"`{command} MODEL" in manual
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        assert f"onnxlab {command} " in capsys.readouterr().out


def test_the_list_of_commands_needs_no_onnx():
    code = "import sys; sys.modules['onnx'] = None; from onnxlab.cli import main; main(['--help'])"
    root = Path(ol.__file__).parents[1]
    assert "set-input-shapes" in subprocess.check_output([sys.executable, "-c", code], text=True, cwd=root)


@pytest.mark.parametrize(
    ("line", "script", "cause"),
    [
        ("extract m.onnx", "", "Add --nodes or --nodes-op"),
        ("bypass m.onnx sofr", "", "Did you mean 'soft'"),
        ("set-input-shapes m.onnx 1,1,2,2", "", "Write INPUT=DIMS"),
        ("set-input-shapes m.onnx x=1 x=2", "", "two shapes"),
        ("set-attribute m.onnx soft axis {[1]}", "", "axis"),
        ("set-attribute m.onnx soft axis 9", "", "Softmax 'soft'"),
        ("edit m.onnx nowhere.py", "", "no file nowhere.py"),
        ("edit m.onnx s.py", "x = 1", "defines no function named edit"),
        ("edit m.onnx s.py", "def edit(:", "SyntaxError"),
        ("edit m.onnx s.py", "def edit(graph):\n    graph.nodes[9]", "s.py failed at line 2 with IndexError"),
        ("edit m.onnx s.py", "raise SystemExit(0)", "SystemExit"),
    ],
)
def test_bad_input_has_status_2_and_writes_nothing(run, line, script, cause):
    Path("s.py").write_text(script)
    status, printed, message = run(f"{line} -o out.onnx")
    assert (status, printed, Path("out.onnx").exists()) == (2, "", False)
    assert cause in message


@pytest.mark.parametrize("line", ["to-opset m.onnx 3 -o o.onnx", "simplify m.onnx", "rename m.onnx x -o o.onnx"])
def test_bad_usage_has_status_2(line):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())


def test_a_file_name_may_start_with_a_tilde(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("in.onnx")
    assert run("simplify in.onnx -o ~draft.onnx")[0] == 0
    onnx.checker.check_model(tmp_path / "~draft.onnx")
