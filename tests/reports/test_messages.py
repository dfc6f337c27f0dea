import ast
import copy
import json
import pickle
from dataclasses import asdict
from pathlib import Path
from string import Formatter

import numpy as np

import onnxlab as ol
from onnxlab.reports.messages import SENTENCES
from tests.support.models import parse


def test_every_finding_in_the_source_has_a_sentence_and_the_figures_that_it_quotes():
    """Some are made only on a GPU, or after a crash."""
    sources = (path.read_text("utf-8") for path in Path(ol.__file__).parent.rglob("*.py"))
    trees = (ast.parse(source) for source in sources if "onnxlab.reports.findings" in source)
    calls = [
        n for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Call) and ast.unparse(n.func) == "Finding"
    ]
    literal = [call for call in calls if isinstance(call.args[0], ast.Constant)]
    assert len(literal) > 30
    for call in literal:
        template, given = SENTENCES[call.args[0].value], {keyword.arg for keyword in call.keywords}
        if isinstance(template, str) and None not in given:
            quoted = {name for _, name, _, _ in Formatter().parse(template) if name}
            assert quoted <= given | ({"node", "n_nodes"} if call.args[1:] else set()), ast.unparse(call)


def test_a_culprit_is_plain_data_and_a_note_a_plain_string():
    model = parse("g (float[2] x) => (float[2] y) { [square] s = Mul (x, x) y = Sqrt (s) }")
    report = ol.compare(model, model.cast("float16"), np.float32([1, 400]))
    (culprit,) = report.culprits
    data = json.loads(json.dumps(asdict(culprit)))
    assert (data["node"], data["kind"], data["message"]) == ("square", "overflow", culprit.message)
    assert (data["cause"]["figures"]["peak"], data["cause"]["figures"]["limit"]) == (160_000, 65_504)
    assert {culprit} == {copy.deepcopy(culprit), pickle.loads(pickle.dumps(culprit))}
    assert {type(note) for note in report.notes} == {str}
    assert [note.kind for note in report.note_data] == ["output_non_finite", "device", "matched"]
