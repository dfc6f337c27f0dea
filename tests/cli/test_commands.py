import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxlab as ol
from onnxlab.cli import main
from tests.support.models import distance, in_reference, in_runtime, parse
from tests.support.quantized import net, quantize


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, block):
    monkeypatch.chdir(tmp_path)
    block.model.save("model.onnx")
    block.model.cast("float16").save("half.onnx")
    np.savez("in.npz", **block.inputs)


def test_info(run):
    proto = onnx.load("model.onnx")
    status, data, _ = run("info model.onnx --json")
    assert (status, data["nodes"], data["opsets"]) == (0, len(proto.graph.node), {"": 18})
    assert [(t["name"], t["dtype"]) for t in data["outputs"]] == [("hidden", "float32")]
    assert data["operators"]["MatMul"] == sum(node.op_type == "MatMul" for node in proto.graph.node)
    assert "hidden  float32[" in run("info model.onnx")[1]


def test_check_fails_for_an_invalid_model_and_a_name_stays_text(run):
    bad = parse("g (float[2] x, int64[2] i) => (float[2] y) { [sum] y = Add (x, i) }").rename("y", "\x1b[2J\nOK")
    bad.save("bad.onnx")
    assert run("check model.onnx")[:2] == (0, "The model is valid.\n")
    status, data, _ = run("check bad.onnx --json")
    assert (status, data["ok"], data["problems"][0]["node"]) == (1, False, "sum")
    assert data["problems"][0]["kind"] == "mixed_types"
    assert "\\x1b[2J\\nOK" in run("info bad.onnx")[1]


def test_cast_keeps_names_globs_and_operators(run, block):
    assert run("cast model.onnx -o out.onnx --keep /Add /attention_norm/* --keep-op Softmax")[0] == 0
    keep = block.model.select(name=["/Add", "/attention_norm/*"]) | block.model.select(op="Softmax")
    assert onnx.load("out.onnx") == block.model.cast("float16", keep=keep).to_proto()
    assert "with 1 node cast to float16" in run("cast model.onnx -o one.onnx --nodes /Add")[1]
    assert run("cast model.onnx -o io.onnx --cast-io --json")[1]["output"] == "io.onnx"
    assert onnx.load("io.onnx").graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16


def test_compare_fails_with_the_culprit_and_reports_progress_on_stderr(run):
    status, data, progress = run("compare model.onnx half.onnx --inputs in.npz --json -o report.html")
    assert (status, data["ok"], data["culprits"][0]["node"]) == (1, False, "/attention_norm/Pow")
    assert "0%" in progress
    assert "overflows" in Path("report.html").read_text()
    status, printed, progress = run("compare model.onnx model.onnx --inputs . --metric cosine -q")
    assert (status, printed[:3], progress) == (0, "OK:", "")


def test_an_error_of_inf_is_still_json(run):
    model = parse("g (float[2] x) => (float[2] y) <float big = {60000}> { a = Add (x, big) y = Add (a, big) }")
    model.save("a.onnx"), model.cast("float16").save("b.onnx")
    assert run("compare a.onnx b.onnx --json")[1]["error"] == "inf"


def test_autocast_saves_only_what_it_proved(run, block):
    status, data, _ = run("autocast model.onnx --inputs in.npz -o fixed.onnx --json")
    assert (status, data["ok"], data["output"]) == (0, True, "fixed.onnx")
    assert "/attention_norm/Pow" in data["kept"] == list(data["reasons"])
    assert (
        distance(in_runtime("model.onnx", block.inputs)[0], in_reference(ol.load("fixed.onnx"), block.inputs)[0]) < 1e-2
    )
    status, printed, _ = run("autocast model.onnx --inputs in.npz -o failed.onnx --budget 0")
    assert (status, printed[:7], Path("failed.onnx").exists()) == (1, "Not OK:", False)


def test_autocast_names_the_layers_to_exclude(run):
    model, inputs = net()
    model.save("float.onnx"), quantize(model, inputs, "dynamic").save("int8.onnx"), np.savez("x.npz", **inputs)
    status, printed, _ = run("autocast int8.onnx --reference float.onnx --inputs x.npz --tolerance 1e-4")
    assert status == 0
    assert "nodes_to_exclude=['conv1', 'conv2', 'hidden', 'head_MatMul']" in printed


def test_profile(run):
    status, data, _ = run("profile model.onnx --inputs in.npz --repeats 3 --json -o kernels.csv")
    assert (status, len(data["times_ms"]), data["latency_ms"]) == (0, 3, sorted(data["times_ms"])[1])
    assert len(Path("kernels.csv").read_text().splitlines()) == 1 + len(data["nodes"]) > 5
    assert "a run on cpu" in run("profile model.onnx --repeats 1")[1]


def test_diff_fails_if_the_models_differ(run):
    assert run("diff model.onnx model.onnx")[:2] == (0, "No differences\n")
    status, data, _ = run("diff model.onnx half.onnx --json")
    assert (status, len(data["added"])) == (1, 2)
    assert "/attention_norm/Pow" in [record["name"] for record in data["retyped"]]


@pytest.mark.parametrize(
    ("command", "name"),
    [("cast", "o.onnx"), ("autocast", "o.onnx"), ("profile", "o.csv"), ("compare model.onnx", "o.html")],
)
def test_no_file_is_overwritten_without_force(run, command, name):
    Path(name).write_text("mine")
    status, printed, message = run(f"{command} model.onnx -o {name}")
    assert (status, printed, Path(name).read_text()) == (2, "", "mine")
    assert "--force" in message
    assert run(f"{command} model.onnx -o {name} --force")[0] == 0
    assert Path(name).read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("info nowhere.onnx", "no file"),
        ("check in.npz", "in.npz"),
        ("cast model.onnx -o no/out.onnx", "does not exist"),
        ("cast model.onnx -o . --force", "is a folder"),
        ("cast model.onnx -o out.onnx --keep Pow_9*", "No node's name or scope matches"),
        ("cast model.onnx -o out.onnx --keep-op softmax", "Did you mean 'Softmax'"),
        ("compare model.onnx half.onnx --inputs half.onnx", "half.onnx"),
        ("compare model.onnx half.onnx -o out.onnx", ".html"),
        ("autocast half.onnx -o out.onnx", "cast already"),
        ("autocast model.onnx -o out.onnx --headroom 0.5", "at least 1"),
        ("profile model.onnx --device abacus", "abacus"),
    ],
)
def test_bad_input_has_status_2_and_leaves_nothing(run, line, cause):
    status, printed, message = run(line)
    assert (status, printed, sorted(path.name for path in Path().iterdir())) == (
        2,
        "",
        ["half.onnx", "in.npz", "model.onnx"],
    )
    assert cause in message


@pytest.mark.parametrize("line", ["", "cast model.onnx", "autocast model.onnx --dtype int8", "diff model.onnx"])
def test_bad_usage_has_status_2(line):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())


@pytest.mark.integration
def test_a_process_gives_the_status_to_its_shell_and_only_json_on_stdout():
    command = [sys.executable, "-m", "onnxlab", "compare", "model.onnx", "half.onnx", "--inputs", "in.npz", "--json"]
    environment = os.environ | {"PYTHONPATH": str(Path(ol.__file__).parents[1])}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)
