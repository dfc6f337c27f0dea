"""`onnxlab demo`: the main job on a built-in example."""

import textwrap
from argparse import Namespace

from onnxlab.accuracy.compare import compare
from onnxlab.draw.numbers import amount, count, error_text
from onnxlab.examples import transformer_block
from onnxlab.graph.summary import summary
from onnxlab.search.autocast import autocast


def demo(options: Namespace) -> int:
    model, inputs = transformer_block()
    _say("Model", f"A transformer block: {summary(model._ir)}.")
    report = compare(model, model.cast("float16"), inputs, progress=False)
    _say("Cast", f"In float16 its error is {error_text(report.error)}. The tolerance is {amount(report.tolerance)}.")
    for culprit in report.culprits:
        _say("Finding", culprit.message)
    fix = autocast(model, inputs, progress=False)
    _say("Fix", f"Keep {count(len(fix.kept), 'node')} in float32: {', '.join(fix.kept)}.")
    _say("Proof", f"The error is now {error_text(fix.error)}. {' '.join(fix.notes)}")
    return 0 if fix.ok else 1


def _say(label: str, text: str) -> None:
    print(textwrap.fill(text, 100, initial_indent=f"{label + ':':9}", subsequent_indent=" " * 9))
