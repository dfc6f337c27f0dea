"""Models to test with, and oracles that are not onnxlab's own code."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx.reference import ReferenceEvaluator

import onnxlab as ol

CASES = Path(__file__).parents[1] / "cases"


def text(graph, opset=18):
    """A whole model in ONNX's text format, from its graph and functions."""
    return f'<ir_version: 9, opset_import: ["" : {opset}, "local" : 1]>\n{graph}'


def parse(graph, opset=18):
    return ol.load(text(graph, opset))


def cases(folder):
    return sorted((CASES / folder).glob("*.onnxtxt"))


def header(case):
    """The `# key: value` lines of a case."""
    return {key: value.strip() for key, value in re.findall(r"^# (\w+):(.*)$", case.read_text(), re.MULTILINE)}


def sample(model, seed=0):
    rng = np.random.default_rng(seed)
    return {
        t.name: np.asarray(rng.uniform(0.25, 1, t.shape) if t.dtype.kind == "f" else np.ones(t.shape), t.dtype)
        for t in model.inputs
    }


def assert_valid(model):
    onnx.checker.check_model(model.to_proto(), full_check=True)


def session(source):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    source = source.to_proto() if isinstance(source, ol.Model) else source
    return ort.InferenceSession(source.SerializeToString() if isinstance(source, onnx.ModelProto) else source, options)


def in_runtime(source, inputs):
    """The outputs from plain ONNX Runtime, of a model or a path."""
    return session(source).run(None, inputs)


def in_reference(model, inputs):
    """The outputs from ONNX's own evaluator, which computes float16 in float16."""
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model.to_proto()).run(None, inputs)


def distance(expected, found):
    expected, found = np.asarray(expected, np.float64), np.asarray(found, np.float64)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def names(nodes):
    return [node.name for node in nodes]


def loads(source):
    try:
        session(source)
    except Exception:  # ONNX Runtime's errors have no common base.
        return False
    return True


def tower(layers, *, scoped=True):
    """Residual layers of five nodes, whose weights differ."""
    weights = ", ".join(
        f"float[4,4] w{i} = {{{', '.join(str((i + k) % 5 / 8) for k in range(16))}}}" for i in range(layers)
    )
    steps = ["m{0} = MatMul (t{0}, w{0})", "a{0} = LeakyRelu <alpha = 0.25> (m{0})", "n{0} = Neg (a{0})"]
    steps += ["s{0} = Softmax <axis = 1> (n{0})", "t{1} = Add (s{0}, t{0})"]
    body = "\n".join(
        (f'["/layer.{i}/{step.split()[2]}"] ' if scoped else "") + step.format(i, i + 1)
        for i in range(layers)
        for step in steps
    )
    return parse(f"tower (float[N,4] t0) => (float[N,4] t{layers}) <{weights}> {{ {body} }}")


def note_kinds(result):
    """The kinds of the notes of a report or a fix."""
    return [note.kind for note in result.note_data]


def reason_kinds(fix):
    return {each.node: each.kind for each in fix.reason_data}
