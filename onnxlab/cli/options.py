"""From the arguments of a command to those of the Python API."""

import math
import os
import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from onnxlab.accuracy import metrics
from onnxlab.draw.terminal import printable
from onnxlab.errors import InputError, suggestion
from onnxlab.graph.atomic import user_path
from onnxlab.model import Model
from onnxlab.runtime.progress import Progress
from onnxlab.runtime.sample_files import files_of
from onnxlab.transforms.cast import KeepIO
from onnxlab.transforms.contract import parse_literal

_LINE_EVERY_S = 5


def destination(options: Namespace, *suffixes: str) -> Path | None:
    """Refuses before the work what could only fail after it."""
    if options.output is None:
        return None
    path = user_path(options.output)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if os.path.lexists(path) and not options.force:
        raise InputError(f"{path} exists. Add --force to overwrite it, or choose another name.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist, or is read-only.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    return path


def matching_nodes(model: Model, patterns: list[str], operators: list[str]) -> list[str]:
    """A pattern that matches nothing is a mistake, so it is refused."""
    names: list[str] = []
    known, ops = {node.name for node in model.nodes}, {node.op for node in model.nodes}
    for pattern in patterns:
        matching = model.select(name=pattern) or model.select(scope=pattern.removesuffix("/*") or pattern)
        found = [pattern] if pattern in known else [node.name for node in matching]
        if not found:
            raise InputError(f"No node's name or scope matches {pattern!r}.{suggestion(pattern, sorted(known))}")
        names += found
    for op in operators:
        if op not in ops:
            raise InputError(f"The model has no {op!r} node.{suggestion(op, sorted(ops))}")
        names += [node.name for node in model.select(op=op)]
    return names


def evaluation_arguments(options: Namespace) -> dict[str, Any]:
    """The arguments that `compare` and `autocast` share."""
    return {
        "inputs": None if options.inputs is None else [file for path in options.inputs for file in files_of(path)],
        "device": options.device,
        "tolerance": options.tolerance,
        "metric": options.metric and getattr(metrics, options.metric),
        "outputs": options.outputs,
        "aggregate": parse_literal(options.aggregate),
        "steps": options.steps,
        "state": options.state and _state(options.state),
        "progress": progress(options),
    }


def _state(entries: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for entry in entries:
        name, equals, output = entry.partition("=")
        if not equals:
            raise InputError(f"{entry!r} is no pair. Write --state INPUT=OUTPUT, such as h=h_next.")
        if pairs.setdefault(name, output) != output:
            raise InputError(f"The input {name!r} is given two outputs. Give it one.")
    return pairs


def kept_interface(options: Namespace) -> KeepIO:
    names: list[str] | None = options.keep_io
    return names or not options.cast_io


def progress(options: Namespace) -> Progress | bool:
    """A bar in a terminal, and a line now and then in a log."""
    if options.quiet or sys.stderr.isatty():
        return not options.quiet
    last = -math.inf

    def log(fraction: float, text: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _LINE_EVERY_S:
            last = time.monotonic()
            print(printable(f"{fraction:4.0%} {text}"), file=sys.stderr, flush=True)

    return log
