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
    return ort.InferenceSession(
        source.to_proto().SerializeToString() if isinstance(source, ol.Model) else source, options
    )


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
