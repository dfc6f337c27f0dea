"""The commands that run no model: `info`, `check`, `diff` and `devices`."""

from argparse import Namespace
from collections import Counter
from dataclasses import asdict

import onnxlab as ol
from onnxlab.cli.answer import JSON_HINT, Answer, some
from onnxlab.draw.numbers import count
from onnxlab.draw.terminal import columns
from onnxlab.graph.elements import dtype_name, shape_text
from onnxlab.graph.summary import byte_size, bytes_by_dtype, summary


def info(options: Namespace) -> Answer:
    model = ol.load(options.model)
    sides = {"inputs": model.inputs, "outputs": model.outputs}
    ops = dict(Counter(node.op for node in model.nodes).most_common())
    weights = {dtype_name(dtype): size for dtype, size in bytes_by_dtype(model._ir).most_common()}
    producer = " ".join(filter(None, (model._ir.producer_name, model._ir.producer_version)))
    lines = [f"{model._ir.graph.name or 'Model'}: {summary(model._ir)}" + (f", from {producer}" if producer else "")]
    for side, tensors in sides.items():
        lines += [side.title(), *some(columns([(t.name, t._type_name + shape_text(t.shape)) for t in tensors]))]
    lines += ["Weights", *columns([(dtype, byte_size(size)) for dtype, size in weights.items()])] if weights else []
    lines += ["Operators", *some(columns([(op, f"{number:,}") for op, number in ops.items()]))]
    data = {
        "name": model._ir.graph.name or "",
        "producer": producer,
        "ir_version": model._ir.ir_version,
        "opsets": model._ir.opset_imports,
        **{
            side: [{"name": t.name, "dtype": t._type_name, "shape": t.shape} for t in each]
            for side, each in sides.items()
        },
        "nodes": len(model.nodes),
        "operators": ops,
        "weight_bytes": weights,
    }
    return Answer(lines, data)


def check(options: Namespace) -> Answer:
    problems = ol.load(options.model).check()
    heading = count(len(problems), "problem") if problems else "The model is valid."
    data = {"ok": not problems, "problems": list(map(asdict, problems))}
    return Answer([heading, *some([f"  {problem}" for problem in problems])], data, not problems)


def diff(options: Namespace) -> Answer:
    found = ol.diff(options.a, options.b)
    lists = {verb: list(map(asdict, records)) for verb, records in found._lists.items()}
    return Answer(found._lines(JSON_HINT), {"ok": not found, **lists, "renamed": found.renamed}, not found)


def devices(options: Namespace) -> int:
    print(ol.devices())
    return 0
